"""The ``--out`` folder: only what an earlier run wrote, and nobody has changed, is replaced or removed."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aestan.errors import InputError
from aestan.files import replace_file, sha256, staging_folder
from aestan.wording import joined

RUN_FILE = "run.json"
# run.json's own checksum is taken with this in its place.
_UNSEALED = "0" * 64


def check_folder(out: Path, names: Collection[str], inputs: Iterable[Path]) -> list[Path]:
    """Refuse a folder in which writing ``names`` would fail or lose something. Return the earlier run's others."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if os.path.lexists(folder))
    try:
        with staging_folder(nearest):
            pass
    except OSError as error:
        reason = error.strerror if nearest.is_dir() else f"{nearest} is not a folder"
        raise InputError(f"Results cannot be written to {out}: {reason}. Choose another --out.") from None
    sources = {os.path.realpath(path) for path in inputs}
    unchanged = _earlier_files(out)
    present = [name for name in dict.fromkeys([*names, *unchanged]) if os.path.lexists(out / name)]
    read = [name for name in present if os.path.realpath(out / name) in sources]
    for name in read:
        if name in names:
            raise InputError(f"{out / name} is an input, and would be lost. Choose another --out.")
    if kept := [name for name in present if name not in read and not unchanged.get(name)]:
        why = {False: "not written by an earlier run", True: "changed since aestan wrote it"}
        files = joined(f"{out / name} ({why[name in unchanged]})" for name in kept)
        raise InputError(
            f"The results would replace {files}. Nothing was touched. "
            f"Move or rename {'it' if len(kept) == 1 else 'them'}, or choose another --out."
        )
    return [out / name for name in present if name not in names and name not in read]


@contextmanager
def publishing(out: Path, run: Mapping[str, Any], inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a folder to write in. If the block succeeds, its files and ``run.json`` replace an earlier run's."""
    with staging_folder(out) as staged:
        yield staged
        checksums = {path.name: sha256(path) for path in sorted(staged.iterdir())}
        own = {"files": list(checksums), "sha256": checksums | {RUN_FILE: _UNSEALED}}
        (staged / RUN_FILE).write_bytes(_sealed({**run, **own}))
        names = [*checksums, RUN_FILE]
        stale = check_folder(out, names, inputs)
        try:
            _move(staged, out, names, stale)
        except KeyboardInterrupt, SystemExit:  # half of two runs would be worse than either
            _move(staged, out, names, stale)
            raise


def _move(staged: Path, out: Path, names: list[str], stale: list[Path]) -> None:
    for path in stale:
        path.unlink(missing_ok=True)
    for name in names:
        if (staged / name).exists():
            replace_file(staged / name, out / name)


def _sealed(run: dict[str, Any]) -> bytes:
    import orjson

    content = orjson.dumps(_encodable(run), default=str, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS)
    return hashlib.sha256(content).hexdigest().encode().join(content.rsplit(_UNSEALED.encode(), 1))


def _encodable(value: Any) -> Any:
    """A file's name need not be UTF-8, but JSON must be."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _earlier_files(out: Path) -> dict[str, bool]:
    """Return the files of the run in ``out`` that are still there, and whether each is as it was written."""
    try:
        content = (out / RUN_FILE).read_bytes()
        run = json.loads(content)
        if "aestan" not in run["versions"]:
            return {}
        listed = {*run["files"]}
        paths = [path for path in sorted(out.iterdir()) if path.name in listed and path.is_file()]
        if "sha256" not in run:
            # 0.2.0 kept no checksums. It wrote the tables, then the report, then fit.nc, then run.json.
            last = {".csv": out / "report.html"}
            return {RUN_FILE: True} | {
                path.name: _modified(path)
                <= _modified(last.get(path.suffix, out / RUN_FILE))
                <= _modified(out / RUN_FILE)
                for path in paths
            }
        seal = run["sha256"][RUN_FILE]
        whole = hashlib.sha256(content.replace(seal.encode(), _UNSEALED.encode())).hexdigest() == seal
        return {RUN_FILE: whole} | {path.name: sha256(path) == run["sha256"][path.name] for path in paths}
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return {}


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns
