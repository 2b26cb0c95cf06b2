"""Running child processes that never outlive Python."""

import os
import selectors
import subprocess
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

# Python holds the other end of standard input. However Python dies, even by SIGKILL, `read` returns
# and the whole process group (make and its compilers too) is killed.
_GUARD = """
exec 3<&0
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
watcher=$!
"$@" </dev/null 3<&-
status=$?
kill "$watcher"
wait
exit "$status"
"""


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    commands: Sequence[Sequence[str]], folder: Path, on_output: Callable[[bytes], None] | None = None
) -> list[subprocess.CompletedProcess[str]]:
    """Run commands in ``folder``, one a core, and return each one's status and merged output."""
    waiting = deque(enumerate(commands))
    outputs = [bytearray() for _ in commands]
    statuses = [0] * len(commands)
    with ExitStack() as children, selectors.DefaultSelector() as running:
        while waiting or running.get_map():
            while waiting and len(running.get_map()) < available_cores():
                index, command = waiting.popleft()
                child = children.enter_context(_start(command, folder))
                assert child.stdout is not None
                running.register(child.stdout, selectors.EVENT_READ, (index, child))
            for key, _ in running.select():
                index, child = key.data
                if chunk := os.read(key.fd, 1 << 16):
                    outputs[index] += chunk
                    if on_output:
                        on_output(chunk)
                else:
                    running.unregister(key.fileobj)
                    statuses[index] = child.wait()
    return [
        subprocess.CompletedProcess(command, status, output.decode(errors="replace"))
        for command, status, output in zip(commands, statuses, outputs, strict=True)
    ]


def last_lines(output: str, count: int = 12) -> str:
    """Return the end of a program's output, where its error is."""
    return "\n".join([line[:400] for line in output.splitlines() if line.strip()][-count:])


def _start(command: Sequence[str], folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "aestan", *command],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
