"""cmdstanpy's model class for a compiled program. Importing this module imports cmdstanpy."""

from functools import cache
from pathlib import Path

from cmdstanpy import CmdStanModel


class CompiledModel(CmdStanModel):
    """Runs ``launcher``, which is the executable or its guard, and never compiles."""

    def __init__(self, executable: Path, launcher: Path) -> None:
        self._executable = executable
        super().__init__(exe_file=launcher)

    def exe_info(self) -> dict[str, str]:
        """cmdstanpy would start the program twice a run to ask this."""
        return _exe_info(self._executable)


@cache
def _exe_info(executable: Path) -> dict[str, str]:
    return CmdStanModel(exe_file=executable).exe_info()
