from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from efficacy.reference import PFIZER_DESIGN, PFIZER_FUTILITY, conditional_mean, conditional_prob_above
from scipy import stats

import aestan
from aestan import EfficacyModel, InputError, SequentialDesign
from aestan.efficacy import EfficacyPrior
from aestan.efficacy.design.splits import CaseSplits

PFIZER = SequentialDesign(**PFIZER_DESIGN, **PFIZER_FUTILITY)
MIXTURE = [(9, 60, 0.4), (0.700102, 1, 0.6)]


def test_pfizers_boundaries(shared):
    printed = pd.read_csv(shared / "data/efficacy/pfizer_interim_boundaries.csv")

    actual = PFIZER.boundaries()

    np.testing.assert_array_equal(actual.success_max, printed.success_max_vaccine_cases)
    np.testing.assert_array_equal(actual.futility_min.astype(float), printed.futility_min_vaccine_cases)
    np.testing.assert_allclose(100 * actual.success_ve, printed.success_ve_pct, atol=0.051)
    np.testing.assert_allclose(100 * actual.futility_ve, printed.futility_ve_pct, atol=0.051)


def test_pfizers_operating_characteristics(shared):
    printed = pd.read_csv(shared / "data/efficacy/pfizer_operating_characteristics.csv", dtype=str)
    for _, row in printed.iterrows():
        ve = int(row.pop("true_ve_pct")) / 100
        stops = PFIZER.stopping_probabilities(ve).set_axis(["ia1", "ia2", "ia3", "ia4", "final"])
        stops.loc["overall", "success"] = PFIZER.power(ve)
        for name, cell in row.items():
            actual = stops.loc[tuple(name.split("_"))]
            if (ve, name) == (0.7, "overall_success"):  # Printed as >0.999, but its row sums to 0.994.
                assert actual == pytest.approx(0.9945, abs=5e-5)
            elif cell[0] in "<>":
                assert actual < 0.001 if cell[0] == "<" else actual > 0.999
            else:
                assert actual == pytest.approx(float(cell), abs=0.001)


def test_small_designs_are_valid():
    design = SequentialDesign([20, 40], [0.995, 0.975])

    assert design.boundaries().success_max.tolist() == [2, 10]
    assert design.boundaries().futility_min.isna().all()
    assert design.type_one_error == pytest.approx(0.0263, abs=5e-5)
    assert SequentialDesign([40], 0.975).type_one_error == pytest.approx(0.0251, abs=5e-5)
    assert design.interim((0, 10)).posterior_probability == pytest.approx(0.9986, abs=5e-5)


def test_a_look_too_early_to_succeed_is_blank():
    design = SequentialDesign([3, 40], 0.975)

    assert design.boundaries().success_max.isna().tolist() == [True, False]
    assert design.type_one_error == pytest.approx(stats.binom.cdf(10, 40, 0.7 / 1.7))
    assert SequentialDesign([2, 3], 0.975, futility=0.1).operating_characteristics(1).iloc[0].tolist() == [
        1,
        0,
        0,
        1,
        2,
    ]


@pytest.mark.parametrize("ve", [-0.5, 0.1, 0.8, 1.0])
def test_recursion_matches_every_path(ve):
    design = SequentialDesign([4, 8, 13], [0.9, 0.9, 0.8], ratio=2, null_ve=0.1, futility=0.2)
    rule, share = design.boundaries().fillna(99), 2 * (1 - ve) / (1 + 2 * (1 - ve))
    paths = np.array(list(product([0, 1], repeat=13))).cumsum(axis=1)
    running = share ** paths[:, -1] * (1 - share) ** (13 - paths[:, -1])
    stops, cases = [], 0
    for new, look in zip([4, 4, 5], rule.itertuples(), strict=True):
        cases += new * running.sum()
        won, lost = (
            paths[:, look.cases - 1] <= look.success_max,
            paths[:, look.cases - 1] >= look.futility_min,
        )
        stops.append([running[won].sum(), running[lost].sum()])
        running = running * ~(won | lost)

    np.testing.assert_allclose(design.stopping_probabilities(ve)[["success", "futility"]], stops, atol=1e-12)
    assert design.operating_characteristics(ve).expected_cases[0] == pytest.approx(cases)


def test_a_large_design_matches_simulation():
    design = SequentialDesign(range(250, 5001, 250), ratio=2, futility=0.1)
    rule = design.boundaries().fillna(10**6)
    vaccine = np.random.default_rng(1).binomial(250, 1.3 / 2.3, (100_000, 20)).cumsum(axis=1)
    won, lost = vaccine <= rule.success_max.to_numpy(int), vaccine >= rule.futility_min.to_numpy(int)

    simulated = won[np.arange(len(won)), (won | lost).argmax(axis=1)].mean()

    assert design.power(0.35) == pytest.approx(simulated, abs=4 * 0.5 / 100_000**0.5)


