"""Simulated VAERS and FAERS downloads, with the real columns and realistic sizes."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

VAERS_HEADERS = {
    "DATA": "VAERS_ID,RECVDATE,STATE,AGE_YRS,CAGE_YR,CAGE_MO,SEX,RPT_DATE,SYMPTOM_TEXT,DIED,DATEDIED,"
    "L_THREAT,ER_VISIT,HOSPITAL,HOSPDAYS,X_STAY,DISABLE,RECOVD,VAX_DATE,ONSET_DATE,NUMDAYS,LAB_DATA,"
    "V_ADMINBY,V_FUNDBY,OTHER_MEDS,CUR_ILL,HISTORY,PRIOR_VAX,SPLTTYPE,FORM_VERS,TODAYS_DATE,BIRTH_DEFECT,"
    "OFC_VISIT,ER_ED_VISIT,ALLERGIES,ORDER",
    "VAX": "VAERS_ID,VAX_TYPE,VAX_MANU,VAX_LOT,VAX_DOSE_SERIES,VAX_ROUTE,VAX_SITE,VAX_NAME,ORDER",
    "SYMPTOMS": "VAERS_ID," + "".join(f"SYMPTOM{n},SYMPTOMVERSION{n}," for n in range(1, 6)) + "ORDER",
}
FAERS_HEADERS = {
    "DEMO": "primaryid$caseid$caseversion$i_f_code$event_dt$mfr_dt$init_fda_dt$fda_dt$rept_cod$auth_num$"
    "mfr_num$mfr_sndr$lit_ref$age$age_cod$age_grp$sex$e_sub$wt$wt_cod$rept_dt$to_mfr$occp_cod$"
    "reporter_country$occr_country",
    "DRUG": "primaryid$caseid$drug_seq$role_cod$drugname$prod_ai$val_vbm$route$dose_vbm$cum_dose_chr$"
    "cum_dose_unit$dechal$rechal$lot_num$exp_dt$nda_num$dose_amt$dose_unit$dose_form$dose_freq",
    "REAC": "primaryid$caseid$pt$drug_rec_act",
    "OUTC": "primaryid$caseid$outc_cod",
}
# As in the real database, two years hold half of the reports.
YEAR_SHARES = {2018: 0.1, 2019: 0.1, 2020: 0.1, 2021: 0.35, 2022: 0.15, 2023: 0.1, 2024: 0.1}
QUARTER_REPORTS = 400_000


class Maker:
    """Draws columns of text."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        letters = np.array(list("eeettaaooiinnsshrdlcumwfgypbvk"))
        words = ["".join(self.rng.choice(letters, size)) for size in self.rng.integers(2, 10, 30_000)]
        self.words = pa.array([*words[:20], "then,", '""mild""', *words[20:900], "38°C", *words[900:]])
        self.terms = pa.array([f"{words[n].title()} {words[-n]} {n}" for n in range(20_000)])

    def skewed(self, values, size):
        """Draw with probability falling as one over the rank."""
        return values.take((len(values) ** self.rng.random(size)).astype(int) - 1)

    def pick(self, values, size, weights=None):
        return pa.array([str(value) for value in values]).take(self.rng.choice(len(values), size, p=weights))

    def flag(self, size, share):
        return self.pick(["Y", ""], size, [share, 1 - share])

    def dates(self, year, form, size):
        return self.pick(pd.date_range(f"{year}-01-01", f"{year}-12-31").strftime(form), size)

    def prose(self, size, mean_words):
        """Draw quoted free text, from a pool far larger than the window of a zip."""
        lengths = self.rng.lognormal(np.log(mean_words) - 0.5, 1, 20_000).astype(int).clip(max=4000)
        starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
        texts = pc.binary_join(pa.ListArray.from_arrays(starts, self.skewed(self.words, starts[-1])), " ")
        quoted = pc.if_else(lengths > 0, pc.binary_join_element_wise('"', texts, '"', ""), "")
        return quoted.take(self.rng.integers(len(quoted), size=size))


def text(numbers):
    return pa.array(numbers).cast(pa.string())


def lines(header, separator, columns):
    cells = [columns.get(name.lower(), "") for name in header.split(separator)]
    rows = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, separator), "\r\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_py()


