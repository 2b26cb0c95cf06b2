"""Finding the agencies' files in zips and folders, and reading them where they lie."""

import os
import re
import struct
import zipfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import inflate64
from isal import isal_zlib

from aestan.errors import InputError
from aestan.wording import listed

MAX_UNPACKED_BYTES = 200 << 30
_BLOCK_BYTES = 1 << 18  # small enough for the allocator to reuse, and the cache to hold
_ZIP_DEFLATE64 = 9
_LOCAL_HEADER = struct.Struct("<26xHH")
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Member:
    """A loose file, or a file inside a zip."""

    path: Path
    entry: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.entry.filename}" if self.entry else str(self.path)

    @property
    def name(self) -> str:
        """The file's name without its folders."""
        return PurePosixPath(self.entry.filename.replace("\\", "/")).name if self.entry else self.path.name

    @property
    def size(self) -> int:
        """The unpacked size in bytes."""
        return self.entry.file_size if self.entry else self.path.stat().st_size

    def blocks(self) -> Generator[bytes]:
        """Yield the unpacked bytes, a piece at a time."""
        try:
            with self.path.open("rb") as file:
                if self.entry is None:
                    yield from iter(partial(file.read, _BLOCK_BYTES), b"")
                elif self.entry.compress_type in _INFLATERS:
                    yield from _unpacked(file, self.entry)
                else:
                    with zipfile.ZipFile(file) as archive, archive.open(self.entry) as stream:
                        yield from iter(partial(stream.read, _BLOCK_BYTES), b"")
        except NotImplementedError:
            raise InputError(f"{self} is packed in a way that cannot be read. Unpack it first.") from None
        except (OSError, EOFError, zipfile.BadZipFile, isal_zlib.IsalError, struct.error) as error:  # type: ignore[misc]
            raise InputError(f"{self} cannot be read; it may be damaged or cut off: {error}") from None

    def verify(self) -> None:
        """Read to the end, where a damaged zip fails its checksum."""
        for _ in self.blocks():
            pass

    def same_bytes(self, other: Member) -> bool:
        """Say whether two files have one size and checksum."""
        return self.size == other.size and (self == other or self._checksum() == other._checksum())

    def _checksum(self) -> int:
        if self.entry:
            return self.entry.CRC
        checksum = 0
        for block in self.blocks():
            checksum = isal_zlib.crc32(block, checksum)
        return checksum


def _inflate(file: IO[bytes]) -> Iterator[bytes]:
    """Unpack with ISA-L, which is much faster than the zlib that `zipfile` is tied to."""
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
    while not inflater.eof:
        packed = inflater.unconsumed_tail or file.read(_BLOCK_BYTES // 4)
        block = inflater.decompress(packed, _BLOCK_BYTES)
        if not packed and not block:
            return
        yield block


def _inflate64(file: IO[bytes]) -> Iterator[bytes]:
    """Unpack Deflate64, which Windows uses for large zips and `zipfile` lacks."""
    inflater = inflate64.Inflater()
    # This inflater has no limit on its output, so it is fed little at a time.
    while not inflater.eof and (packed := file.read(_BLOCK_BYTES // 64)):
        try:
            block = inflater.inflate(packed)
        except ValueError as error:
            raise zipfile.BadZipFile(error) from None
        yield from (block[at : at + _BLOCK_BYTES] for at in range(0, len(block), _BLOCK_BYTES))


_INFLATERS = {zipfile.ZIP_DEFLATED: _inflate, _ZIP_DEFLATE64: _inflate64}


def _unpacked(file: IO[bytes], entry: zipfile.ZipInfo) -> Iterator[bytes]:
    file.seek(entry.header_offset)
    name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    file.seek(name_length + extra_length, os.SEEK_CUR)
    size, checksum = 0, 0
    for block in _INFLATERS[entry.compress_type](file):
        size, checksum = size + len(block), isal_zlib.crc32(block, checksum)
        if size > entry.file_size:
            break
        yield block
    if (size, checksum) != (entry.file_size, entry.CRC):
        raise zipfile.BadZipFile("its size or checksum is wrong")


def as_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list, refusing those that do not exist."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    found = [Path(path).expanduser() for path in given]
    if not found:
        raise InputError("No file was given.")
    for path in found:
        if not path.exists():
            raise InputError(f"{path} not found.")
    return found


def members_of(path: Path) -> list[Member]:
    """Return every file at a path, looking inside folders and zips."""
    if path.is_dir():
        inside = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        return [member for child in inside for member in members_of(child)]
    if path.suffix.lower() != ".zip":
        return [Member(path)]
    try:
        with zipfile.ZipFile(path) as archive:
            members = [Member(path, entry) for entry in archive.infolist() if not entry.is_dir()]
    except OSError, zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole zip file; it may be cut off. Download it again.") from None
    for member in members:
        if member.name.lower().endswith(".zip") and not member.name.startswith("."):
            raise InputError(f"{member} is a zip inside a zip. Unpack {path.name} first.")
        if member.entry and member.entry.flag_bits & 1:
            raise InputError(f"{member} is encrypted.")
    # macOS packs a hidden "._" twin beside each file.
    return [member for member in members if not member.name.startswith(".")]


def find_members(paths: Paths, pattern: re.Pattern[str], kind: str, notes: list[str]) -> list[Member]:
    """Return the files whose names match, leaving out exact copies of one already found."""
    found: list[Member] = []
    for path in as_paths(paths):
        matching = [member for member in members_of(path) if pattern.fullmatch(member.name)]
        if not matching:
            raise InputError(f"{path} holds no {kind}.")
        found += matching
    if sum(member.size for member in found) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The files unpack to over {MAX_UNPACKED_BYTES >> 30} GB, which is the limit; "
            f"the largest is {max(found, key=lambda member: member.size)}."
        )
    kept: dict[tuple[object, ...], list[Member]] = {}
    copies: list[Member] = []
    for member in found:
        namesakes = kept.setdefault(name_parts(pattern, member), [])
        (copies if any(map(member.same_bytes, namesakes)) else namesakes).append(member)
    if copies:
        notes.append(f"Skipped files that were given twice: {listed([copy.name for copy in copies], 4)}.")
    return [member for namesakes in kept.values() for member in namesakes]


def name_parts(pattern: re.Pattern[str], member: Member) -> tuple[str, str]:
    """Return the ``period`` and ``table`` that a pattern finds in a file's name."""
    match = pattern.fullmatch(member.name)
    assert match is not None
    return (match["period"] or "").upper(), (match["table"] or member.name).upper()
