"""Handing a program and its data over for a run under plain CmdStan."""

import shlex
import stat
from collections.abc import Sequence
from pathlib import Path

from aestan.engine.job import DATA_FILE, StanData, to_json
from aestan.engine.program import Program
from aestan.files import StrPath, atomic_path


def export(
    program: Program,
    data: StanData,
    folder: StrPath,
    method: Sequence[str],
    inits: StanData | None = None,
    *,
    guide: str | None = None,
) -> Path:
    """Write the program, ``data.json`` and ``run.sh``, and return the path of ``run.sh``.

    ``method`` is CmdStan's method with its arguments, such as ``sampler.arguments()``. No compiler is needed.
    ``guide`` is written as ``README.txt``: the labels and units needed to read the output.
    """
    run = [f"./{program.name}", *method, "data", f"file={DATA_FILE}", "random", "seed=1"]
    files = {f"{program.name}.stan": program.source.encode(), DATA_FILE: to_json(data)}
    if guide:
        files["README.txt"] = f"{guide.rstrip()}\n".encode()
    if inits:
        files["inits.json"] = to_json(inits)
        run.append("init=inits.json")
    build = ['"${MAKE:-make}" -C "${CMDSTAN:?set CMDSTAN to your CmdStan folder}"', *program.make_variables]
    script = [
        "#!/bin/sh",
        "set -e",
        'cd "$(dirname "$0")"',
        " ".join([*build, f'"$PWD/{program.name}"']),
        shlex.join([*run, "output", "file=output.csv"]),
    ]
    files["run.sh"] = "".join(f"{line}\n" for line in script).encode()
    for name, content in files.items():
        with atomic_path(Path(folder) / name) as staged:
            staged.write_bytes(content)
    script_path = Path(folder).expanduser() / "run.sh"
    script_path.chmod(script_path.stat().st_mode | stat.S_IXUSR)
    return script_path