def vaers_rows(make, year, ids):
    """Return the columns of the three files; 3% of the cases have a follow-up."""
    follow = ids[make.rng.random(len(ids)) < 0.03]
    order = np.repeat([1, 2], [len(ids), len(follow)])
    ids, size = np.append(ids, follow), len(order)

    def keys(rows):
        return {"vaers_id": pc.utf8_lpad(text(ids[rows]), 7, "0"), "order": text(order[rows])}

    data = keys(np.arange(size))
    data |= {
        n: make.dates(year, "%m/%d/%Y", size) for n in ("recvdate", "vax_date", "onset_date", "todays_date")
    }
    data |= {n: make.pick([*range(100), *[""] * 15], size) for n in ("age_yrs", "cage_yr", "numdays")}
    data |= {n: make.flag(size, 0.03) for n in ("died", "l_threat", "hospital", "disable", "ofc_visit")}
    data |= {n: make.prose(size, 5) for n in ("lab_data", "other_meds", "history", "allergies")}
    data |= {"sex": make.pick("FFFMMU", size), "state": make.pick(["CA", "TX", "NY", "FR", ""], size)}
    data |= {"symptom_text": make.prose(size, 110), "v_adminby": "PVT", "form_vers": "2", "recovd": "U"}
    rows = np.repeat(np.arange(size), make.rng.geometric(0.8, size))
    kinds = make.skewed(pa.array(["COVID19", "FLU4", *(f"TYPE{n}" for n in range(90))]), len(rows))
    vax = keys(rows) | {"vax_type": kinds, "vax_name": pc.binary_join_element_wise(kinds, "(BRAND)", " ")}
    vax |= {"vax_manu": make.pick(["MODERNA", "PFIZER\\BIONTECH", "JANSSEN"], len(rows)), "vax_route": "IM"}
    vax |= {"vax_lot": text(make.rng.integers(10**6, size=len(rows)))}
    vax |= {"vax_dose_series": make.pick([1, 2, 3, "UNK"], len(rows))}
    rows = np.repeat(np.arange(size), make.rng.geometric(0.75, size))
    symptoms, filled = keys(rows), make.rng.integers(1, 6, len(rows))
    for n in range(1, 6):
        symptoms[f"symptom{n}"] = pc.if_else(filled >= n, make.skewed(make.terms, len(rows)), "")
        symptoms[f"symptomversion{n}"] = pc.if_else(filled >= n, "27.1", "")
    return {"DATA": data, "VAX": vax, "SYMPTOMS": symptoms}


def write_vaers(folder: Path, reports: int, seed: int = 1) -> None:
    """Write the all-years zip, and the same files loose in ``folder / "loose"``."""
    make, next_id = Maker(seed), 25_001
    (folder / "loose").mkdir(parents=True)
    for year, share in YEAR_SHARES.items():
        paths = {name: folder / "loose" / f"{year}VAERS{name}.csv" for name in VAERS_HEADERS}
        for name, path in paths.items():
            path.write_text(VAERS_HEADERS[name] + "\r\n")
        count = round(reports * share)
        for ids in np.array_split(np.arange(count) + next_id, count // 130_000 + 1):
            for name, columns in vaers_rows(make, year, ids).items():
                with paths[name].open("ab") as file:
                    file.write(lines(VAERS_HEADERS[name], ",", columns).encode("cp1252"))
        next_id += count
    with zipfile.ZipFile(
        folder / "AllVAERSDataCSVS.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for path in sorted((folder / "loose").iterdir()):
            archive.write(path, path.name)


def faers_rows(make, year, cases, version, drugs):
    size = len(cases)

    def keys(mean_rows):
        rows = np.repeat(np.arange(size), make.rng.geometric(1 / mean_rows, size))
        first = np.diff(rows, prepend=-1) > 0
        return {"primaryid": text((cases * 100 + version)[rows]), "caseid": text(cases[rows])}, first

    demo = keys(1)[0] | {"caseversion": text(version), "mfr_num": text(cases * 7919), "age_cod": "YR"}
    demo |= {n: make.dates(year, "%Y%m%d", size) for n in ("event_dt", "mfr_dt", "init_fda_dt", "fda_dt")}
    demo |= {"age": make.pick([*range(100), *[""] * 60], size), "sex": make.pick(["F", "M", ""], size)}
    demo |= {"reporter_country": make.pick(["US", "GB", "JP"], size), "mfr_sndr": "SOME PHARMACEUTICALS"}
    drug, first = keys(3.8)
    chosen = make.skewed(pa.array(np.arange(len(drugs))), len(first)).to_numpy()
    drug |= {"role_cod": pc.if_else(first, "PS", make.pick(["SS", "C", "C"], len(first)))}
    drug |= {"drugname": drugs.take(chosen), "prod_ai": drugs.take(chosen % 15_000), "route": "Oral"}
    drug |= {"dose_vbm": "20 MG, DAILY", "dose_form": "TABLET", "nda_num": "020702"}
    reac, first = keys(3)
    reac["pt"] = make.skewed(make.terms, len(first))
    outc, first = keys(1.1)
    outc["outc_cod"] = make.pick(["OT", "HO", "DE"], len(first))
    return {"DEMO": demo, "DRUG": drug, "REAC": reac, "OUTC": outc}


def write_faers(folder: Path, reports: int, seed: int = 1) -> None:
    """Write quarters as loose files. After the first, 15% of each are new versions of old cases."""
    make, next_case = Maker(seed), 3_000_000
    drugs = pa.array([f"SUBSTANCE {n} SODIUM" for n in range(600_000)])
    folder.mkdir(parents=True)
    for number, start in enumerate(range(0, reports, QUARTER_REPORTS)):
        size, year = min(QUARTER_REPORTS, reports - start), 2013 + number // 4
        old = 3_000_000 + make.rng.choice(
            next_case - 3_000_000, size * 15 // 100 * (number > 0), replace=False
        )
        cases = np.append(np.sort(old), np.arange(size - len(old)) + next_case)
        version = np.where(cases < next_case, number + 1, 1)
        next_case = cases[-1] + 1
        for name, columns in faers_rows(make, year, cases, version, drugs).items():
            body = lines(FAERS_HEADERS[name], "$", columns)
            (folder / f"{name}{year % 100}Q{number % 4 + 1}.txt").write_text(f"{FAERS_HEADERS[name]}\n{body}")
