"""``aestan demo``."""

from pathlib import Path
from typing import Annotated

import typer

from aestan.cli.options import Seed
from aestan.cli.results import write_results
from aestan.cli.signals import print_signals


def demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="Folder for the results.")] = Path("aestan-demo"),
    seed: Seed = 1,
) -> None:
    """Find signals in 737,301 simulated reports, and write the report."""
    from aestan.signals import SignalModel, simulate_reports

    model = SignalModel()
    cohort = simulate_reports(spread=0.1, seed=seed).cohort("SIMULATED-TARGET")
    fit = model.fit(cohort, seed)
    print_signals(fit)
    write_results(fit, out, "demo", facts={"simulated": True})
