"""``aestan demo``."""

from pathlib import Path
from typing import Annotated

import typer

from aestan.cli.options import Seed
from aestan.cli.results import write_results
from aestan.cli.signals import print_signals

_EVENTS, _RAISED = 1_089, 18


def demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="Folder for the results.")] = Path("aestan-demo"),
    seed: Seed = 1,
) -> None:
    """Find signals in 737,301 simulated reports, and write the report."""
    import numpy as np

    from aestan.signals import SignalModel, simulate_reports

    # Every event is over-reported by about a half, and the last few are truly raised, 3 to 30 times.
    log_ror = np.random.default_rng(seed).normal(np.log(1.5), 0.1, _EVENTS)
    log_ror[-_RAISED:] += np.log(np.geomspace(3, 30, _RAISED))
    reports = simulate_reports(log_ror=log_ror, n_raised=_RAISED, seed=seed)
    fit = SignalModel().fit(reports.cohort("SIMULATED-TARGET"), seed)
    print_signals(fit)
    write_results(fit, out, "demo", facts={"simulated": True})
