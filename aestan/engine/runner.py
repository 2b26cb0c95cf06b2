"""cmdstanpy's model class for a compiled program. Importing this module imports cmdstanpy."""

from functools import cache
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel
from cmdstanpy.utils import stancsv

from aestan.arrays import Floats


def _read_rows(lines: list[bytes]) -> Floats:
    return np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.empty((0, 0))


# Wherever Polars is installed, cmdstanpy reads numbers with it in place of NumPy, and has no setting against that.
# Polars' threads do not survive a fork, so a fit in a ProcessPoolExecutor would hang if one had run before it.
stancsv.csv_bytes_list_to_numpy = _read_rows  # type: ignore[assignment]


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
