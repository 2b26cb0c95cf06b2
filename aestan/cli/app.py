"""The ``aestan`` command: its subcommands, and errors as exit statuses."""

import gc
import inspect
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from aestan.cli.commands import RESULT_FILES
from aestan.cli.folder import check_folder
from aestan.cli.options import Encoding
from aestan.cli.terminal import outlive_the_terminal
from aestan.data.inputs import reading
from aestan.errors import InputError, StanError, ToolchainError
from aestan.progress import announce
from aestan.validate import several
from aestan.version import __version__

# At Python's default threshold, up to a fifth of the time spent importing goes on collections that find nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _framed(name: str) -> Callable[..., None]:
    """Return a command with what all share: ``--encoding``, a log of the files read, and a check of ``--out``."""
    command = getattr(import_module(f"aestan.cli.{name}"), name)
    own = inspect.signature(command, eval_str=True).parameters

    @wraps(command)
    def framed(**options: Any) -> None:
        with reading(options["encoding"] if "encoding" in own else options.pop("encoding", None)):
            if RESULT_FILES[name] and options["out"] is not None:
                given = [each for key, value in options.items() if key != "out" for each in several(value)]
                check_folder(
                    options["out"], RESULT_FILES[name], [each for each in given if isinstance(each, Path)]
                )
            command(**options)

    parameters = list(own.values())
    reads_files = any("Path" in str(each.annotation) for each in parameters if each.name != "out")
    if reads_files and "encoding" not in own:
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter("encoding", keyword, default=None, annotation=Encoding))
    framed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    framed.__annotations__ = {each.name: each.annotation for each in parameters}
    return framed


for _name in RESULT_FILES:
    app.command(_name)(_framed(_name))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"aestan {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian statistics of vaccine and drug safety.

    Exit status: 0 done, 2 bad input, 3 results written but the checks failed, 1 anything else.
    """


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        app(arguments, prog_name="aestan")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, ToolchainError, StanError, OSError) as error:
        announce(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    return 0


class _WithoutDask:
    """No command uses Dask, but xarray would take a second to import it wherever it is installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("dask", "distributed"):
            raise ModuleNotFoundError(name=name)


def main() -> None:
    # Chains use the cores; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["MPLBACKEND"] = "agg"
    sys.meta_path.insert(0, _WithoutDask())
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    outlive_the_terminal()
    # Unwind on a plain kill too, so that scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    status = run(sys.argv[1:])
    # Python would otherwise search every library's objects for cycles on its way out.
    gc.freeze()
    sys.exit(status)
