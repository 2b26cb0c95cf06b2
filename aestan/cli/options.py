"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from aestan.errors import InputError

Out = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Folder for the results. Without it they are only printed."),
]
Seed = Annotated[
    int | None, typer.Option(help="Seed, for repeatable draws. By default a new one is recorded.")
]
Draws = Annotated[int | None, typer.Option(help="Draws to keep in each chain.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Of the text files, such as cp1252. By default each file's is recognised."
    ),
]
Kinds = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="MedDRA's mdhier.asc, or a table of event and kind. By default word rules."
    ),
]
NoCases = Annotated[bool, typer.Option("--no-cases", help="Leave report ids out of every file.")]
AgeBands = Annotated[
    str | None,
    typer.Option(metavar="AGES", help="Where bands start. By default 0.25,0.5,1,2,5,12,18,30,50,65."),
]


def option(text: str, metavar: str | None = None, *flags: str) -> Any:
    """Declare an option by its help text. Without ``flags`` it is named after its parameter."""
    return typer.Option(*flags, help=text, metavar=metavar)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of a command as its fields, so that commands can share options."""
    own = inspect.signature(command, eval_str=True).parameters
    groups = {name: each.annotation for name, each in own.items() if isinstance(each.annotation, type)}
    fields = {
        name: inspect.signature(group, eval_str=True).parameters
        for name, group in groups.items()
        if is_dataclass(group)
    }

    @wraps(command)
    def run(**options: Any) -> None:
        for name, members in fields.items():
            options[name] = groups[name](**{member: options.pop(member) for member in members})
        command(**options)

    parameters = [each for name, each in own.items() if name not in fields]
    parameters += [each for members in fields.values() for each in members.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def parse_number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} needs a number, got {text!r}.") from None
