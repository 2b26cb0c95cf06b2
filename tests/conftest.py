import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

os.environ["MPLBACKEND"] = "agg"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from aestan import progress
from aestan.cli.app import run
from aestan.cli.commands import RESULT_FILES
from aestan.engine import Program, evaluate
from aestan.engine.program import REFERENCE_FOLDER, shipped_programs
from aestan.engine.toolchain import require_toolchain

TESTS = Path(__file__).parent
# What a test prints must not depend on how busy the machine is.
progress.PATIENCE_SECONDS = 10**6

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = TESTS.parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


def _require_declared_files(arguments, status):
    if status == 0 and "--out" in arguments and (declared := RESULT_FILES[arguments[0]]):
        written = json.loads(Path(arguments[arguments.index("--out") + 1], "run.json").read_bytes())["files"]
        assert set(written) <= set(declared), "Add the new result files to aestan/cli/commands.py."


@pytest.fixture
def cli(capsys):
    """Run a command line in this process; the result has status, out and err."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        _require_declared_files(arguments, status)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def stan_eval():
    """Return the generated quantities of tests/stan/<name>.stan at full precision."""

    def call(name, **data):
        values = evaluate(Program(name, TESTS / "stan"), data)
        return {variable: value[0] for variable, value in values.items()}

    return call


@pytest.fixture(scope="session")
def run_exported():
    """Run the run.sh in an export_stan folder under plain CmdStan, and return output.csv."""

    def call(folder):
        import pandas as pd

        toolchain = require_toolchain()
        (source,) = Path(folder).glob("*.stan")
        shipped = shipped_programs() + shipped_programs(REFERENCE_FOLDER)
        (program,) = (each for each in shipped if each.source == source.read_text("utf-8"))
        # The same source is already compiled: make finds it up to date and spares half a minute.
        shutil.copy(program.executable(), source.with_suffix(""))
        tools = {
            "CMDSTAN": str(toolchain.cmdstan),
            "MAKE": toolchain.make,
            "CXX": toolchain.compiler or "c++",
        }
        result = subprocess.run(
            [Path(folder) / "run.sh"], env=os.environ | tools, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return pd.read_csv(Path(folder) / "output.csv", comment="#")

    return call


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium: ``browser.open(path)``, then sort, search, choose, column, sheets (tests/browser.py)."""
    from browser import Browser

    opened = Browser()
    yield opened
    opened.driver.quit()
