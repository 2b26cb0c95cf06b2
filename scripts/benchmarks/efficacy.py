"""Time efficacy fits and sequential designs, and the simulation that the recursion replaces.

Usage: python scripts/benchmarks/efficacy.py
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from timing import time_call, time_command

import aestan
from aestan.efficacy import EfficacyModel, EfficacyPrior, SequentialDesign, simulate_efficacy

STANDARD_ERROR = 0.001


def pfizer(ratio: float = 1) -> SequentialDesign:
    return SequentialDesign(
        [32, 62, 92, 120, 164], [0.995] * 4 + [0.986], ratio=ratio, futility=0.05, futility_looks=[32, 62, 92]
    )


def simulated_power(design: SequentialDesign, ve: float, trials: int, rng: np.random.Generator) -> float:
    """Simulate all trials at once, drawing cases only for those still running."""
    limits, odds = design.limits, design.ratio * (1 - ve)
    vaccine, successes = np.zeros(trials, dtype=np.int64), 0
    for look, new in enumerate(np.diff(limits.looks, prepend=0)):
        vaccine += rng.binomial(new, odds / (1 + odds), len(vaccine))
        won = vaccine <= limits.success_max[look]
        successes += int(won.sum())
        vaccine = vaccine[~won & (vaccine < limits.futility_min[look])]
    return successes / trials


def against_simulation(curve: Sequence[float], ratio: float = 1) -> None:
    """The recursion's time includes finding the boundaries; the simulation is handed them."""
    exact = time_call(lambda: pfizer(ratio).operating_characteristics(curve), repeats=21)
    power, design = exact.result["power"].to_numpy(), pfizer(ratio)
    plans = {
        "250,000 trials a point": np.full(len(curve), 0.25 / STANDARD_ERROR**2),
        "the fewest trials, knowing the answer": np.maximum(power * (1 - power) / STANDARD_ERROR**2, 1000),
    }
    print(f"Pfizer's design, {ratio}:1, {len(curve)} efficacies: recursion {1000 * exact.cpu:.1f} ms")
    for name, trials in plans.items():

        def simulate(trials: Any = trials) -> list[float]:
            rng = np.random.default_rng(1)
            return [simulated_power(design, ve, int(n), rng) for ve, n in zip(curve, trials, strict=True)]

        run = time_call(simulate)
        gap = np.abs(run.result - power).max()
        print(f"  {name}: {run.cpu:.2f} s, {run.cpu / exact.cpu:.0f}x, largest difference {gap:.4f}")


def show(name: str, function: Callable[[], Any], repeats: int = 3) -> None:
    run = time_call(function, repeats)
    print(f"{name}: {run.cpu:.3f} CPU-s, {run.wall:.3f} s", flush=True)


def designs() -> None:
    curve = np.linspace(0, 1, 101).tolist()
    against_simulation(curve)
    against_simulation(curve, ratio=2)
    against_simulation([0.3, 0.5, 0.6, 0.7, 0.8])
    for cases, ratio in ((5000, 1), (5000, 2), (50_000, 2)):
        looks = range(cases // 20, cases + 1, cases // 20)
        show(
            f"20 looks, {cases} cases, {ratio}:1: threshold, futility and power curve",
            lambda looks=looks, ratio=ratio: SequentialDesign(  # type: ignore[misc]
                looks, ratio=ratio, futility=0.05
            ).operating_characteristics(curve),
            repeats=3 if cases == 5000 else 1,
        )
    show("Cases for 90% power, Pfizer's looks", lambda: SequentialDesign(pfizer().looks).size(0.9, 0.6))
    show("The same at VE 35%: 9,643 cases", lambda: SequentialDesign(pfizer().looks).size(0.9, 0.35), 1)
    show("Interim decision", lambda: pfizer().interim((24, 70)))


def fits(folder: Path) -> None:
    model, robust = EfficacyModel(), EfficacyModel(EfficacyPrior().borrow((8, 162), person_time=(1, 1)))
    fit = model.fit((23, 27), (1552, 776), seed=1)  # Compiles, if need be.
    show("Stan fit, 50 cases", lambda: model.fit((23, 27), (1552, 776), seed=1).summary(), 5)
    show("Stan fit, 130,000 cases", lambda: model.fit((40_000, 90_000), (10**7, 10**7), seed=1).summary())
    show("Stan fit, robust prior", lambda: robust.fit((23, 27), (1552, 776), seed=1).summary())
    show("Conditional fit", lambda: model.fit((8, 162), person_time=(2214, 2222)).summary())
    show("Report", lambda: fit.report(folder / "report.html"))
    show("Save and load", lambda: aestan.load(fit.save(folder / "fit.nc")))
    for rows, pooling in ((8, "separate"), (80, "separate"), (8, "partial"), (80, "partial")):
        table = simulate_efficacy({f"group {k}": 0.5 + 0.3 * k / rows for k in range(rows)}, seed=1)
        show(
            f"{rows} subgroups, {pooling}",
            lambda t=table, p=pooling: model.fit_subgroups(t, pooling=p, seed=1).summary(),  # type: ignore[misc]
            repeats=1,
        )


def commands(folder: Path) -> None:
    program = Path(sys.executable).with_name("aestan")
    for line in ("efficacy --cases 23 27 --subjects 1552 776 --seed 1", "design --look 60 --look 164"):
        for out in ([], ["--out", folder / "out"]):
            run = time_command([program, *line.split(), *out])
            print(f"aestan {line}{' --out' if out else ''}: {run.cpu:.2f} CPU-s, {run.wall:.2f} s")


if __name__ == "__main__":
    designs()
    with tempfile.TemporaryDirectory() as scratch:
        fits(Path(scratch))
        commands(Path(scratch))
