"""Messages and progress bars, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# One bar at a time: the steps inside a batch stay quiet under the batch's own bar.
_bar_showing = threading.Lock()


def printable(text: str) -> str:
    """Return users' text with no control character that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def announce(message: str) -> None:
    """Tell the user something, whether or not a terminal is attached."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, and yield a function that advances it."""
    if not (sys.stderr.isatty() and _bar_showing.acquire(blocking=False)):
        yield lambda amount: None
        return
    try:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
    finally:
        _bar_showing.release()