def test_the_type_one_error_ignores_futility():
    assert PFIZER.type_one_error == SequentialDesign(**PFIZER_DESIGN).type_one_error
    assert PFIZER.binding_type_one_error == pytest.approx(0.021, abs=5e-4)
    assert PFIZER.binding_type_one_error < PFIZER.type_one_error < 0.025


@pytest.mark.parametrize("ratio", [1, 2, 0.4])
@pytest.mark.parametrize("final", [60, 5000])
def test_probabilities_match_adaptive_quadrature(ratio, final):
    model = CaseSplits(EfficacyPrior(*zip(*MIXTURE, strict=True)), ratio, 0.3)
    vaccine, total, most = np.array([0, 6, 14]), np.array([5, 20, 30]), final * 3 // 10
    splits = list(zip(vaccine, total - vaccine, strict=True))

    def predictive(cases):
        left = most - cases[0], final - sum(cases)
        return conditional_mean(lambda share: stats.binom.cdf(*left, share), cases, ratio, MIXTURE)

    assert model.posterior(vaccine, total) == pytest.approx(
        [conditional_prob_above(0.3, cases, ratio, MIXTURE) for cases in splits], abs=1e-7
    )
    assert model.predictive(vaccine, total, final, most) == pytest.approx(
        list(map(predictive, splits)), abs=1e-7
    )


def test_calibration_finds_pfizers_final_threshold():
    design = SequentialDesign(PFIZER.looks, 0.995, alpha=0.025)

    assert design.look_thresholds.tolist() == PFIZER_DESIGN["thresholds"]


@pytest.mark.parametrize(
    ("looks", "ratio", "alpha"), [([40], 1, 0.025), ([15, 30, 50], 2, 0.05), ([9, 70], 1, 0.001)]
)
def test_calibration_finds_the_most_lenient_threshold(looks, ratio, alpha):
    design = SequentialDesign(looks, ratio=ratio, alpha=alpha)
    chances = np.concatenate([design.splits.posterior(np.arange(n + 1), np.full(n + 1, n)) for n in looks])
    cuts = chances[(chances > 0.8) & (chances < 1 - 1e-8)] + 1e-10

    errors = [SequentialDesign(looks, cut, ratio=ratio).type_one_error for cut in cuts]

    assert design.type_one_error == max(error for error in errors if error <= alpha)


def test_by_default_the_type_one_error_is_held():
    assert 0.02 < SequentialDesign(PFIZER.looks).type_one_error <= 0.025


@pytest.mark.parametrize(
    ("ratio", "ve", "power", "threshold"),
    [
        (1, 0.6, 0.9, 0.975),
        (1, 0.6, 0.8, None),
        (3, 0.75, 0.8, 0.975),
        (0.5, 0.9, 0.95, None),
        (1.43, 0.5, 0.8, 0.99),
    ],
)
def test_size_is_the_smallest_with_the_power(ratio, ve, power, threshold):
    smallest = next(
        n for n in range(1, 900) if SequentialDesign([n], threshold, ratio=ratio).power(ve) >= power
    )

    assert SequentialDesign([100], threshold, ratio=ratio).size(power, ve).cases == smallest


def test_size_scales_the_looks_and_counts_subjects():
    size = SequentialDesign([50, 100], ratio=2, futility=0.05).size(0.9, 0.6, attack_rate=0.01, dropout=0.2)
    expected_cases = 0.8 * 0.01 * (size.subjects_control + 0.4 * size.subjects_vaccine)

    assert size.design.looks == (round(size.cases / 2), size.cases)
    assert size.design.futility_looks == size.design.looks[:1]
    assert size.power >= 0.9 and size.type_one_error <= 0.025
    assert size.subjects_vaccine == 2 * size.subjects_control
    assert size.cases <= expected_cases < size.cases + 0.02


@pytest.mark.parametrize(
    ("cases", "look", "decision"),
    [
        ((0, 10), None, "continue"),
        ((6, 26), 32, "success"),
        ((7, 25), 32, "continue"),
        ((14, 18), 32, "continue"),
        ((15, 17), 32, "futility"),
        ((26, 66), 92, "continue"),
        ((26, 68), 92, "success"),
        ((60, 60), 120, "continue"),
        ((53, 111), 164, "success"),
        ((54, 110), 164, "failure"),
        ((54, 116), 164, "success"),
    ],
)
def test_interim_decisions_including_overruns(cases, look, decision):
    interim = PFIZER.interim(cases)
    a, b = cases[0] + 0.700102, cases[1] + 1

    assert (interim.look, interim.decision) == (look, decision)
    assert interim.posterior_probability == pytest.approx(stats.beta.cdf(0.7 / 1.7, a, b))
    if look == 164:
        assert interim.predictive_probability == (decision == "success")
    else:
        assert interim.predictive_probability == pytest.approx(
            stats.betabinom.cdf(53 - cases[0], 164 - sum(cases), a, b)
        )


