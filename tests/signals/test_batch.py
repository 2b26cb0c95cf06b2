import math
import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from aestan.errors import InputError, ToolchainError
from aestan.signals.batch import run_batch

JOBS = {"nine": (9,), "negative": (-1,), ("a", 1): (4,)}


def process_pool():
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))


def test_one_failure_does_not_lose_the_others():
    results, failures = run_batch(math.sqrt, JOBS)

    assert list(results.items()) == [("nine", 3), (("a", 1), 2)]
    assert list(failures) == ["negative"]
    assert failures["negative"].startswith("ValueError: ")


@pytest.mark.parametrize("make", [ThreadPoolExecutor, process_pool])
def test_executors_agree_with_a_series(make):
    with make() as executor:
        assert run_batch(math.sqrt, JOBS, executor) == run_batch(math.sqrt, JOBS)


def test_results_keep_the_order_of_the_jobs():
    last_ran = threading.Event()
    jobs = {"first": (last_ran.wait,), "last": (last_ran.set,)}

    with ThreadPoolExecutor(2) as executor:
        assert list(run_batch(lambda call: call(), jobs, executor).results) == ["first", "last"]


def test_a_dead_worker_is_a_failure_and_not_a_crash():
    with process_pool() as executor:
        during = run_batch(os._exit, {"dies": (1,)}, executor)
        after = run_batch(math.sqrt, {"late": (1,)}, executor)

    assert "BrokenProcessPool" in during.failures["dies"]
    assert "BrokenProcessPool" in after.failures["late"]


def test_an_interrupt_cancels_the_queue():
    started, release = [], threading.Event()

    def job(number):
        started.append(number)
        if number == 0:
            raise KeyboardInterrupt
        release.wait()

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt):
            run_batch(job, {number: (number,) for number in range(20)}, executor)
        release.set()

    assert len(started) <= 2


def test_a_missing_toolchain_is_one_error_unless_a_job_has_worked():
    def job(works):
        if not works:
            raise ToolchainError("No CmdStan.")

    with pytest.raises(ToolchainError):
        run_batch(job, {1: (False,), 2: (True,)})
    assert run_batch(job, {1: (True,), 2: (False,)}).failures == {2: "No CmdStan."}


def test_something_other_than_an_executor_is_refused():
    with pytest.raises(InputError, match="get_executor"):
        run_batch(math.sqrt, JOBS, 4)
