"""Running CmdStan: results against known moments and cmdstanpy, and what is left behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cmdstanpy
import numpy as np
import pytest

from aestan import InputError, StanError
from aestan.engine import (
    Diagnostics,
    Job,
    Program,
    Sampler,
    Watched,
    diagnose,
    evaluate,
    generate,
    optimize,
    sample,
    sample_until_converged,
)
from aestan.engine.sampling import run_on

PROBE = Program("normal_probe", Path(__file__).parents[1] / "stan")
DATA = {"location": np.arange(6.0).reshape(2, 3), "scale": 1}


def test_sampling_recovers_known_moments():
    draws = sample(PROBE, DATA, Sampler(), seed=1)

    assert draws["z"].mean(axis=(0, 1)) == pytest.approx(DATA["location"], abs=4 / np.sqrt(4000))
    assert diagnose(draws, Watched("z", draws["z"])).ok


def test_draws_equal_those_that_cmdstanpy_gets(tmp_path):
    model = cmdstanpy.CmdStanModel(exe_file=PROBE.executable())
    theirs = model.sample(
        DATA,
        chains=2,
        seed=7,
        iter_warmup=200,
        iter_sampling=50,
        adapt_delta=0.9,
        sig_figs=9,
        output_dir=tmp_path,
        show_progress=False,
    )

    ours = sample(PROBE, DATA, Sampler(chains=2, warmup=200, draws=50), seed=7)

    assert ours["doubled"].reshape(100, 2, 3) == pytest.approx(theirs.stan_variable("doubled"), rel=1e-12)


def test_other_methods_keep_matrices_in_order():
    with Job.open(PROBE, DATA) as job:
        optimum = optimize(job, 2.0)

    assert optimum.converged
    assert optimum.values["z"] == pytest.approx(DATA["location"], abs=1e-4)
    assert np.array_equal(
        evaluate(PROBE, DATA, inits={"z": DATA["location"]})["doubled"][0], 2 * DATA["location"]
    )
    assert np.array_equal(
        generate(PROBE, DATA, {"z": DATA["location"][None]})["doubled"][0], 2 * DATA["location"]
    )


@pytest.mark.parametrize(("retries", "passes"), [(0, False), (3, True)])
def test_a_short_run_is_lengthened_within_its_limit(retries, passes):
    def judge(draws):
        return draws, diagnose(draws, Watched("z", draws["z"]))

    _, diagnostics = sample_until_converged(PROBE, DATA, Sampler(draws=20, retries=retries), 1, judge)

    assert diagnostics.ok == passes
    assert (diagnostics.attempts > 1) == passes
    assert ("CHECKS FAILED" in str(diagnostics)) != passes


@pytest.mark.parametrize("dense", [False, True], ids=["diagonal", "dense"])
def test_chains_run_on_from_their_last_state_with_their_own_tuning(dense):
    # Steps this short barely move, so a chain that started anywhere else would show.
    sampler = Sampler(warmup=300, draws=20, adapt_delta=0.9999, max_depth=1, dense=dense)
    first = sample(PROBE, DATA, sampler, seed=1)

    whole = run_on(PROBE, DATA, sampler, 1, first, 40)

    moves = np.abs(np.diff(whole["z"], axis=1))
    assert whole["z"].shape[:2] == (4, 60)
    assert np.array_equal(whole["z"][:, :20], first["z"])
    assert (
        moves[:, 19].max() < 2 * np.delete(moves, 19, axis=1).max() < np.ptp(first["z"][:, -1], axis=0).max()
    )
    assert np.ptp(whole.stats["step_size"], axis=1) == pytest.approx(0, abs=1e-8)


def test_draws_added_to_a_chain_follow_the_posterior():
    sampler = Sampler(draws=10)

    added = run_on(PROBE, DATA, sampler, 1, sample(PROBE, DATA, sampler, seed=1), 1000)["z"][:, 10:]

    assert added.mean(axis=(0, 1)) == pytest.approx(DATA["location"], abs=4 / np.sqrt(4000))
    assert added.std(axis=(0, 1)) == pytest.approx(1, abs=4 / np.sqrt(2 * 1500))


@pytest.mark.parametrize(
    ("failure", "lengths", "kept"),
    [
        ({"mixed": False, "max_rhat": 1.05}, [20, 60, 60, 180, 180], True),
        ({"mixed": False, "max_rhat": 2.0}, [20, 60, 180], False),
        ({"too_many_divergences": True, "max_rhat": 1.0}, [20, 20, 20], False),
    ],
    ids=["slow", "stuck", "divergent"],
)
def test_only_slow_chains_are_run_on(failure, lengths, kept):
    seen = []

    def judge(draws):
        seen.append(draws["z"])
        return draws, Diagnostics("NUTS", ("Failed.",), **failure)

    _, diagnostics = sample_until_converged(PROBE, DATA, Sampler(warmup=50, draws=20), 1, judge)

    assert [each.shape[1] for each in seen] == lengths
    assert diagnostics.attempts == len(lengths)
    assert np.array_equal(seen[1][:, :20], seen[0]) == kept


@pytest.mark.parametrize(("scale", "message"), [(-1, "scale is -1"), (np.nan, "not finite")])
def test_stans_own_error_reaches_the_user(scale, message):
    with pytest.raises(StanError, match=message):
        sample(PROBE, DATA | {"scale": scale}, Sampler(), seed=1)


def test_output_lost_to_a_full_disk_is_an_error():
    with Job.open(PROBE, DATA) as job:
        job.run(["sample", "num_samples=50", "output", "file=draws.csv"])
        written = job.folder / "draws.csv"
        written.write_bytes(written.read_bytes()[:-2000])

        with pytest.raises(StanError, match="full"):
            job.read("draws.csv", 50)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's always-full device")
def test_a_full_disk_during_a_run_is_named():
    with Job.open(PROBE, DATA) as job, pytest.raises(StanError, match="TMPDIR"):
        (job.folder / "draws.csv").symlink_to("/dev/full")
        job.run(["sample", "output", "file=draws.csv"])


def test_bad_sampler_settings_are_named():
    with pytest.raises(InputError, match="draws"):
        Sampler(draws=0)


def test_twenty_fits_leave_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for seed in range(20):
        sample(PROBE, DATA, Sampler(chains=2, warmup=20, draws=10), seed)

    assert not list(tmp_path.iterdir())


def running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
def test_no_descendant_outlives_python(tmp_path, number):
    # Like make, this child has a silent child of its own.
    script = """if True:
        import pathlib, signal
        from aestan.engine.processes import run_all
        signal.signal(signal.SIGINT, signal.default_int_handler)
        run_all([["sh", "-c", "sleep 600 & echo $! > new; mv new pid; wait"]], pathlib.Path())
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as python:
        assert eventually((tmp_path / "pid").exists)
        grandchild = int((tmp_path / "pid").read_text())
        assert running(grandchild)
        os.kill(python.pid, number)

    assert eventually(lambda: not running(grandchild))
