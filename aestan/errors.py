"""The errors that users see as one message, without a traceback."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from types import NoneType


class InputError(ValueError):
    """A file, column, value or setting cannot be used."""


class ToolchainError(RuntimeError):
    """CmdStan cannot be found, installed or made to compile."""


class StanError(RuntimeError):
    """A compiled Stan program failed."""


def require_type(name: str, value: object, *kinds: type) -> None:
    """Refuse an argument that is none of ``kinds``, before it fails far from its cause."""
    if not isinstance(value, kinds):
        wanted = " or ".join("None" if kind is NoneType else kind.__name__ for kind in kinds)
        raise InputError(f"{name} must be {wanted}, got {reprlib.repr(value)}.")


def suggest(name: str, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or nothing."""
    by_folded = {str(candidate).casefold(): str(candidate) for candidate in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=3)
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?" if near else ""
