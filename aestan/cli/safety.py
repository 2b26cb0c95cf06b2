"""``aestan safety``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.cli.options import Draws, Out, Seed
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.safety import Gamma, RateFit, TermFit

_TERMS_SHOWN = 10


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def safety(
    adsl: Annotated[
        Path, typer.Argument(help="ADSL. Or, alone, a table of counts by patient, course, arm or term.")
    ],
    adae: Annotated[Path | None, typer.Argument(help="ADAE.")] = None,
    control: Annotated[
        str | None, _option("By default the arm called placebo or control, else the first.", "ARM")
    ] = None,
    arm: Annotated[str | None, _option("ADSL's column of arms. By default TRT01A.", "COLUMN")] = None,
    exposure: Annotated[
        str | None, _option("Column of exposure, or 'none'. By default TRTDUR.", "COLUMN")
    ] = None,
    unit: Annotated[str | None, _option("Of exposure: days, weeks, months, years or courses.")] = None,
    all_events: Annotated[
        bool, typer.Option("--all-events", help="Also count events that are not treatment-emergent.")
    ] = False,
    encoding: Annotated[str | None, _option("Of SAS files that are not UTF-8, such as cp1252.")] = None,
    family: Annotated[
        str | None, _option("negative_binomial (the default), poisson, com_poisson or double_poisson.")
    ] = None,
    per: Annotated[
        str | None, _option("Rates per patient, course or time. By default time, if recorded.")
    ] = None,
    prior: Annotated[
        list[str] | None, _option("A gamma prior on one arm's rate. Repeatable.", "ARM=EVENTS,EXPOSURE")
    ] = None,
    hierarchical: Annotated[
        bool, typer.Option("--hierarchical", help="Draw the arms' rates from one learnt gamma.")
    ] = False,
    course_type: Annotated[
        bool, typer.Option("--course-type", help="Adjust for the type of course.")
    ] = False,
    dispersion_by_arm: Annotated[
        bool, typer.Option("--dispersion-by-arm", help="Give each arm its own dispersion.")
    ] = False,
    plain: Annotated[
        bool,
        typer.Option("--plain", help="Do not match the negative binomial's intervals to the data's spread."),
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Rank the four families by cross-validation.")
    ] = False,
    term_exposure: Annotated[
        bool, typer.Option("--term-exposure", help="Compare terms per time at risk, not per subject.")
    ] = False,
    margin: Annotated[
        float | None, _option("The ratio above which a term's excess matters. By default 2.")
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Compare adverse events between the arms of a trial."""
    from aestan.data.adam import read_adam
    from aestan.data.trial_terms import holds_terms
    from aestan.safety import RateModel, SafetyModel, TermModel, read_counts

    of_adam = _given(arm=arm, all_events=all_events, encoding=encoding)
    of_exposure = _given(exposure=exposure, unit=unit)
    of_rates = _given(
        family=family,
        per=per,
        hierarchical=hierarchical,
        course_type=course_type,
        dispersion_by_arm=dispersion_by_arm,
    )
    rates = RateModel(**of_rates, robust=not plain, arm_priors=dict(map(_arm_prior, prior or [])))
    terms = TermModel(term_exposure, **_given(margin=margin))
    if draws is not None:
        rates = replace(rates, sampler=replace(rates.sampler, draws=draws))
        terms = replace(terms, sampler=replace(terms.sampler, draws=draws))
    if exposure is not None and exposure.lower() == "none":
        of_exposure["exposure"] = None
    facts = {"reader": of_adam | of_exposure}

    if adae is not None:
        trial = read_adam(adsl, adae, **of_adam, **of_exposure)
        whole = SafetyModel(rates, terms).fit(trial, control=control, compare=compare, seed=seed)
        _show(whole.rates, whole.terms, whole.rates.notes)
        write_results(whole, out, "safety", [adsl, adae], facts)
    elif adsl.suffix.lower() in (".xpt", ".sas7bdat"):
        raise InputError(f"{adsl} is a SAS data set. Give ADSL and then ADAE.")
    elif holds_terms(adsl):
        _refuse(
            of_adam | of_exposure | of_rates | _given(prior=prior, plain=plain, compare=compare),
            "a table of terms",
        )
        by_term = terms.fit(adsl, control=control, seed=seed)
        _show(None, by_term, by_term.notes)
        write_results(by_term, out, "safety", [adsl], facts)
    else:
        _refuse(of_adam | _given(term_exposure=term_exposure, margin=margin), "a table of counts")
        by_arm = rates.fit(read_counts(adsl, **of_exposure), control=control, compare=compare, seed=seed)
        _show(by_arm, None, by_arm.notes)
        write_results(by_arm, out, "safety", [adsl], facts)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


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


def _show(rates: RateFit | None, terms: TermFit | None, notes: tuple[str, ...]) -> None:
    for note in (*notes, *(rates.cautions if rates else ())):
        announce(note)
    if rates:
        print(f"All events per {rates.unit} ({rates.model.family}), against {rates.control!r}:\n")
        shown = [
            "arm",
            "subjects",
            "with_event",
            "events",
            "rate",
            "rate_ratio",
            "lower",
            "upper",
            "prob_higher",
        ]
        print_table(rates.summary()[shown], ["prob_higher"])
        if "families" in rates.parts:
            print()
            print_table(rates.parts["families"])
        print()
    if terms:
        measure = "first events per time at risk" if terms.model.exposure else "subjects with an event"
        print(f"Terms likeliest to be in excess of {terms.control!r} ({measure}):\n")
        shown = [
            "term",
            "arm",
            "with_event",
            "control_with_event",
            terms.measure,
            "prob_excess",
            "fisher_fdr",
        ]
        print_table(terms.ranked().head(_TERMS_SHOWN)[shown], ["prob_excess", "fisher_fdr"])
        print()
