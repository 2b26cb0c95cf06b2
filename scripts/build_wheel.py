"""Build a Linux wheel with the compiled programs, the libraries that they load, and the licences of both."""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from hatchling.builders.wheel import WheelBuilder

from aestan.engine.processes import available_cores
from aestan.engine.program import COMPILED_FOLDER, VERSION_FILE, Program, shipped_programs
from aestan.engine.toolchain import Toolchain, require_toolchain

ROOT = Path(__file__).parents[1]
# Each compiler takes up to 2 GB of memory.
MOST_COMPILERS = 4
OLDEST_MANYLINUX = 17
# glibc's, which every manylinux system has.
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread)\.so|ld-linux")
# Those whose licences are below. Any other stops the build.
LICENSED_LIBRARY = re.compile(r"(libtbb|libstdc\+\+|libgcc_s)\.so")

_MATH = "stan/lib/stan_math"
# Patterns in the CmdStan folder. GCC's libraries are under the GPL, of which Eigen carries a copy.
LICENCES = {
    "CmdStan": "LICENSE",
    "Stan": "stan/LICENSE.md",
    "Stan-Math": f"{_MATH}/LICENSE.md",
    "Boost": f"{_MATH}/licenses/boost-license.txt",
    "Eigen": f"{_MATH}/lib/eigen_*/COPYING.MPL2",
    "SUNDIALS": f"{_MATH}/lib/sundials_*/LICENSE",
    "SUNDIALS-notice": f"{_MATH}/lib/sundials_*/NOTICE",
    "oneTBB": f"{_MATH}/licenses/tbb-license.txt",
    "oneTBB-third-parties": f"{_MATH}/lib/tbb_*/third-party-programs.txt",
    "GCC-libraries-GPL-3": f"{_MATH}/lib/eigen_*/COPYING.GPL",
    "GCC-libraries-exception": "../../share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION",
}
RAPIDJSON_HEADER = "stan/lib/rapidjson_*/rapidjson/rapidjson.h"
NOTICE = """\
The programs in aestan/compiled were built with CmdStan {version}. They contain code from CmdStan, Stan, Stan Math,
Boost, Eigen, SUNDIALS and RapidJSON, whose sources are in that release: https://github.com/stan-dev/cmdstan/releases

aestan/compiled/lib holds libtbb (oneTBB), and libstdc++ and libgcc_s (GCC), as conda-forge built them, less their
debugging symbols. Sources: https://github.com/uxlfoundation/oneTBB and https://gcc.gnu.org/releases.html
Packages: {packages}

Their licences are in this folder.
"""


def build(destination: Path) -> Path:
    toolchain = require_toolchain()
    if sys.platform != "linux" or not toolchain.compiler:
        sys.exit(
            "The wheel is built on Linux with conda-forge's CmdStan, whose programs run on any glibc from 2.17. "
            "Unset CMDSTAN, and move any ~/.cmdstan aside, and aestan will install it."
        )
    with tempfile.TemporaryDirectory() as folder:
        (pure,) = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
        _wheel_tool("unpack", pure, "--dest", f"{folder}/unpacked")
        (unpacked,) = Path(folder, "unpacked").iterdir()
        (metadata,) = unpacked.glob("*.dist-info")
        binaries = add_programs(unpacked / "aestan" / COMPILED_FOLDER.name, toolchain)
        add_licences(metadata / "licenses", toolchain)
        tag = f"py3-none-manylinux_2_{newest_glibc(binaries)}_{platform.machine()}"
        fields = (metadata / "WHEEL").read_text()
        (metadata / "WHEEL").write_text(
            fields.replace("py3-none-any", tag).replace("Root-Is-Purelib: true", "Root-Is-Purelib: false")
        )
        destination.mkdir(parents=True, exist_ok=True)
        _wheel_tool("pack", str(unpacked), "--dest-dir", str(destination))
    return destination / f"{unpacked.name}-{tag}.whl"


def add_programs(folder: Path, toolchain: Toolchain) -> list[Path]:
    """Copy every program and its libraries into ``folder``, stripped, and return the copies."""
    programs = shipped_programs()
    with ThreadPoolExecutor(min(available_cores(), MOST_COMPILERS)) as pool:
        executables = list(pool.map(Program.executable, programs))
    copies = {folder / each.wheel_name: built for each, built in zip(programs, executables, strict=True)}
    libraries = {folder / "lib" / path.name: path for built in executables for path in loaded_by(built)}
    (folder / "lib").mkdir(parents=True)
    for copy, original in (copies | libraries).items():
        shutil.copyfile(original, copy)
        copy.chmod(0o755)
        subprocess.run(
            [str(toolchain.compiler).removesuffix("g++") + "strip", "--strip-unneeded", copy], check=True
        )
        set_library_path(copy, "$ORIGIN" if copy in libraries else "$ORIGIN/lib")
    (folder / VERSION_FILE).write_text(toolchain.version_text)
    return [*copies, *libraries]


def loaded_by(executable: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", executable], text=True)
    paths = map(Path, re.findall(r"=> (/.*) \(0x", listing))
    own = [path for path in paths if not SYSTEM_LIBRARY.match(path.name)]
    if unknown := [path.name for path in own if not LICENSED_LIBRARY.match(path.name)]:
        sys.exit(f"{executable.name} loads {', '.join(unknown)}. Add the licence to {__file__}.")
    return own


def set_library_path(binary: Path, path: str) -> None:
    """Write ``path`` over the search path that points into the build's cache, which is longer."""
    with binary.open("r+b") as file:
        elf = ELFFile(file)
        strings = elf.get_section_by_name(".dynstr")
        tags = elf.get_section_by_name(".dynamic").iter_tags()
        (start,) = (tag["d_val"] for tag in tags if tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH"))
        room = len(strings.get_string(start).encode())
        assert len(path) <= room, binary
        file.seek(strings["sh_offset"] + start)
        file.write(path.encode().ljust(room, b"\0"))


def newest_glibc(binaries: list[Path]) -> int:
    """Return the minor version of the newest glibc symbol that is needed."""
    needed = (re.findall(rb"GLIBC_2\.(\d+)", binary.read_bytes()) for binary in binaries)
    return max(OLDEST_MANYLINUX, *(int(minor) for minors in needed for minor in minors))


def add_licences(folder: Path, toolchain: Toolchain) -> None:
    folder.mkdir(exist_ok=True)
    for name, pattern in LICENCES.items():
        (source,) = toolchain.cmdstan.glob(pattern)
        shutil.copyfile(source, folder / f"{name}.txt")
    # CmdStan has RapidJSON's notice only at the top of its headers.
    (header,) = toolchain.cmdstan.glob(RAPIDJSON_HEADER)
    (folder / "RapidJSON.txt").write_text("\n".join(takewhile(str.strip, header.read_text().splitlines())))
    installed = (toolchain.cmdstan.parents[1] / "conda-meta").glob("*.json")
    packages = sorted(path.stem for path in installed if re.match(r"(tbb|libgcc|libstdcxx)-\d", path.name))
    (folder / "NOTICE.txt").write_text(
        NOTICE.format(version=toolchain.version_text, packages=", ".join(packages))
    )


def _wheel_tool(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    print(build(Path(sys.argv[1])))
