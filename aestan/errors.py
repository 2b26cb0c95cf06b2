"""The errors that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, column, value or setting cannot be used."""


class ToolchainError(RuntimeError):
    """CmdStan cannot be found, installed or made to compile."""


class StanError(RuntimeError):
    """A compiled Stan program failed."""


def suggest(name: str, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or nothing."""
    by_folded = {str(candidate).casefold(): str(candidate) for candidate in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=3)
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?" if near else ""
