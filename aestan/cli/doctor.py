"""``aestan doctor``."""

import shutil
import sys
from typing import Annotated

import typer

from aestan.errors import ToolchainError
from aestan.version import __version__


def doctor(
    install: Annotated[
        bool, typer.Option("--install", help="Install CmdStan if it is missing, and compile every program.")
    ] = False,
) -> None:
    """Show the state of the Stan toolchain, and what to do about it."""
    from aestan.engine.cache import cache_folder, can_compile
    from aestan.engine.program import shipped_programs
    from aestan.engine.toolchain import NEEDS_POSIX, find_toolchain, require_toolchain

    print(f"aestan {__version__} on Python {sys.version.split()[0]}")
    print(f"Cache: {cache_folder()}")
    if not can_compile():
        print(NEEDS_POSIX)
        return
    programs = shipped_programs()
    if all(program.precompiled for program in programs):
        print(
            f"All {len(programs)} Stan programs came compiled, by CmdStan {programs[0].cmdstan_version}. "
            "No compiler is needed unless you change one."
        )
        return
    toolchain = require_toolchain() if install else find_toolchain()
    if toolchain is None:
        print(
            "CmdStan: not found. The first fit that needs it installs it in the cache (about 210 MB to "
            "download, 1.1 GB on disk).\nTo do that now, run `aestan doctor --install`. "
            "To use your own, set CMDSTAN to its folder."
        )
        return
    print(f"CmdStan {toolchain.version_text}: {toolchain.cmdstan} ({toolchain.origin})")
    for role, tool in (("make", toolchain.make), ("C++ compiler", toolchain.compiler or "c++")):
        if not (found := shutil.which(tool)):
            raise ToolchainError(
                f"No {role} was found (looked for {tool}). Install one to compile Stan programs."
            )
        print(f"{role}: {found}")
    for program in programs:
        if install:
            program.executable()
        compiled = program.precompiled or program.cached_path(toolchain).exists()
        print(f"{program.name}.stan: {'compiled' if compiled else 'compiles on first use'}")
