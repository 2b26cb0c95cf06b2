"""Where the toolchain and the compiled programs are kept."""

import os
import re
import sys
from pathlib import Path

from platformdirs import user_cache_path

from aestan.errors import ToolchainError

# CmdStan's makefiles pass paths to make and to the shell unquoted.
_SAFE_FOR_MAKE = re.compile(r"[\w/.+@-]+")
_SPARE_ROOT = Path("/var/tmp")


def can_compile() -> bool:
    """Return whether this system has what building with CmdStan's makefiles needs."""
    return hasattr(os, "getuid") and sys.platform != "win32"


def cache_folder() -> Path:
    """Return ``AESTAN_CACHE``, or else the user's cache. The folder may not exist yet."""
    if chosen := os.environ.get("AESTAN_CACHE"):
        folder = Path(chosen).expanduser().resolve()
        if not _usable(folder):
            raise ToolchainError(
                f"CmdStan cannot build in {str(folder)!r}. "
                "Set AESTAN_CACHE to a path with no spaces or punctuation."
            )
        return folder
    folder = user_cache_path("aestan").resolve()
    return folder if _usable(folder) else _private_spare_folder()


def _usable(folder: Path) -> bool:
    """Where nothing is compiled, as on Windows, any folder will do."""
    return not can_compile() or bool(_SAFE_FOR_MAKE.fullmatch(str(folder)))


def _private_spare_folder() -> Path:
    folder = _SPARE_ROOT / f"aestan-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    # Executables are run from here, so no one else may be able to write to it.
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ToolchainError(f"{folder} is not private to you. Set AESTAN_CACHE to a folder of your own.")
    return folder
