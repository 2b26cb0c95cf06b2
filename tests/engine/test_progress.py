"""A long step is never silent."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import aestan.progress
from aestan.progress import progress


def test_without_a_terminal_only_a_long_step_is_named(monkeypatch, capsys):
    with progress("Short"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(aestan.progress, "PATIENCE_SECONDS", 0)

    with progress("Long"), progress("Inside it"):
        for timer in [each for each in threading.enumerate() if isinstance(each, threading.Timer)]:
            timer.join(60)

    assert capsys.readouterr().err == "Long...\n"


def test_on_a_terminal_sampling_draws_a_bar():
    pty = pytest.importorskip("pty")
    script = f"""if True:
        import pathlib
        from aestan.engine import Program, Sampler, sample
        probe = Program("normal_probe", pathlib.Path({str(Path(__file__).parents[1] / "stan")!r}))
        sample(probe, dict(location=[[0] * 3] * 2, scale=1), Sampler(), 1)
    """
    screen, terminal = pty.openpty()
    shown = b""

    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        with suppress(OSError):  # Linux's way of ending a terminal's output
            while part := os.read(screen, 4096):
                shown += part

    os.close(screen)
    assert "Sampling" in shown.decode() and "━" in shown.decode()
