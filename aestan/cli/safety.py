"""``aestan safety``."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.cli.options import Draws, Encoding, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from aestan.safety import Gamma, RateFit, RateModel, SafetyFit, TermFit, TermModel

_TERMS_SHOWN = 10


@dataclass(frozen=True)
class AdamOptions:
    """The options that only ADSL and ADAE take."""

    arm: Annotated[str | None, option("ADSL's column of arms. By default TRT01A.", "COLUMN")] = None
    all_events: Annotated[
        bool, option("Also count events that are not treatment-emergent.", None, "--all-events")
    ] = False
    encoding: Encoding = None
    period: Annotated[
        str | None, option("The period of a crossover or an extension, or 'all'. By default the first.", "N")
    ] = None
    value_map: Annotated[
        Path | None,
        option("A table of column, value and term: standard terms for the sponsor's own.", "FILE"),
    ] = None
    group: Annotated[
        list[str] | None,
        option(
            "Events of special interest: a column of ADAE, or a file of terms. Repeatable.", "COLUMN_OR_FILE"
        ),
    ] = None


@dataclass(frozen=True)
class ScopeOptions:
    """The choices of `SafetyModel` itself."""

    by: Annotated[list[str] | None, option("ADSL's column of subgroups. Repeatable.", "COLUMN")] = None
    only: Annotated[
        list[str] | None,
        option("Count only serious, severe or related events, or one group's. Repeatable.", "GROUP"),
    ] = None
    day: Annotated[
        float | None, option("Compare cumulative incidence on this day. By default the usual last one.", "N")
    ] = None
    pool_active: Annotated[
        bool, option("In tables.rtf, add the active arms as one.", None, "--pool-active")
    ] = False
    min_percent: Annotated[
        float | None, option("In tables.rtf, list only terms that this percentage of some arm had.", "P")
    ] = None


@dataclass(frozen=True)
class ExposureOptions:
    """Where the exposure is, in ADSL or in a table of counts."""

    exposure: Annotated[str | None, option("Column of exposure, or 'none'. By default TRTDUR.", "COLUMN")] = (
        None
    )
    unit: Annotated[str | None, option("Of exposure: days, weeks, months, years or courses.")] = None

    def arguments(self) -> dict[str, Any]:
        return _given(self) | ({"exposure": None} if (self.exposure or "").lower() == "none" else {})


@dataclass(frozen=True)
class RateOptions:
    """The choices of `RateModel`."""

    family: Annotated[
        str | None, option("negative_binomial (the default), poisson, com_poisson or double_poisson.")
    ] = None
    per: Annotated[str | None, option("Rates per patient, course or time. By default time, if recorded.")] = (
        None
    )
    prior: Annotated[
        list[str] | None, option("A gamma prior on one arm's rate. Repeatable.", "ARM=EVENTS,EXPOSURE")
    ] = None
    hierarchical: Annotated[
        bool, option("Draw the arms' rates from one learnt gamma.", None, "--hierarchical")
    ] = False
    course_type: Annotated[bool, option("Adjust for the type of course.", None, "--course-type")] = False
    dispersion_by_arm: Annotated[
        bool, option("Give each arm its own dispersion.", None, "--dispersion-by-arm")
    ] = False
    plain: Annotated[
        bool, option("Do not match the negative binomial's intervals to the data's spread.", None, "--plain")
    ] = False
    baseline: Annotated[
        str | None,
        option("'constant' takes rates not to change with time. By default they may.", "auto|constant"),
    ] = None
    adjust: Annotated[list[str] | None, option("ADSL's columns of baseline covariates.", "COLUMNS")] = None
    compare: Annotated[bool, option("Rank the four families by cross-validation.", None, "--compare")] = False

    def model(self) -> RateModel:
        from aestan.safety import RateModel

        same = {
            name: value for name, value in _given(self).items() if name not in ("prior", "plain", "compare")
        }
        return RateModel(**same, robust=not self.plain, arm_priors=dict(map(_arm_prior, self.prior or [])))


@dataclass(frozen=True)
class TermOptions:
    """The choices of `TermModel`."""

    term_exposure: Annotated[
        bool | None,
        option(
            "Allow for time at risk in comparing terms, or compare subjects. By default the first, given onsets.",
            None,
            "--term-exposure/--term-subjects",
        ),
    ] = None
    margin: Annotated[
        float | None, option("The ratio above which a term's excess matters. By default 2.")
    ] = None

    def model(self) -> TermModel:
        from aestan.safety import TermModel

        return TermModel(self.term_exposure, TermModel.margin if self.margin is None else self.margin)


@with_options
def safety(
    adsl: Annotated[
        Path, typer.Argument(help="ADSL. Or, alone, a table of counts by patient, course, arm or term.")
    ],
    of_adam: AdamOptions,
    of_exposure: ExposureOptions,
    of_rates: RateOptions,
    of_terms: TermOptions,
    of_scope: ScopeOptions,
    adae: Annotated[Path | None, typer.Argument(help="ADAE.")] = None,
    control: Annotated[
        str | None, option("By default the arm called placebo or control, else the first.", "ARM")
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Compare adverse events between the arms of a trial."""
    from aestan.data.trial.adam import read_adam
    from aestan.data.trial.files import is_sas
    from aestan.data.trial.terms import holds_terms
    from aestan.safety import SafetyModel, read_counts

    whole = SafetyModel(of_rates.model(), of_terms.model(), **_given(of_scope)).with_draws(draws)
    rates, terms, reader = whole.rates, whole.terms, _given(of_adam) | of_exposure.arguments()

    fit: SafetyFit | RateFit | TermFit
    if adae is not None:
        trial = read_adam(adsl, adae, columns=whole.columns, **reader)
        fit = whole.fit(trial, control=control, compare=of_rates.compare, seed=seed)
        _show_rates(fit.rates)
        _show_groups(fit.groups, fit.subgroups)
        if fit.terms:
            _show_terms(fit.terms)
    elif is_sas(adsl):
        raise InputError(f"{adsl} is a SAS data set. Give ADSL and then ADAE.")
    elif holds_terms(adsl):
        _refuse(reader | _given(of_rates) | _given(of_scope), "a table of terms")
        fit = terms.fit(adsl, control=control, seed=seed)
        _show_terms(fit)
    else:
        _refuse(_given(of_adam) | _given(of_terms) | _given(of_scope), "a table of counts")
        fit = rates.fit(read_counts(adsl, **reader), control=control, compare=of_rates.compare, seed=seed)
        _show_rates(fit)
    write_results(fit, out, "safety", facts={"reader": reader})


