import pickle
import signal
import subprocess
import sys
from pathlib import Path

import arviz_stats
import h5netcdf
import numpy as np
import pandas as pd
import pytest

import aestan
from aestan.engine import Diagnostics, Record, make_idata, provenance
from aestan.engine.store import read_record, write_record
from aestan.files import atomic_path, write_csv


@pytest.fixture
def saved(tmp_path):
    idata = make_idata(
        {"posterior": {"x": [[[1.0, 2.0]]]}}, {"x": ["event"]}, {"event": ["é/a", "NA"]}, provenance(3)
    )
    record = Record(
        idata, Diagnostics("NUTS", ("Stuck.",)), {"limit": 2}, {"table": pd.DataFrame({"a": ["007", None]})}
    )
    write_record(tmp_path / "fit.nc", "os.system", record)
    return tmp_path / "fit.nc", record


def test_a_record_comes_back_whole(saved):
    path, record = saved
    _, loaded = read_record(path)

    assert loaded.idata.identical(record.idata)
    assert (loaded.diagnostics, loaded.settings) == (record.diagnostics, record.settings)
    pd.testing.assert_frame_equal(loaded.tables["table"], record.tables["table"])


def test_damage_anywhere_is_refused(saved):
    path, content = saved[0], saved[0].read_bytes()
    for start in [*range(0, len(content), 1999), len(content) - 70, len(content) - 1]:
        path.write_bytes(content[:start] + bytes([content[start] ^ 1]) + content[start + 1 :])
        with pytest.raises(aestan.InputError, match=r"fit\.nc is damaged"):
            read_record(path)


def test_a_record_says_which_format_it_was_read_from(saved):
    old = Path(__file__).parents[1] / "fixtures" / "format1" / "design.nc"

    assert [read_record(path)[1].format for path in (old, saved[0])] == [1, 2]


def test_a_file_cannot_choose_what_is_imported(saved):
    with pytest.raises(aestan.InputError, match="unknown kind"):
        aestan.load(saved[0])


def test_a_newer_format_is_refused(saved):
    with h5netcdf.File(saved[0], "a") as file:
        file.attrs["aestan_format"] = 3

    with pytest.raises(aestan.InputError, match="Upgrade"):
        aestan.load(saved[0])


@pytest.mark.parametrize("spoil", [lambda content: content[:500], pickle.dumps], ids=["cut-off", "pickle"])
def test_other_files_are_refused_by_name(saved, spoil):
    saved[0].write_bytes(spoil(saved[0].read_bytes()))

    with pytest.raises(aestan.InputError, match=r"fit\.nc cannot be opened"):
        aestan.load(saved[0])


@pytest.mark.parametrize("kind", ["signals", "efficacy", "efficacy_subgroups", "rates", "terms", "safety"])
def test_arviz_summarises_a_saved_fit(kind):
    idata = aestan.load(Path(__file__).parents[1] / "fixtures" / "format1" / f"{kind}.nc").idata
    name, draws = next(iter(idata["posterior"].data_vars.items()))

    table = arviz_stats.summary(idata, var_names=[name], kind="stats", round_to="none")

    assert table["mean"].to_numpy() == pytest.approx(draws.mean(("chain", "draw")).to_numpy().ravel())


def test_a_kill_during_a_save_leaves_the_earlier_fit(saved):
    path, _ = saved
    earlier = path.read_bytes()
    script = """if True:
        import os, signal, sys
        from aestan.engine.store import read_record, write_record
        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
        write_record(sys.argv[1], "later", read_record(sys.argv[1])[1])"""

    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == earlier


def test_a_missing_file_or_a_folder_is_named_plainly(saved):
    path, record = saved

    with pytest.raises(aestan.InputError, match=r"other\.nc was not found\.$"):
        aestan.load(path.with_name("other.nc"))
    with pytest.raises(aestan.InputError, match=r"is not a file\. Did you mean .*fit\.nc"):
        aestan.load(path.parent)
    with pytest.raises(aestan.InputError, match="is a folder"):
        write_record(path.parent, "signals", record)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a") as staged:
        staged.write_text("ne")
        raise KeyboardInterrupt

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame(
        {"=a": ["=1+1", "@x", None], "b": pd.Categorical(["-x", "y", "+z"]), "c": [-1.5, 2, 3]}
    )

    write_csv(table.assign(flag=[True, False, True]), tmp_path / "table.csv")

    assert (
        tmp_path / "table.csv"
    ).read_text() == "'=a,b,c,flag\n'=1+1,'-x,-1.5,True\n'@x,y,2,False\n,'+z,3,True\n"


def test_numbers_are_written_exactly(tmp_path):
    numbers = [*np.random.default_rng(1).lognormal(0, 30, 100), -np.inf, 5e-324]

    write_csv(pd.DataFrame({"x": [*numbers, np.nan], "y": 1}), tmp_path / "table.csv")

    *written, missing = (line.split(",")[0] for line in (tmp_path / "table.csv").read_text().splitlines()[1:])
    assert [float(text) for text in written] == numbers
    assert missing == ""


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (tmp_path / "cases.csv").touch(0o600)

    write_csv(pd.DataFrame({"report_id": [1]}), tmp_path / "cases.csv")

    assert (tmp_path / "cases.csv").stat().st_mode & 0o777 == 0o600
