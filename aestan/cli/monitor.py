"""``aestan monitor``."""

from pathlib import Path
from typing import Annotated

from aestan.cli import sources
from aestan.cli.options import Draws, Kinds, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.cli.signal_options import Adjusting, Judging, Workers, worker_pool
from aestan.progress import printable

_ROWS = 25
_SHOWN = [
    "product",
    "event",
    "queue",
    "n",
    "n_new",
    "n_serious",
    "n_died",
    "adjusted_ror",
    "prob_signal",
    "first_signal",
]


@with_options
def monitor(
    adjusting: Adjusting,
    judging: Judging,
    filtering: sources.Filtering,
    reading: sources.Reading,
    files: sources.Files,
    every: Annotated[str, option("How often to look.", "month|quarter")] = "month",
    start: Annotated[
        str | None,
        option("The first look; earlier reports still count. By default 12 looks back.", "YYYY-MM-DD"),
    ] = None,
    end: Annotated[str | None, option("The last look. By default the latest report's.", "YYYY-MM-DD")] = None,
    statuses: Annotated[
        Path | None, option("A table of product, event and status. It is only read.", "FILE")
    ] = None,
    priority: Annotated[
        Path | None, option("A table of events to show from their first case.", "FILE")
    ] = None,
    kinds: Kinds = None,
    workers: Workers = 1,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Replay the database, and list the signals that are new, stronger or gone."""
    from aestan.signals import MonitorModel

    model = MonitorModel(every=every.lower(), start=start, end=end, **adjusting.arguments)
    model = judging.applied_to(model).with_draws(draws)
    reports = reading.load(files, show_notes=False).filter(**filtering.arguments)
    with worker_pool(workers) as executor:
        fit = model.fit(
            reports, seed=seed, statuses=statuses, priority=priority, kinds=kinds, executor=executor
        )
    queue, last = fit.queue(), fit.looks.iloc[-1]
    print_table(fit.attrition)
    print(f"\nAt {last['date']}: {last['reports']:,} reports.", printable(fit.facts()["scope"]))
    print(f"Signals: {last['signals']:,}. Rule: {fit.settings['rule']}.")
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in fit.facts()["queue"].items())
    print(f"In the queue since {fit.settings['previous_look']}: {reasons or 'nothing'}.\n")
    if len(queue):
        print_table(queue.head(_ROWS).filter(_SHOWN), ["prob_signal"])
        print(f"And {len(queue) - _ROWS:,} more.\n" if len(queue) > _ROWS else "")
    write_results(fit, out, "monitor", facts={"reading": reading.given})