def _given(options: Any) -> dict[str, Any]:
    return {
        name: value for name, value in asdict(options).items() if value is not None and value is not False
    }


def _refuse(options: dict[str, Any], data: str) -> None:
    for name in options:
        raise InputError(f"--{name.replace('_', '-')} does not apply to {data}.")


def _arm_prior(text: str) -> tuple[str, Gamma]:
    from aestan.safety import Gamma

    arm, _, numbers = text.rpartition("=")
    try:
        shape, rate = map(float, numbers.split(","))
    except ValueError:
        raise InputError(
            f"--prior takes ARM=EVENTS,EXPOSURE, such as 'High dose=80,10'; got {text!r}."
        ) from None
    return arm, Gamma(shape, rate)


def _show_rates(fit: RateFit) -> None:
    print(f"All events per {fit.unit} ({fit.model.family}), against {fit.control!r}:\n")
    counts = ["arm", "subjects", "with_event", "events", "crude_rate", "crude_ratio"]
    print_table(
        fit.summary()[[*counts, "rate", "rate_ratio", "lower", "upper", "prob_higher"]], ["prob_higher"]
    )
    if "families" in fit.parts:
        print()
        print_table(fit.parts["families"])
    print()


def _show_groups(groups: pd.DataFrame | None, subgroups: pd.DataFrame | None) -> None:
    shown = ["by", "subgroup", "group", "arm", "subjects", "with_event", "hazard_ratio", "risk_ratio"]
    if groups is not None:
        print("Groups of events:\n")
        print_table(groups.filter([*shown, "lower", "upper", "risk_difference"]))
        print()
    if subgroups is not None:
        print(f"Subgroups, for {subgroups['group'][0]!r}:\n")
        first = subgroups[subgroups["group"] == subgroups["group"][0]].drop(columns="group")
        print_table(first.filter([*shown, "pooled_ratio", "pooled_lower", "pooled_upper"]))
        print()


def _show_terms(fit: TermFit) -> None:
    print(f"Terms likeliest to be in excess of {fit.control!r} ({fit.compared}):\n")
    probabilities = ["prob_excess", "fisher_fdr"]
    shown = ["term", "arm", "with_event", "control_with_event", fit.measure, "lower", "upper", *probabilities]
    print_table(fit.ranked().head(_TERMS_SHOWN)[shown], probabilities)
    print()
