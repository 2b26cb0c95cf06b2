"""The choices that a screen and a monitor have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import NoneType

from aestan.core import Model
from aestan.data.cohort.strata import band_edges
from aestan.engine import Sampler
from aestan.errors import InputError, require_type
from aestan.signals.calls.rules import SignalRule
from aestan.signals.mixture.posterior import default_sampler
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.validate import several


@dataclass(frozen=True, kw_only=True)
class DatabaseModel(Model):
    """Every product against the rest, for every event.

    Attributes
    ----------
    adjust : list of str, optional
        Columns to stratify by: by default age, sex, year and ``foreign``. ``"none"`` gives the crude analysis.
    age_bands : sequence of float, optional
        The first age of each band after the youngest.
    companions : bool, optional
        Whether to adjust for the other products in each report. By default yes, unless the analysis is crude.
    rule : SignalRule
    prior : MixturePrior or IndependentPrior
    sampler : Sampler, optional
    """

    adjust: str | Iterable[str] | None = None
    age_bands: Sequence[float] | str | None = None
    companions: bool | None = None
    rule: SignalRule = field(default_factory=SignalRule)
    prior: MixturePrior | IndependentPrior = field(default_factory=MixturePrior)
    sampler: Sampler | None = None

    def __post_init__(self) -> None:
        require_type("companions", self.companions, bool, NoneType)
        require_type("rule", self.rule, SignalRule)
        require_type("prior", self.prior, MixturePrior, IndependentPrior)
        require_type("sampler", self.sampler, Sampler, NoneType)
        if self.rule.needs_controls:
            raise InputError("Negative controls belong to one product: use SignalModel, or aestan signals.")
        if self.adjust is not None:
            object.__setattr__(self, "adjust", several(self.adjust))
        if self.age_bands is not None:
            object.__setattr__(self, "age_bands", tuple(band_edges(self.age_bands)))

    def __str__(self) -> str:
        return f"{type(self).__name__}\n  prior on log RORs: {self.prior}\n  {self.rule}"

    def default_sampler(self) -> Sampler:
        return default_sampler(self.prior)
