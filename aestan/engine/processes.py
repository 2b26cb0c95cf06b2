"""Running the compiler so that it never outlives Python. Stan programs have ``guard.sh``."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

# Python holds the other end of standard input. However Python dies, even by SIGKILL, `read` returns
# and the whole process group (make and its compilers too) is killed.
_GUARD = """
exec 3<&0
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
watcher=$!
"$@" </dev/null 3<&-
status=$?
kill -KILL "$watcher"
wait 2>/dev/null
exit "$status"
"""


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def run_guarded(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """Run a command such as make in ``folder``, and return its status and merged output."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "aestan", *command],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as child:
        assert child.stdout is not None
        output = child.stdout.read().decode(errors="replace")
        return subprocess.CompletedProcess(command, child.wait(), output)


def last_lines(output: str, count: int = 12) -> str:
    """Return the end of a program's output, where its error is."""
    return "\n".join([line[:400] for line in output.splitlines() if line.strip()][-count:])
