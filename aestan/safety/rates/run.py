"""One solution of the rate model, by Stan or in closed form, and what follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.trial.trial import pairs_of
from aestan.engine import (
    Diagnostics,
    Draws,
    Program,
    Sampler,
    Watched,
    diagnose,
    generate,
    make_idata,
    provenance,
    sample_until_converged,
)
from aestan.engine.loo import Loo, loo
from aestan.safety.posterior import RATES, GammaRates
from aestan.safety.rates import predictive, stan_data
from aestan.safety.rates.cells import PatientCells
from aestan.safety.rates.families import FAMILIES, RateFamily
from aestan.safety.rates.interpolation import at_nodes
from aestan.safety.rates.patients import Patients

if TYPE_CHECKING:
    import xarray as xr

PROGRAM = Program("trial_rates")

_PARAMETERS = (
    "log_rate",
    "log_dispersion",
    "log_type_ratio",
    "unevenness",
    "hyper",
    "coefficient",
    "log_baseline",
)
_NEW_PATIENTS = 200  # an arm, for each draw
_EXACT_DRAWS = (4, 1000)  # chains and draws, for the plots and checks of a closed form
_REPLICATED_PATIENTS = 20_000_000  # over all draws, unless that leaves too few draws
_REPLICATES = (400, 1000)  # fewest and most
_FIRST_NODES = 10
_CHECKED_DRAWS = 50
_INTERPOLATION_ERROR = 0.01  # the range of the log-likelihood's error over those draws


def solve(patients: Patients, choices: dict[str, Any], seed: int) -> RateRun:
    """Draw from the conjugate Poisson model's gamma posterior."""
    observed = patients.observed
    shape = choices["prior_shape"] + observed["events"].to_numpy(float)
    exact = GammaRates(shape, choices["prior_rate"] + observed["exposure"].to_numpy(float) / patients.scale)
    rate = np.random.default_rng(seed).gamma(shape, 1 / exact.rate, (*_EXACT_DRAWS, len(shape)))
    draws, diagnostics = Draws({"rate": rate}, {}), Diagnostics("the exact gamma posterior")
    return RateRun(choices, patients, PatientCells.collapse(patients), draws, diagnostics, seed, exact)


def sample(patients: Patients, choices: dict[str, Any], sampler: Sampler, seed: int) -> RateRun:
    """Run NUTS. A series is summed at more and more exposures, until that is as good as at all of them."""
    cells, nodes = PatientCells.collapse(patients), _FIRST_NODES
    data = stan_data.by_cell(patients, cells, choices)
    while True:
        fitted = at_nodes(cells, nodes) if _family(data).series else cells
        draws, diagnostics = sample_until_converged(
            PROGRAM, data | fitted.stan_data(), sampler, seed, _judge, inits=0.5
        )
        run = RateRun(data, patients, cells, draws, diagnostics, seed)
        if fitted is cells or run.error_of(fitted) < _INTERPOLATION_ERROR:
            return run
        nodes *= 3


def _family(data: dict[str, Any]) -> RateFamily:
    return next(family for family in FAMILIES.values() if family.number == data["family"])


def _judge(draws: Draws) -> tuple[Draws, Diagnostics]:
    parameters = np.concatenate([draws[name] for name in _PARAMETERS if name in draws.variables], axis=2)
    return draws, diagnose(draws, Watched("the rates and their dispersion", parameters))


