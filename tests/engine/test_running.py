"""Running CmdStan: results against known moments and plain CmdStan, and what is left behind."""

import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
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
    export,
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


def test_draws_equal_those_of_the_exported_program_under_plain_cmdstan(tmp_path):
    sampler = Sampler(chains=2, warmup=200, draws=50)
    command = shlex.split(
        export(PROBE, DATA, tmp_path, sampler.arguments(), guide="Units").read_text().splitlines()[-1]
    )
    subprocess.run([PROBE.executable(), *command[1:]], cwd=tmp_path, check=True, capture_output=True)

    ours = sample(PROBE, DATA, sampler, seed=1)

    theirs = pd.read_csv(tmp_path / "output.csv", comment="#")
    assert ours["doubled"][0, :, 1, 0] == pytest.approx(theirs["doubled.2.1"].to_numpy(), rel=1e-7)
    assert (tmp_path / "README.txt").read_text() == "Units\n"


def test_draws_are_the_same_where_the_guard_cannot_run(monkeypatch):
    guarded = sample(PROBE, DATA, Sampler(draws=10), seed=1)
    monkeypatch.delattr(os, "mkfifo")

    assert np.array_equal(sample(PROBE, DATA, Sampler(draws=10), seed=1)["z"], guarded["z"])


def test_other_methods_keep_matrices_in_order():
    optimum = optimize(PROBE, DATA, 2.0)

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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's always-full device")
def test_a_full_disk_during_a_run_is_named():
    with Job.open(PROBE, DATA) as job, pytest.raises(StanError, match="TMPDIR"):
        (job.folder / "guard-now.csv").symlink_to("/dev/full")
        job.run("sample", chains=1, time_fmt="now", show_progress=False)


def test_bad_sampler_settings_are_named():
    with pytest.raises(InputError, match="draws"):
        Sampler(draws=0)


def test_twenty_fits_leave_no_temporary_files(tmp_path, monkeypatch):
    evaluate(PROBE, DATA)  # importing cmdstanpy makes one folder, which goes at exit
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for seed in range(20):
        sample(PROBE, DATA, Sampler(chains=2, warmup=20, draws=10), seed)

    assert not list(tmp_path.iterdir())


def test_a_forked_worker_can_fit_after_its_parent_has():
    here = sample(PROBE, DATA, Sampler(draws=10), 1)

    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(sample, (PROBE, DATA, Sampler(draws=10), 1)).get(timeout=120)

    assert np.array_equal(there["z"], here["z"])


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


SIGNALS = pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)


@SIGNALS
def test_no_chain_outlives_python(tmp_path, number):
    script = f"""if True:
        import pathlib, signal, numpy
        from aestan.engine import Program, Sampler, sample
        signal.signal(signal.SIGINT, signal.default_int_handler)
        probe = Program("normal_probe", pathlib.Path({str(PROBE.folder)!r}))
        endless = Sampler(chains=8, warmup=10**6, adapt_delta=0.999999)
        sample(probe, dict(location=numpy.zeros((2, 3)), scale=1), endless, 1)
    """
    PROBE.executable()

    def chains():
        return [
            line
            for line in subprocess.check_output(["ps", "-Aww", "-o", "args="], text=True).splitlines()
            if f"{tmp_path}/aestan-" in line
        ]

    scratch = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=scratch, stderr=subprocess.DEVNULL) as python:
        assert eventually(lambda: any("/program " in line for line in chains()))
        os.kill(python.pid, number)

    assert eventually(lambda: not chains())
    assert number != signal.SIGINT or not list(tmp_path.iterdir())


@SIGNALS
def test_no_compiler_outlives_python(tmp_path, number):
    # Like make, this child has a silent child of its own.
    script = """if True:
        import pathlib, signal
        from aestan.engine.processes import run_guarded
        signal.signal(signal.SIGINT, signal.default_int_handler)
        run_guarded(["sh", "-c", "sleep 600 & echo $! > new; mv new pid; wait"], pathlib.Path())
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as python:
        assert eventually((tmp_path / "pid").exists)
        grandchild = int((tmp_path / "pid").read_text())
        assert running(grandchild)
        os.kill(python.pid, number)

    assert eventually(lambda: not running(grandchild))
