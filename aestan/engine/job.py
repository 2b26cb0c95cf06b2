"""One program and one data set in a scratch folder, run by cmdstanpy."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from aestan.engine.processes import last_lines
from aestan.engine.program import Program
from aestan.errors import StanError

StanData = Mapping[str, Any]
Variables = dict[str, NDArray[np.float64]]

DATA_FILE = "data.json"
_GUARD = Path(__file__).with_name("guard.sh")
_SECONDS_BETWEEN_LOOKS = 0.25
# With less than this free, a failure is put down to the disk.
_FULL_BYTES = 2**20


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
    """One run of a program. Its output can be read until the job is closed."""

    name: str
    executable: Path
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, program: Program, data: StanData) -> Iterator[Self]:
        """Yield a job whose scratch folder is removed afterwards."""
        executable = program.executable()
        with tempfile.TemporaryDirectory(prefix="aestan-") as folder, _quiet_cmdstanpy():
            job = cls(program.name, executable, Path(folder).absolute())
            job.write(DATA_FILE, data)
            yield job

    def write(self, file: str, data: StanData) -> str:
        """Write a JSON file in the scratch folder, far faster than cmdstanpy would, and return its path."""
        try:
            (self.folder / file).write_bytes(to_json(data))
        except OSError as error:
            raise self.unwritten() from error
        return str(self.folder / file)

    def run(self, method: str, watch: Callable[[str], None] | None = None, **options: Any) -> Any:
        """Call a method of ``CmdStanModel`` on the data, and return cmdstanpy's fit.

        ``watch`` is given all that has been printed, a few times a second.
        """
        from aestan.engine.runner import CompiledModel

        options["gq_output_dir" if method == "generate_quantities" else "output_dir"] = self.folder
        # On an interrupt the guard is let go first, so that the thread has nothing left to wait for.
        with ThreadPoolExecutor(1) as thread, ExitStack() as guard:
            try:
                model = CompiledModel(self.executable, self._launcher(guard))
                running = thread.submit(getattr(model, method), str(self.folder / DATA_FILE), **options)
                while watch and not wait([running], _SECONDS_BETWEEN_LOOKS).done:
                    watch("".join(self._consoles("*.console")))
                return running.result()
            except (RuntimeError, ValueError, OSError) as error:
                raise self._explained(error) from error

    def printed(self) -> list[str]:
        """Return what each chain printed."""
        return self._consoles("*stdout*.txt")

    def unwritten(self) -> StanError:
        return StanError(
            f"{self.name}.stan could not write its output. Is the disk that holds {self.folder.parent} full? "
            "Free some space, or set TMPDIR to another folder."
        )

    def _launcher(self, guard: ExitStack) -> Path:
        """Return ``guard.sh``, whose programs die when ``guard`` closes; or, where it cannot run, the program."""
        if not (hasattr(os, "mkfifo") and os.access(_GUARD, os.X_OK)):
            return self.executable
        try:
            (self.folder / "program").symlink_to(self.executable)
            os.mkfifo(self.folder / "alive")
        except OSError:  # a file system without links or FIFOs
            return self.executable
        guard.callback(os.close, os.open(self.folder / "alive", os.O_RDWR))
        return _GUARD

    def _consoles(self, pattern: str) -> list[str]:
        return [path.read_text("utf-8", "replace") for path in sorted(self.folder.glob(pattern))]

    def _explained(self, error: Exception) -> StanError:
        printed = self.printed()
        if shutil.disk_usage(self.folder).free < _FULL_BYTES or "iostream error" in "".join(printed):
            return self.unwritten()
        failed = next((text for text in printed if "Elapsed Time" not in text), "")
        return StanError(f"{self.name}.stan failed:\n{last_lines(failed or str(error), 6)}")


def variables_of(fit: Any, rows: NDArray[np.float64], of_method: bool = False) -> Variables:
    """Split the columns of a cmdstanpy fit's ``rows`` into the program's variables, or into the method's."""
    columns = fit.metadata.method_vars if of_method else fit.metadata.stan_vars
    return {name: np.array(each.extract_reshape(rows), order="C") for name, each in columns.items()}


@contextmanager
def _quiet_cmdstanpy() -> Iterator[None]:
    """`Diagnostics` and `StanError` say what matters. A filter of each job's own is safe among threads."""
    logger = logging.getLogger("cmdstanpy")

    def silent(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(silent)
    try:
        yield
    finally:
        logger.removeFilter(silent)
