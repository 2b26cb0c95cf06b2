"""Timing that the benchmarks share."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timed:
    result: Any
    cpu: float
    wall: float
    peak_megabytes: float | None = None


def cpu_seconds() -> float:
    """User and system time of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_call(function: Callable[[], Any], repeats: int = 1) -> Timed:
    """Return the run with the median CPU time."""
    runs = []
    for _ in range(repeats):
        cpu, wall = cpu_seconds(), time.perf_counter()
        result = function()
        runs.append(Timed(result, cpu_seconds() - cpu, time.perf_counter() - wall))
    return sorted(runs, key=lambda run: run.cpu)[repeats // 2]


def time_command(command: Sequence[object]) -> Timed:
    """Run a command that must succeed. The result is its standard output.

    On Linux the peak memory is never less than this process's own, so measure it from a small process.
    """
    start = time.perf_counter()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args, output)
    return Timed(output, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
