import numpy as np
import pandas as pd
from report_files import pack, quarter

from aestan import read_faers, read_reports, read_vaers
from aestan.data.readers.narratives import read_case_details

FILES = {
    "DATA": "VAERS_ID,RECVDATE,SYMPTOM_TEXT,HOSPITAL,RECOVD,ONSET_DATE,ORDER\n"
    '1,01/10/2020,"39°, then\nfainted",,N,01/02/2020,1\n2,01/10/2020,Another,,,,1\n'
    "1,03/10/2020,Admitted,Y,Y,,2,,\n",
    "VAX": "VAERS_ID,VAX_TYPE,VAX_MANU,VAX_LOT,VAX_DOSE_SERIES,ORDER\n"
    "1,A,M,L1,2,1\n1,B,M,X,3,1\n1,A,M,L2,2,2\n2,B,M,,,1\n",
    "SYMPTOMS": "VAERS_ID,SYMPTOM1,ORDER\n1,Rash,1\n2,Rash,1\n",
}


def test_vaers_gives_every_version_known_by_the_end(tmp_path):
    path = pack(tmp_path, FILES, 2020)
    reports = read_vaers(path)

    now, then, primary = (
        read_case_details(own, np.array([0]), "a/m", path).iloc[0].tolist()
        for own in (reports, reports.as_of("2020-02-01"), read_vaers(path, primary_only=True))
    )

    onset = pd.Timestamp("2020-01-02")
    assert now == ["39°, then\nfainted\n\nAdmitted", onset, "hospitalised, recovered", "2", "L1 + L2"]
    assert then == primary == ["39°, then\nfainted", onset, "not recovered", "2", "L1"]


def test_faers_keeps_namesakes_in_legacy_aers_apart(tmp_path):
    quarter(
        tmp_path,
        "04Q1",
        ["91$5$200401$"],
        "ISR$CASE$EVENT_DT",
        DRUG=["ISR$ROLE_COD$DRUGNAME$LOT_NUM", "91$PS$A$OLD$"],
    )
    drug = [
        "primaryid$role_cod$drugname$prod_ai$lot_num$dose_vbm",
        "91$PS$BRAND$A$NEW$5 MG",
        "91$C$B$B$X$1 G",
    ]
    quarter(
        tmp_path,
        "20Q1",
        ["91$9$1$20200102"],
        "primaryid$caseid$caseversion$event_dt",
        DRUG=drug,
        OUTC=["primaryid$outc_cod", "91$HO", "91$DE"],
    )

    details = read_case_details(read_faers(tmp_path), np.array([0, 1]), "A", tmp_path)

    assert details["lot"].tolist() == ["OLD", "NEW"]
    assert details.iloc[0].isna().sum() == 4
    assert details.iloc[1, 1:4].tolist() == [pd.Timestamp("2020-01-02"), "hospitalised, died", "5 MG"]


def test_a_table_gives_its_own_columns():
    frame = pd.DataFrame(
        {
            "report_id": [1, 2],
            "product": "A",
            "event": "x",
            "SYMPTOM_TEXT": ["One", "Two"],
            "died": ["N", "Y"],
        }
    )

    details = read_case_details(read_reports(frame), np.array([1, 0]), "A")

    assert details[["narrative", "outcome"]].fillna("").to_numpy().tolist() == [["Two", "died"], ["One", ""]]


def test_rotashield_narratives_ran_ahead_of_the_codes(shared):
    paths = [shared / f"data/vaers/format_2025_order/{year}VAERSData.zip" for year in (1998, 1999)]
    reports = read_vaers(paths).filter(products="RV", end="1999-06-30")

    details = read_case_details(reports, np.arange(len(reports)), "RV", paths)

    coded = reports.event_matrix[:, [reports.events.get_loc("Intussusception")]].sum()
    assert (details["narrative"].str.contains("intuss", case=False).sum(), coded) == (13, 3)
