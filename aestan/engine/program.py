"""A Stan program and its executable in the compile cache."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from aestan.engine.cache import cache_folder
from aestan.engine.processes import last_lines, run_guarded
from aestan.engine.toolchain import Toolchain, require_toolchain
from aestan.errors import ToolchainError
from aestan.progress import announce, progress

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
STAN_FOLDER = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"
# Plain versions of the tuned programs, to read and to export. Only tests compile them.
REFERENCE_FOLDER = STAN_FOLDER / "reference"
# Only in a platform wheel (scripts/wheel): the executables, their libraries and the version that built them.
COMPILED_FOLDER = _PACKAGE / "compiled"
VERSION_FILE = "cmdstan_version"

_WHERE_SETTINGS = ("CMDSTAN", "CONDA_PREFIX", "AESTAN_CACHE", "XDG_CACHE_HOME", "HOME")
_INCLUDE = re.compile(r"^[ \t]*#include[ \t]+(\S+)[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    """The file ``<name>.stan``, compiled on first use unless the wheel holds it compiled.

    Attributes
    ----------
    name : str
        File name without its suffix.
    folder : pathlib.Path
        Where the file is. Includes are always relative to the shipped programs.
    """

    name: str
    folder: Path = STAN_FOLDER

    @cached_property
    def source(self) -> str:
        """The program as one text, its includes written out."""
        return _expand(self.folder / f"{self.name}.stan")

    @property
    def digest(self) -> str:
        """SHA-256 of the source."""
        return hashlib.sha256(self.source.encode()).hexdigest()

    @property
    def make_variables(self) -> list[str]:
        """A program asks for stanc's optimiser with the line ``// stanc: --O1``."""
        return ["STANCFLAGS=--O1"] if "// stanc: --O1" in self.source.splitlines() else []

    @property
    def wheel_name(self) -> str:
        """The executable's name in a wheel. An edit of the source changes it, so that the edit is compiled."""
        return f"{self.name}-{self.digest[:16]}"

    @property
    def precompiled(self) -> Path | None:
        """The executable that came with the package, if it is of this source and may be run."""
        path = COMPILED_FOLDER / self.wheel_name
        return path if os.access(path, os.X_OK) else None

    @property
    def cmdstan_version(self) -> str:
        """The version of the CmdStan that compiled this program, or will."""
        if self.precompiled:
            return (COMPILED_FOLDER / VERSION_FILE).read_text("utf-8")
        return require_toolchain().version_text

    def cached_path(self, toolchain: Toolchain) -> Path:
        """Return where the executable is, or will be."""
        key = repr((self.digest, self.make_variables, str(toolchain.cmdstan), toolchain.version))
        return cache_folder() / "programs" / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def executable(self) -> Path:
        """Return the executable, installing CmdStan and compiling as needed."""
        # A search over models runs a program hundreds of times, and finding it costs a fifth of a short run.
        settings = tuple(map(os.environ.get, _WHERE_SETTINGS))
        if settings not in self._found or not self._found[settings].exists():
            self._found[settings] = self.precompiled or self._compiled()
        return self._found[settings]

    @cached_property
    def _found(self) -> dict[tuple[str | None, ...], Path]:
        return {}

    def _compiled(self) -> Path:
        toolchain = require_toolchain()
        path = self.cached_path(toolchain)
        if not path.exists():
            from filelock import FileLock

            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    self._compile(toolchain, path)
        return path

    def _compile(self, toolchain: Toolchain, path: Path) -> None:
        build = path.with_suffix(".build")
        shutil.rmtree(build, ignore_errors=True)
        build.mkdir()
        try:
            (build / f"{self.name}.stan").write_text(self.source, "utf-8")
            announce(f"Compiling {self.name}.stan. This happens once, and takes about half a minute.")
            with progress(f"Compiling {self.name}.stan"):
                # The compiler's own scratch files then go with the build folder, even after a kill.
                variables = [*self.make_variables, f"TMPDIR={build}"]
                result = run_guarded([*toolchain.make_command(), *variables, str(build / self.name)], build)
            if result.returncode:
                raise ToolchainError(
                    f"{self.name}.stan did not compile with the CmdStan in {toolchain.cmdstan}:\n"
                    f"{last_lines(result.stdout)}\nRun `aestan doctor` to check the toolchain."
                )
            (build / self.name).replace(path)
        finally:
            shutil.rmtree(build, ignore_errors=True)


def shipped_programs(folder: Path = STAN_FOLDER) -> list[Program]:
    """Return the programs in a folder: by default, every one that a fit may run."""
    return [Program(path.stem, folder) for path in sorted(folder.glob("*.stan"))]


def _expand(path: Path) -> str:
    return _INCLUDE.sub(lambda include: _expand(STAN_FOLDER / include[1]), path.read_text("utf-8"))
