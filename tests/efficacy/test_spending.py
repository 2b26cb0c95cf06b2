"""Lan and DeMets's spending functions, as posterior thresholds."""

import pytest
from efficacy.trials import DESIGNS, from_r
from scipy import stats

from aestan import EfficacyPrior, InputError, SequentialDesign

FUNCTIONS = ["obrien-fleming", "pocock"]


@pytest.mark.parametrize("spending", FUNCTIONS)
@pytest.mark.parametrize("number", range(len(DESIGNS)))
def test_boundaries_are_gsdesigns(spending, number):
    looks, ratio, null_ve = DESIGNS[number]
    expected = from_r("gsDesign")[f"{spending}-{number}"]

    table = SequentialDesign(looks, ratio=ratio, null_ve=null_ve, spending=spending).boundaries()

    assert table.success_max.tolist() == expected["success_max"]
    assert table.alpha_spent.tolist() == pytest.approx(expected["alpha_spent"], abs=1e-10)


@pytest.mark.parametrize("spending", FUNCTIONS)
def test_a_look_is_solved_again_at_the_count_reached(spending):
    plan, expected = SequentialDesign([35, 80, 164], spending=spending), from_r("gsDesign")[f"{spending}-5"]
    most = expected["success_max"][1]

    fit = plan.fit(interim=plan.interim((most, 94 - most)))

    assert (fit.interim.decision, plan.interim((most + 1, 93 - most)).decision) == ("success", "continue")
    assert fit.summary().cases.tolist() == [35, 94, 164] and fit.model == plan
    assert fit.summary().success_max.tolist() == expected["success_max"]
    assert fit.interim.threshold == fit.summary().threshold[1]


def test_a_borrowed_prior_moves_the_thresholds_and_not_the_error():
    prior = EfficacyPrior().borrow((8, 162), person_time=(1, 1))
    vague, borrowed = (
        SequentialDesign([60, 120], prior=p, spending="pocock") for p in (EfficacyPrior(), prior)
    )

    interim = borrowed.interim((8, 52))

    support = [
        w * stats.betabinom.pmf(8, 60, a, b) for a, b, w in zip(prior.a, prior.b, prior.weights, strict=True)
    ]
    assert borrowed.boundaries().success_max.tolist() == vague.boundaries().success_max.tolist()
    assert f"posterior weight is {support[0] / sum(support):.3f}" in str(interim)


def test_a_look_too_early_to_afford_a_stop_is_blank():
    table = SequentialDesign([5, 100], spending="obrien-fleming").boundaries()

    assert table.success_max.isna().tolist() == [True, False]
    assert table.success_max[1] == stats.binom.ppf(0.025, 100, 0.7 / 1.7) - 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"spending": "obf"}, "one of"), ({"spending": "pocock", "thresholds": 0.99}, "one or the other")],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        SequentialDesign([50, 100], **options)
