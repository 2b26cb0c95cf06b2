"""The options that `signals`, `screen` and `monitor` share."""

from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

import typer

from aestan.cli.options import AgeBands, option, parse_number
from aestan.errors import InputError, suggest
from aestan.validate import names

Workers = Annotated[int, typer.Option(min=1, help="Blocks of events to work on at once.")]


def worker_pool(workers: int) -> AbstractContextManager[Executor | None]:
    """Threads suffice: the work is in NumPy and SciPy, which let other threads run."""
    return ThreadPoolExecutor(workers) if workers > 1 else nullcontext()


@dataclass(frozen=True)
class Adjusting:
    """What a comparison allows for."""

    adjust: Annotated[
        list[str] | None, option("Stratify by these, or none. By default age,sex,year,foreign.", "COLUMNS")
    ] = None
    age_bands: AgeBands = None
    companions: Annotated[
        bool | None,
        option(
            "Allow for a report's other products. By default yes, but not with --adjust none.",
            None,
            "--companions/--no-companions",
        ),
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        adjust = names(self.adjust) if self.adjust else None
        return {"adjust": adjust, "age_bands": self.age_bands, "companions": self.companions}


@dataclass(frozen=True)
class Judging:
    """The rule and the prior."""

    probability: Annotated[
        float | None, option("That a signal must pass: 0.8, or 0.9 with controls or --paper.")
    ] = None
    ror: Annotated[float | None, option("The ROR that a signal must exceed: 1.33, or 2 with --paper.")] = None
    times_median: Annotated[
        float | None, option("And this multiple of the product's typical ROR: 1.33, or 2 with --paper.")
    ] = None
    min_cases: Annotated[int | None, option("The reports that a signal needs: 2, or any with --paper.")] = (
        None
    )
    prior: Annotated[
        list[str] | None,
        option("A hyperparameter, as components=8; precision=0.1 for no mixture.", "NAME=VALUE"),
    ] = None

    def applied_to(self, model: Any) -> Any:
        """Return a model with the options that were given."""
        from aestan.signals import IndependentPrior

        values: dict[str, Any] = {}
        for setting in self.prior or ():
            name, _, text = setting.partition("=")
            values[name] = parse_number(f"--prior {name}", text)
        if "nuisance_precision" in values and hasattr(model, "nuisance_precision"):
            model = replace(model, nuisance_precision=values.pop("nuisance_precision"))
        prior = IndependentPrior() if "precision" in values else model.prior
        for name in values.keys() - asdict(prior).keys():
            raise InputError(f"This prior has no hyperparameter {name!r}.{suggest(name, asdict(prior))}")
        numbers = {
            name: value for name, value in asdict(self).items() if name != "prior" and value is not None
        }
        return replace(model, prior=replace(prior, **values), rule=replace(model.rule, **numbers))
