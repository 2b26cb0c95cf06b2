"""From a file's bytes to its text."""

import math
from pathlib import Path

import charset_normalizer

from aestan.data.inputs import current_inputs
from aestan.errors import InputError

# In order of preference. The library's own ranking samples a few lines, and on tables of mostly
# plain names it takes "Behçet" or "VAX®" for Japanese.
_ENCODINGS = {
    "ascii": None,
    "utf_8": None,
    "utf_16": "UTF-16",
    "cp1252": "Windows-1252",
    "cp932": "Shift JIS",
}
_ADVICE = "Name its encoding with --encoding, or save it as 'CSV UTF-8'."


def decode(data: bytes, path: Path) -> tuple[str, list[str]]:
    """Return a file's text, and a note that names its encoding unless that is UTF-8."""
    inputs = current_inputs()
    encoding = inputs.encoding or _recognised(data, path)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: the file is not {encoding} text. {_ADVICE}") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not {encoding} text. {_ADVICE}")
    if inputs.encoding:
        notes = [f"read as {encoding} text, as asked"]
    elif name := _ENCODINGS[encoding]:
        notes = [f"read as {name} text; if names look wrong, give --encoding"]
    else:
        notes = []
    inputs.notes.extend({f"{path.name}: {note}." for note in notes} - {*inputs.notes})
    return text, notes


def _recognised(data: bytes, path: Path) -> str:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    if not possible:
        raise InputError(f"{path} is not text in UTF-8, UTF-16, Windows-1252 or Shift JIS. {_ADVICE}")
    return min(possible, key=list(_ENCODINGS).index)
