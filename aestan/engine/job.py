"""One program and one data set in a scratch folder: JSON in, CSV out."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from aestan.engine.processes import last_lines, run_all
from aestan.engine.program import Program
from aestan.errors import StanError

StanData = Mapping[str, Any]
Variables = dict[str, NDArray[np.float64]]

DATA_FILE = "data.json"


def to_json(data: StanData) -> bytes:
    """Return numbers, booleans and arrays of them as CmdStan's JSON."""
    return orjson.dumps(
        {name: _plain(name, value) for name, value in data.items()}, option=orjson.OPT_SERIALIZE_NUMPY
    )


def _plain(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if not np.isfinite(array).all():  # orjson would write null
        raise StanError(f"Stan's input {name!r} holds a value that is not finite.")
    array = array.astype(np.int64 if array.dtype.kind in "biu" else np.float64, order="C", copy=False)
    return array if array.ndim and array.size else array.tolist()


@dataclass(frozen=True)
class Job:
    """Runs of one program on one data set, which is written once."""

    name: str
    executable: Path
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, program: Program, data: StanData) -> Iterator[Self]:
        """Yield a job whose scratch folder is removed afterwards."""
        executable = program.executable()
        with tempfile.TemporaryDirectory(prefix="aestan-") as folder:
            job = cls(program.name, executable, Path(folder))
            job.write(DATA_FILE, data)
            yield job

    def write(self, file: str, data: StanData) -> str:
        """Write a JSON file in the scratch folder, and return its name."""
        (self.folder / file).write_bytes(to_json(data))
        return file

    def run(
        self, *runs: Sequence[str], on_output: Callable[[bytes], None] | None = None, check: bool = True
    ) -> list[str]:
        """Run CmdStan once for each list of arguments, in parallel, and return what each printed."""
        commands = [[str(self.executable), *arguments, "data", f"file={DATA_FILE}"] for arguments in runs]
        results = run_all(commands, self.folder, on_output)
        for result in results:
            if result.returncode and "iostream error" in result.stdout:
                raise self._unwritten()
            if check and result.returncode:
                raise StanError(
                    f"{self.name}.stan failed (status {result.returncode}):\n{last_lines(result.stdout, 6)}"
                )
        return [result.stdout for result in results]

    def read(self, file: str, rows: int = 1) -> Variables:
        """Read a CmdStan CSV of ``rows`` rows. Each variable has shape (rows, *its own shape)."""
        text = (self.folder / file).read_text("utf-8")
        lines = [line for line in text.splitlines() if line and line[0] != "#"]
        # Some failures to write still end in success.
        if len(lines) != rows + 1 or not text.endswith("\n"):
            raise self._unwritten()
        values = np.loadtxt(lines[1:], delimiter=",", ndmin=2)
        variables, start = {}, 0
        for name, group in groupby(lines[0].split(","), key=lambda column: column.partition(".")[0]):
            columns = list(group)
            # Columns are in column-major order, so the last one's indices are the shape.
            shape = [int(index) for index in columns[-1].split(".")[1:]]
            variables[name] = values[:, start : start + len(columns)].reshape(rows, *shape, order="F")
            start += len(columns)
        return variables

    def read_json(self, file: str) -> dict[str, Any]:
        """Read a JSON file that CmdStan wrote."""
        try:
            return orjson.loads((self.folder / file).read_bytes())
        except orjson.JSONDecodeError:
            raise self._unwritten() from None

    def _unwritten(self) -> StanError:
        return StanError(
            f"{self.name}.stan could not write its output. Is the disk that holds {self.folder.parent} full? "
            "Free some space, or set TMPDIR to another folder."
        )
