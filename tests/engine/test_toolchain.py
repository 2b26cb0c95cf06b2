"""Finding, installing and compiling, against a stand-in CmdStan that builds in an instant."""

import hashlib
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aestan import ToolchainError
from aestan.engine import Program, cache, provenance, toolchain
from aestan.engine.channel import conda_channel

MAKEFILE = """CMDSTAN_VERSION := {version}
%: %.stan
\t@! grep -q broken $< || (echo 'Syntax error: broken' && false)
\t@echo built >> builds; sleep 0.2; cp $< $@
"""


def stand_in(folder, version="2.39.0"):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "stanc").touch()
    (folder / "makefile").write_text(MAKEFILE.format(version=version))
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MAKE", toolchain.require_toolchain().make)
    for name in (
        "CMDSTAN",
        "CONDA_PREFIX",
        "XDG_CACHE_HOME",
        "CONDARC",
        "CONDA_CHANNEL_ALIAS",
        "AESTAN_CONDA_CHANNEL",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AESTAN_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_the_users_cmdstan_is_preferred_in_order(home, monkeypatch):
    assert toolchain.find_toolchain() is None
    stand_in(home / ".cmdstan/cmdstan-2.9.0", "2.9.0")
    assert toolchain.find_toolchain() is None
    stand_in(home / ".cmdstan/cmdstan-2.37.0", "2.37.0")
    newest = stand_in(home / ".cmdstan/cmdstan-2.38.0", "2.38.0")
    assert toolchain.find_toolchain().cmdstan == newest
    monkeypatch.setenv("CONDA_PREFIX", str(stand_in(home / "conda/bin/cmdstan").parents[1]))
    assert toolchain.find_toolchain().origin == "conda environment"
    monkeypatch.setenv("CMDSTAN", str(newest))
    assert toolchain.find_toolchain().origin == "CMDSTAN"


def test_an_install_cut_short_is_explained_and_the_next_one_works(home, monkeypatch):
    async def download(prefix, downloads):
        stand_in(prefix / "bin" / "cmdstan")
        if not (home / "network").exists():
            raise ConnectionError("connection reset")

    monkeypatch.setattr(toolchain, "_download", download)
    with pytest.raises(ToolchainError, match=r"connection reset\nCheck the network"):
        toolchain.require_toolchain()
    assert toolchain.find_toolchain() is None

    (home / "network").touch()
    assert toolchain.require_toolchain() == toolchain.find_toolchain()


@pytest.fixture
def mirror(home, monkeypatch):
    """Serve a channel that holds one stand-in package, and return the server's address."""
    from rattler import Subdir

    package, channel = home / "package", home / "served" / "conda-forge"
    stand_in(package / "bin" / "cmdstan")
    record = {"name": "cmdstan", "version": "2.39.0", "build": "0", "build_number": 0, "depends": []}
    paths = [{"_path": f"bin/cmdstan/{name}", "path_type": "hardlink"} for name in ("makefile", "bin/stanc")]
    (package / "info").mkdir()
    (package / "info/index.json").write_text(json.dumps(record))
    (package / "info/paths.json").write_text(json.dumps({"paths": paths, "paths_version": 1}))
    archive = channel / str(Subdir.current()) / "cmdstan-2.39.0-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:bz2") as tar:
        for part in package.iterdir():
            tar.add(part, part.name)
    record["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    (archive.parent / "repodata.json").write_text(json.dumps({"packages": {archive.name: record}}))
    (channel / "noarch").mkdir()
    (channel / "noarch/repodata.json").write_text(json.dumps({"packages": {}}))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=channel.parent)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: {0}",
        "channels: [defaults, '{0}/conda-forge']",
        "custom_channels: {{conda-forge: '{0}/'}}",
        None,
    ],
)
def test_cmdstan_is_installed_from_a_mirror(home, mirror, monkeypatch, setting):
    if setting:
        (home / ".condarc").write_text(setting.format(mirror))
    else:
        monkeypatch.setenv("AESTAN_CONDA_CHANNEL", f"{mirror}/conda-forge")
    assert conda_channel() == f"{mirror}/conda-forge"

    assert toolchain.require_toolchain().version == (2, 39, 0)


def test_a_mirrors_password_is_not_printed(home, mirror, monkeypatch):
    monkeypatch.setenv("AESTAN_CONDA_CHANNEL", mirror.replace("//", "//user:made-up@") + "/absent")

    with pytest.raises(ToolchainError, match="AESTAN_CONDA_CHANNEL") as failure:
        toolchain.require_toolchain()
    assert "made-up" not in str(failure.value)


def test_four_cold_starts_compile_once_and_an_edit_compiles_again(home):
    cmdstan = stand_in(home / ".cmdstan/cmdstan-2.39.0")
    (home / "model.stan").write_text("// first")
    with ThreadPoolExecutor(4) as threads:
        built = set(threads.map(lambda _: Program("model", home).executable(), range(4)))
    (home / "model.stan").write_text("// second")

    assert [path.read_text() for path in built] == ["// first"]
    assert Program("model", home).executable().read_text() == "// second"
    assert (cmdstan / "builds").read_text().count("built") == 2


def test_a_failed_compile_shows_the_cause_and_caches_nothing(home):
    stand_in(home / ".cmdstan/cmdstan-2.39.0")
    (home / "model.stan").write_text("broken")

    with pytest.raises(ToolchainError, match="Syntax error: broken"):
        Program("model", home).executable()
    assert {path.suffix for path in (home / "cache/programs").iterdir()} <= {".lock"}


def test_a_home_with_a_space_gets_a_private_cache_elsewhere(home, monkeypatch):
    monkeypatch.delenv("AESTAN_CACHE")
    monkeypatch.setenv("HOME", str(home / "my home"))
    monkeypatch.setattr(cache, "_SPARE_ROOT", home)

    folder = cache.cache_folder()

    assert folder.parent == home
    folder.chmod(0o777)
    with pytest.raises(ToolchainError, match="not private"):
        cache.cache_folder()


def test_doctor_says_what_to_do(home, cli):
    assert "aestan doctor --install" in cli("doctor").out


def test_a_wheels_program_needs_no_cmdstan_until_it_is_edited(home, monkeypatch):
    monkeypatch.setattr("aestan.engine.program.COMPILED_FOLDER", home)
    (home / "cmdstan_version").write_text("2.38.0")
    (home / "model.stan").write_text("// as shipped")
    shipped = home / Program("model", home).wheel_name
    shipped.touch(0o755)
    monkeypatch.setenv("CMDSTAN", str(home / "absent"))

    assert Program("model", home).executable() == shipped
    assert provenance(1, Program("model", home))["cmdstan_version"] == "2.38.0"

    (home / "model.stan").write_text("// edited")
    monkeypatch.setenv("CMDSTAN", str(stand_in(home / "cmdstan")))
    assert Program("model", home).executable().is_relative_to(home / "cache")
    assert provenance(1, Program("model", home))["cmdstan_version"] == "2.39.0"