@dataclass(frozen=True)
class RateRun:
    """Draws, with rates per average patient as in Stan."""

    data: dict[str, Any]
    patients: Patients
    cells: PatientCells
    draws: Draws
    diagnostics: Diagnostics
    seed: int
    exact: GammaRates | None = None

    def observed(self) -> pd.DataFrame:
        """Return the counts by arm, with the posterior's parameters where it is a gamma."""
        patients = self.patients
        if self.exact:
            return patients.observed.assign(
                gamma_shape=self.exact.shape, gamma_rate=self.exact.rate * patients.scale
            )
        modelled = patients.sum_by_arm(patients.events).sum(axis=1)
        return patients.observed.assign(events_modelled=modelled, likelihood_power=self.data["power"])

    def idata(self, early: RateRun | None = None) -> xr.DataTree:
        """Return the draws, labelled and in the data's own unit, with the rates of an ``early`` run."""
        patients, runs = self.patients, [run.draws for run in (self, early) if run]
        # Either may have had to run longer than the other.
        length = min(draws["rate"].shape[1] for draws in runs)
        runs = [draws.thinned(draws["rate"].shape[1] // length) for draws in runs]
        found = runs[0].variables
        posterior = {name: draws["rate"] / patients.scale for name, draws in zip(RATES, runs, strict=False)}
        dims = {name: ["arm"] for name in posterior}
        dims |= {"course_type_ratio": ["course_type"], "covariate_ratio": ["covariate"]}
        if "log_dispersion" in found:
            by_arm = self.data["dispersion_by_arm"]
            posterior["dispersion"] = np.exp(
                found["log_dispersion"] if by_arm else found["log_dispersion"][..., 0]
            )
            dims["dispersion"] = ["arm"] if by_arm else []
        if patients.types:
            posterior["course_type_ratio"] = _type_ratio(found)
        if "coefficient" in found:
            posterior["covariate_ratio"] = np.exp(found["coefficient"])
        if "hyper" in found:
            posterior |= {"prior_shape": found["hyper"][..., 0], "prior_rate": found["hyper"][..., 1]}
        groups = {"posterior": posterior} | ({} if self.exact else {"sample_stats": runs[0].stats})
        coords = {"arm": patients.arms, "course_type": patients.types, "covariate": list(patients.covariates)}
        return make_idata(groups, dims, coords, provenance(self.seed, *([] if self.exact else [PROGRAM])))

    def loo(self) -> Loo:
        """Cross-validate, leaving out one patient at a time."""
        return loo(self._generate(self._thinned, pointwise=1)["log_lik"][None], self.cells.patients)

    def error_of(self, stand_ins: PatientCells) -> float:
        """Return how far the log-likelihood of other cells strays from the true one, over the posterior."""
        draws = self._some_draws(_CHECKED_DRAWS)
        true, interpolated = (
            self._generate(draws, pointwise=1, **cells.stan_data())["log_lik"] @ cells.patients
            for cells in (self.cells, stand_ins)
        )
        return float(np.ptp(true - interpolated))

    def p_values(self) -> pd.DataFrame:
        """Compare each arm with replicates of it."""
        rng, cells = np.random.default_rng([self.seed, 1]), self.cells
        arm_of_patient = cells.arm[cells.cell_of_patient]

        def replicate(block: slice, means: Floats) -> Floats:
            if self._from_stan is not None:
                return self._from_stan["y_rep"][block]
            sigma = None if self._sigma is None else self._sigma[block][:, arm_of_patient]
            return predictive.draw_counts(rng, means, sigma)

        return predictive.bayesian_p_values(cells, self.patients.arms, self._cell_means(), replicate)

    def new_patients(self, control: str) -> pd.DataFrame:
        """Return, for each pair of arms, the distribution of the difference between two new patients."""
        arms = self.patients.arms
        tables = [pd.DataFrame({"arm": "", "versus": "", "difference": 0, "probability": 0.0}, index=[])]
        if self.patients.observed["subjects"].isna().any():
            return tables[0]
        for arm, versus in pairs_of(arms, control):
            pair = [arm, versus]
            values, probability = (
                predictive.exact_difference(self.exact.shape[pair], self.exact.rate[pair])
                if self.exact
                else predictive.sampled_difference(self._new[:, arm], self._new[:, versus])
            )
            columns = {"difference": values.astype("int64"), "probability": probability}
            tables.append(pd.DataFrame({"arm": arms[arm], "versus": arms[versus], **columns}))
        return pd.concat(tables, ignore_index=True)

    def _cell_means(self) -> Floats:
        """Return the (draw, cell) events expected of one patient, as in trial_rates_means.stan."""
        draws, cells, pieces = self._thinned, self.cells, self.patients.pieces
        size, exposure = np.bincount(cells.cell_of_patient), cells.exposure.sum(axis=1)
        if pieces:
            weighted = np.exp(draws["log_baseline"]) @ pieces.time_in(exposure).T
        else:
            weighted = _type_ratio(draws) @ cells.exposure.T
        weighted *= size @ exposure / (weighted @ size)[:, None]
        if "coefficient" in draws:
            factor = np.exp(draws["coefficient"] @ cells.covariates.T)
            weighted *= factor / np.average(factor, axis=1, weights=size * exposure)[:, None]
        return draws["rate"][:, cells.arm] * weighted

    @cached_property
    def _thinned(self) -> dict[str, Floats]:
        """Enough draws for a p-value."""
        return self._some_draws(int(np.clip(_REPLICATED_PATIENTS // self.cells.patients.sum(), *_REPLICATES)))

    def _some_draws(self, wanted: int) -> dict[str, Floats]:
        """Return at least ``wanted`` evenly spaced draws, if there are as many, as (draw, ...)."""
        flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in self.draws.variables.items()}
        return {name: values[:: max(1, len(values) // wanted)] for name, values in flat.items()}

    @cached_property
    def _sigma(self) -> Floats | None:
        if _family(self.data) is not FAMILIES["negative_binomial"]:
            return None
        return np.broadcast_to(np.exp(self._thinned["log_dispersion"]), self._thinned["rate"].shape)

    @cached_property
    def _from_stan(self) -> dict[str, Floats] | None:
        """Predictions of the families that NumPy cannot draw from."""
        return (
            self._generate(self._thinned, new_patients=_NEW_PATIENTS) if _family(self.data).series else None
        )

    @cached_property
    def _new(self) -> Floats:
        if self._from_stan is not None:
            return self._from_stan["y_new"]
        mean = np.repeat(self._thinned["rate"][..., None], _NEW_PATIENTS, axis=2)
        sigma = None if self._sigma is None else self._sigma[..., None]
        return predictive.draw_counts(np.random.default_rng([self.seed, 2]), mean, sigma)

    def _generate(self, draws: dict[str, Floats], **changes: Any) -> dict[str, Floats]:
        parameters = {name: draws[name] for name in _PARAMETERS if name in draws}
        return generate(PROGRAM, self.data | changes, parameters, self.seed)


def _type_ratio(found: dict[str, Floats]) -> Floats:
    """Return each course type's rate over that of the first."""
    logs = found.get("log_type_ratio", found["rate"][..., :0])
    return np.exp(np.insert(logs, 0, 0, axis=-1))