def test_an_overrun_reports_the_error_of_the_design_as_run():
    as_run = SequentialDesign([32, 62, 94, 120, 164], PFIZER.thresholds)

    assert PFIZER.interim((4, 90)).type_one_error == as_run.type_one_error != PFIZER.type_one_error


def test_given_thresholds_with_too_much_error_are_noted():
    (lenient,) = SequentialDesign([20, 40], [0.995, 0.975]).fit().cautions

    assert SequentialDesign(PFIZER.looks).fit().cautions == ()
    assert "is 0.02627" in lenient


@pytest.mark.parametrize("options", [{}, {"thresholds": 0.995}, {"spending": "pocock"}], ids=str)
def test_alpha_holds_at_whatever_count_a_look_reaches(options):
    design = SequentialDesign(PFIZER.looks, alpha=0.025, **options)

    errors = [design.interim((8, total - 8)).type_one_error for total in range(32, 180, 3)]

    assert 0.015 < min(errors) <= max(errors) <= 0.025


def test_an_overrun_keeps_the_thresholds_already_used():
    design = SequentialDesign(PFIZER.looks)

    final = design.interim((8, 162))

    as_run = SequentialDesign([32, 62, 92, 120, 170], [*design.look_thresholds[:-1], final.threshold])
    assert final.threshold > design.look_thresholds[-1]
    assert final.type_one_error == as_run.type_one_error


def test_an_interim_never_prints_certainty():
    assert "Posterior probability >0.999999;" in str(PFIZER.interim((8, 162)))


@pytest.mark.parametrize("ve", [0.29, 0.3, 0.35, 0.999])
def test_one_large_look_is_a_binomial_tail(ve):
    design = SequentialDesign([40_000], 0.975, ratio=3)
    odds = 3 * (1 - ve)

    expected = stats.binom.cdf(design.boundaries().success_max[0], 40_000, odds / (1 + odds))

    assert design.power(ve) == pytest.approx(expected, rel=1e-9)


def test_a_final_analysis_may_come_early():
    assert PFIZER.interim((51, 109)).decision == "continue"
    assert PFIZER.interim((51, 109), look=164).decision == "success"


def test_an_interim_uses_the_model_of_the_analysis():
    prior = EfficacyPrior.guess(0.5, -1)
    interim = SequentialDesign([50, 100], ratio=2, prior=prior).interim((23, 27), person_time=(310, 150))

    analysis = EfficacyModel(prior).fit((23, 27), person_time=(310, 150))

    assert interim.posterior_probability == pytest.approx(analysis.prob_above(0.3).item(), abs=1e-9)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SequentialDesign([]), "from 1 to 500 looks"),
        (lambda: SequentialDesign([40, 20]), "must rise"),
        (lambda: SequentialDesign([10**6]), "look's cases"),
        (lambda: SequentialDesign([10, 20, 30], [0.9, 0.9]), "one threshold, or 3"),
        (lambda: SequentialDesign([10], 97.5), "not a percentage"),
        (lambda: SequentialDesign([10], null_ve=30), "not a percentage"),
        (lambda: SequentialDesign([10], ratio=0), "allocation ratio"),
        (lambda: SequentialDesign([10], 0.9, alpha=0.1), "not both"),
        (lambda: SequentialDesign([30, 60], 0.8, alpha=0.025).boundaries(), "interim thresholds spend more"),
        (
            lambda: SequentialDesign([10, 20], futility=0.1, futility_looks=[20]),
            "not one of the interim looks",
        ),
        (lambda: SequentialDesign([10, 20], futility_looks=[10]), "need a futility probability"),
        (lambda: PFIZER.size(0.9, 0.3), "must exceed the null"),
        (lambda: PFIZER.size(0.9, 0.3001), "No design of this shape"),
        (lambda: PFIZER.interim((30, 40), look=32), "reached the look at 62"),
        (lambda: PFIZER.interim((-1, 40)), "cases in the vaccine arm"),
    ],
)
def test_bad_designs_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_saved_design_comes_back(tmp_path):
    design = SequentialDesign([30, 60], ratio=2, futility=0.1)
    fit = design.fit(interim=design.interim((12, 20)), size=design.size(0.8, 0.8))

    loaded = aestan.load(fit.save(tmp_path / "design.nc"))

    assert (loaded.design, loaded.interim, loaded.size, loaded.ve) == (design, fit.interim, fit.size, fit.ve)


def test_a_format_1_file_opens():
    fit = aestan.load(Path(__file__).parents[1] / "fixtures/format1/design.nc")

    assert fit.summary().success_max.tolist() == [2, 10]
    assert fit.facts()["type_one_error"] == pytest.approx(0.0263, abs=5e-5)
