"""Reading several files at once, under one progress bar."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

from aestan.data.inputs import record_read
from aestan.data.readers.archives import Member
from aestan.progress import progress

type Advance = Callable[[float], None]
_MOST_THREADS = 4  # each holds a whole file's columns


def reading_progress(members: Iterable[Member]) -> AbstractContextManager[Advance]:
    """Show a bar that is full when all of some files are read."""
    return progress("Reading", sum(member.size for member in members))


def read_all[T](
    members: Sequence[Member], read: Callable[[Member], T], advance: Advance | None = None
) -> list[T]:
    """Read files side by side, the largest first, and return the results in the order given."""
    for member in members:
        record_read(member.path)
    with nullcontext(advance) if advance else reading_progress(members) as step:

        def read_one(member: Member) -> T:
            result = read(member)
            step(member.size)
            return result

        pool = ThreadPoolExecutor(min(_MOST_THREADS, os.process_cpu_count() or 1))
        try:
            by_size = sorted(members, key=lambda member: -member.size)
            jobs = {member: pool.submit(read_one, member) for member in by_size}
            return [jobs[member].result() for member in members]
        finally:
            pool.shutdown(cancel_futures=True)
