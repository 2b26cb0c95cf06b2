"""Independent jobs, in series or on any executor, where one failure does not lose the rest."""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from aestan.errors import InputError, StanError, ToolchainError
from aestan.progress import progress


class Batch[Key: Hashable, Result](NamedTuple):
    """What each job returned, or why it failed. Both are in the order of the jobs."""

    results: dict[Key, Result]
    failures: dict[Key, str]


def run_batch[Result, Key: Hashable](
    function: Callable[..., Result],
    jobs: Mapping[Key, tuple[Any, ...]],
    executor: Executor | None = None,
    description: str = "Fitting",
) -> Batch[Key, Result]:
    """Call ``function(*arguments)`` for each job, under a progress bar.

    Parameters
    ----------
    function : callable
        For a process pool it must be defined at the top of a module. Pass it any seed as an argument.
    jobs : mapping
        A tuple of arguments for each key.
    executor : concurrent.futures.Executor, optional
        Where to run the jobs; by default here, one after another. It is left open. For Dask, give
        ``client.get_executor()``.
    description : str
        Label of the progress bar.

    Raises
    ------
    ToolchainError
        If a job meets one before any job has succeeded: the others would only repeat it.
    """
    results: dict[Key, Result] = {}
    failures: dict[Key, str] = {}
    with (
        progress(description, len(jobs)) as advance,
        closing(_outcomes(function, jobs, executor)) as outcomes,
    ):
        for key, outcome in outcomes:
            try:
                results[key] = outcome()
            except Exception as error:
                if isinstance(error, ToolchainError) and not results:
                    raise
                plain = isinstance(error, InputError | StanError | ToolchainError)
                failures[key] = str(error) if plain else f"{type(error).__name__}: {error}"
            advance(1)
    return Batch(
        {key: results[key] for key in jobs if key in results},
        {key: failures[key] for key in jobs if key in failures},
    )


def run_all[Result](
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    executor: Executor | None,
    description: str,
) -> list[Result]:
    """Run jobs that are parts of one answer, so that the first failure ends them all."""
    results = {}
    with (
        progress(description, len(jobs)) as advance,
        closing(_outcomes(function, dict(enumerate(jobs)), executor)) as outcomes,
    ):
        for number, outcome in outcomes:
            results[number] = outcome()
            advance(1)
    return [results[number] for number in range(len(jobs))]


def _outcomes[Result, Key: Hashable](
    function: Callable[..., Result], jobs: Mapping[Key, tuple[Any, ...]], executor: Executor | None
) -> Generator[tuple[Key, Callable[[], Result]]]:
    """Yield each key with a call that returns the job's result or raises its error."""
    if executor is None:
        for key, arguments in jobs.items():
            yield key, partial(function, *arguments)
        return
    if not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, got {type(executor).__name__}. "
            "For Dask, give client.get_executor()."
        )
    keys: dict[Future[Result], Key] = {}
    try:
        for key, arguments in jobs.items():
            keys[_submit(executor, function, arguments)] = key
        for future in as_completed(keys):
            yield keys[future], future.result
    finally:
        # After Ctrl-C, the executor must not go on with the jobs that are still queued.
        for future in keys:
            future.cancel()


def _submit[Result](
    executor: Executor, function: Callable[..., Result], arguments: tuple[Any, ...]
) -> Future[Result]:
    try:
        return executor.submit(function, *arguments)
    except BrokenExecutor as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        return failed
