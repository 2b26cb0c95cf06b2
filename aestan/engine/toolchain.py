"""Finding the user's CmdStan, or installing one with its compiler."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aestan.engine.cache import cache_folder, can_compile
from aestan.engine.channel import CONDA_FORGE, conda_channel
from aestan.errors import ToolchainError
from aestan.progress import announce, progress

OLDEST_VERSION = (2, 37, 0)
INSTALLED_SERIES = "2.39"
NEEDS_POSIX = (
    "Models that use Stan need Linux or macOS; on Windows, run them under WSL. Everything else works here."
)
# A password or a token in a mirror's address.
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@|/t/[^/\s]+")


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, and how it was found."""

    cmdstan: Path
    origin: str

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / "stanc"

    @property
    def version(self) -> tuple[int, ...]:
        """The version in CmdStan's makefile; empty if this is not a built CmdStan."""
        makefile = self.cmdstan / "makefile"
        if not (makefile.is_file() and self.stanc.is_file()):
            return ()
        found = re.search(r"CMDSTAN_VERSION\s*:?=\s*(\d+)\.(\d+)\.(\d+)", makefile.read_text("utf-8"))
        return tuple(map(int, found.groups())) if found else ()

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def make(self) -> str:
        return self._conda_tool("make") or os.environ.get("MAKE", "make")

    @property
    def compiler(self) -> str | None:
        """The C++ compiler, or None to leave the choice to CmdStan."""
        return self._conda_tool("*-conda-linux-gnu-g++") or self._conda_tool("*-apple-darwin*-clang++")

    def make_command(self) -> list[str]:
        return [self.make, "-C", str(self.cmdstan), *([f"CXX={self.compiler}"] if self.compiler else [])]

    def _conda_tool(self, pattern: str) -> str | None:
        """Conda's CmdStan must be used with the tools installed beside it."""
        beside = self.cmdstan.parent
        return next(map(str, beside.glob(pattern)), None) if (beside.parent / "conda-meta").is_dir() else None


def find_toolchain() -> Toolchain | None:
    """Return the first usable CmdStan, installing nothing."""
    if chosen := os.environ.get("CMDSTAN"):
        named = Toolchain(Path(chosen).expanduser().absolute(), "CMDSTAN")
        if named.version < OLDEST_VERSION:
            found = f"CmdStan {named.version_text}" if named.version else "no built CmdStan"
            raise ToolchainError(
                f"CMDSTAN names {chosen}, which holds {found}. Point it at CmdStan "
                f"{OLDEST_VERSION[0]}.{OLDEST_VERSION[1]} or later, or unset it and aestan will install its own."
            )
        return named
    return next((found for found in _candidates() if found.version >= OLDEST_VERSION), None)


def require_toolchain() -> Toolchain:
    """Return a usable CmdStan, installing one in the cache if there is none."""
    if found := find_toolchain():
        return found
    if not can_compile():
        raise ToolchainError(NEEDS_POSIX)
    from filelock import FileLock

    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "install.lock"):
        return find_toolchain() or _install()


def _prefix() -> Path:
    return cache_folder() / f"cmdstan-{INSTALLED_SERIES}"


def _own_toolchain() -> Toolchain:
    return Toolchain(_prefix() / "bin" / "cmdstan", "installed by aestan")


def _candidates() -> Iterator[Toolchain]:
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Toolchain(Path(conda) / "bin" / "cmdstan", "conda environment")
    at_home = [Toolchain(path, "~/.cmdstan") for path in Path.home().glob(".cmdstan/cmdstan-*")]
    yield from sorted(at_home, key=lambda toolchain: toolchain.version, reverse=True)
    if (_prefix() / "complete").exists():
        yield _own_toolchain()


def _install() -> Toolchain:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    prefix, downloads = _prefix(), cache_folder() / "downloads"
    # A conda prefix cannot be renamed into place, so it counts only once it is marked complete.
    for leftover in (prefix, downloads):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            asyncio.run(_download(prefix, downloads))
        else:
            # A notebook already runs an event loop in this thread.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _download(prefix, downloads)).result()
    except Exception as error:  # py-rattler's errors share no base class
        raise ToolchainError(
            f"CmdStan could not be installed from conda-forge: {_CREDENTIALS.sub('', str(error))}\n"
            f"Check the network and that {prefix.parent} has 1.2 GB free, then try again. Behind a firewall, set "
            "AESTAN_CONDA_CHANNEL to your mirror of conda-forge, or CMDSTAN to a CmdStan of your own."
        ) from None
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
    (prefix / "complete").touch()
    return _own_toolchain()


async def _download(prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, SourceConfig, VirtualPackage, install, solve

    channel = conda_channel()
    # Many mirrors have no sharded index, and refuse a request for it in ways that stop the solve.
    source = SourceConfig(sharded_enabled=channel == CONDA_FORGE)
    packages = await solve(
        [channel],
        [f"cmdstan {INSTALLED_SERIES}.*"],
        gateway=Gateway(cache_dir=downloads / "index", default_config=source),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(package.size or 0 for package in packages) / 1e6
    announce(
        f"No CmdStan found. Installing CmdStan {INSTALLED_SERIES} and a C++ compiler from conda-forge into "
        f"{prefix} ({megabytes:.0f} MB to download, about 1.1 GB on disk). This happens once."
    )
    with progress("Installing CmdStan"):
        await install(packages, prefix, cache_dir=downloads / "packages", show_progress=False)
