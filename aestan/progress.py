"""Messages and progress bars, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# One bar at a time: the steps inside a batch stay quiet under the batch's own bar.
_bar_showing = threading.Lock()
# Where no bar can be drawn, as in a log or a notebook, a step that lasts this long is named once.
PATIENCE_SECONDS = 2.0


def printable(text: str) -> str:
    """Return users' text with no control character that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def announce(message: str) -> None:
    """Tell the user something, whether or not a terminal is attached."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show that a step is under way, and yield a function that advances its bar."""
    if not _bar_showing.acquire(blocking=False):
        yield lambda amount: None
        return
    try:
        with _bar(description, total) if sys.stderr.isatty() else _line(description) as advance:
            yield advance
    finally:
        _bar_showing.release()


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def _line(description: str) -> Iterator[Callable[[float], None]]:
    timer = threading.Timer(PATIENCE_SECONDS, announce, [f"{description}..."])
    timer.start()
    try:
        yield lambda amount: None
    finally:
        timer.cancel()
