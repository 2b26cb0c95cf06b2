"""The ``aestan`` command: its subcommands, and errors as exit statuses."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from aestan.errors import InputError, StanError, ToolchainError
from aestan.progress import announce
from aestan.version import __version__

COMMANDS = ("signals", "screen", "convert", "counts", "efficacy", "design", "safety", "demo", "doctor")

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"aestan.cli.{_name}"), _name))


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


def main() -> None:
    # Chains use the cores; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["MPLBACKEND"] = "agg"
    # A name that the terminal cannot show must not cost the results.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwind on a plain kill too, so that scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))
