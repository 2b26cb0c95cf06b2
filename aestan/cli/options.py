"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Folder for the results. Without it they are only printed."),
]
Seed = Annotated[
    int | None, typer.Option(help="Seed, for repeatable draws. By default a new one is recorded.")
]
Draws = Annotated[int | None, typer.Option(help="Draws to keep in each chain.")]


def split_commas(values: list[str] | str | None) -> list[str]:
    """Return the names in options such as ``--adjust age,sex``, which may also be repeated."""
    texts = [values] if isinstance(values, str) else values or []
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]
