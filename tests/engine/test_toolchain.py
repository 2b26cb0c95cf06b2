"""Finding, installing and compiling, against a stand-in CmdStan that builds in an instant."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from aestan import ToolchainError
from aestan.engine import Program, cache, toolchain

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
    for name in ("CMDSTAN", "CONDA_PREFIX", "XDG_CACHE_HOME"):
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
