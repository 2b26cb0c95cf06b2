"""Efficacy from subjects' times, against R and against plainer programs."""

import numpy as np
import pandas as pd
import pytest
from efficacy.reference import assert_share
from efficacy.trials import COX_CASES, field_trial, from_r
from scipy import stats

import aestan
from aestan import EfficacyModel, EfficacyPrior, InputError, Sampler
from aestan.efficacy import TimeToCaseModel, simulate_adtte

QUICK = Sampler(chains=2, warmup=150, draws=1000)
TRIAL = field_trial()


def fitted(table=TRIAL, prior=None, sampler=QUICK, **options):
    fit = TimeToCaseModel(prior or EfficacyPrior(), sampler=sampler, **options).fit(table, seed=1)
    assert fit.diagnostics.ok
    return fit


def limits_from_r(name, term=0, level=0.95):
    answer, z = from_r("coxph")[name], stats.norm.ppf((1 + level) / 2)
    return 1 - np.exp(answer["log_ratio"][term] + answer["se"][term] * np.array([0, z, -z]))


@pytest.mark.parametrize("name", COX_CASES)
def test_efficacy_matches_coxph(name):
    trial, options = COX_CASES[name]

    fit = fitted(
        trial(), sampler=Sampler(chains=2, warmup=150, draws=2500 if "adjust" in options else 1000), **options
    )

    posterior, cox = fit.intervals().iloc[:, 1:].to_numpy()
    assert cox == pytest.approx(limits_from_r(name), abs=0.001)
    assert posterior[0] == pytest.approx(limits_from_r(name)[0], abs=0.01)
    # Wald's limits are symmetric in the log, and the posterior's are not quite.
    assert posterior[1:] == pytest.approx(limits_from_r(name)[1:], abs=0.025)
    answer = from_r("coxph")[name]
    for term, row in enumerate(fit.primary.covariates.itertuples(), 1):
        assert np.log(row.median) == pytest.approx(answer["log_ratio"][term], abs=0.15 * answer["se"][term])


def test_the_level_sets_every_interval():
    fit = fitted(level=0.99)

    last = fit.cumulative_incidence.query("day == 180").iloc[0]
    half = stats.norm.ppf(0.995) * last.se / (last.incidence * (1 - last.incidence))
    assert fit.intervals().iloc[:, 1:].to_numpy() == pytest.approx(
        np.tile(limits_from_r("plain", level=0.99), (2, 1)), abs=0.005
    )
    assert np.log(last.upper / (1 - last.upper) * (1 - last.incidence) / last.incidence) == pytest.approx(
        half
    )
    assert "99% credible" in fit.finding


def rare_cases(vaccine, control, size=20_000):
    """Equal arms that cases hardly deplete, so that the posterior is the conditional model's."""
    arm = np.arange(size)
    case = np.concatenate([arm < vaccine, arm < control])
    days = np.where(case, np.tile(arm, 2) + 1, 400)
    return pd.DataFrame({"TRTP": np.repeat(["Vaccine", "Placebo"], size), "AVAL": days, "CNSR": 1 - case})


@pytest.mark.parametrize("cases", [(0, 12), (7, 0), (4, 10)])
@pytest.mark.parametrize(
    "prior",
    [EfficacyPrior(), EfficacyPrior().borrow((800, 16_200), person_time=(1, 1))],
    ids=["vague", "borrowed"],
)
def test_few_cases_give_the_conditional_models_finite_interval(cases, prior):
    expected = EfficacyModel(prior).fit(cases, person_time=(1, 1))

    fit = fitted(rare_cases(*cases), prior)

    ve = fit.summary().iloc[0, 1:].to_numpy(float)
    assert np.isfinite(ve[1:]).all()
    assert 1 - ve == pytest.approx(1 - expected.summary().iloc[0, 1:].to_numpy(float), rel=0.01, nan_ok=True)
    assert fit.facts()["posterior_weights"] == pytest.approx(expected.facts()["posterior_weights"], abs=0.002)
    assert "prior matters" in fit.cautions[0]


def test_an_empty_arm_and_an_empty_category_can_be_adjusted_for():
    table = rare_cases(0, 12, 2000).assign(SEX=np.tile(["F", "M"], 2000), SITE=np.repeat(list("ABAB"), 1000))

    fit = fitted(table, adjust="SEX,SITE")

    assert_share(fit.idata.posterior["ve"] > 0.9, stats.beta.cdf(0.1 / 1.1, 0.700102, 13), slack=0.005)
    assert fit.primary.covariates.upper.iloc[1] < 0.5
    assert fit.intervals().estimate.isna().tolist() == [False, True]


def test_the_plain_program_has_the_same_posterior(run_exported, tmp_path):
    table = simulate_adtte(0.5, (150, 100), 0.3, seed=5)
    table = table.assign(AVAL=np.ceil(table.AVAL / 30) * 30)
    prior = EfficacyPrior().borrow((30, 60), person_time=(1, 1))
    model = TimeToCaseModel(prior, strata="REGION", adjust="AGE,SEX")
    model.with_draws(4000).export_stan(table, tmp_path, plain=True)

    fit, plain = model.fit(table, seed=1), run_exported(tmp_path)

    for name, share in (("lower", 0.025), ("median", 0.5), ("upper", 0.975)):
        assert_share((plain["ve"] < fit.primary.ve[name]).to_numpy()[None], share, slack=0.005)
    assert_share(
        (np.exp(plain["effect.2"]) < fit.primary.covariates["median"][1]).to_numpy()[None], 0.5, slack=0.01
    )
    assert (
        "effect.2 divided by 1 is the log hazard ratio of 'SEX: M against F'"
        in (tmp_path / "README.txt").read_text()
    )


def test_the_fast_program_is_exported_too(run_exported, tmp_path):
    TimeToCaseModel().export_stan(TRIAL, tmp_path)

    assert_share(
        (run_exported(tmp_path)["level.1"] < from_r("coxph")["plain"]["log_ratio"][0]).to_numpy()[None],
        0.5,
        slack=0.01,
    )


def test_cumulative_incidence_is_kaplan_and_meiers():
    fit = fitted(from_day=30)

    for arm, curve in fit.cumulative_incidence.dropna().groupby("arm"):
        rows = TRIAL[TRIAL.TRTP.eq(arm) & TRIAL.AVAL.ge(30)]
        expected = stats.ecdf(stats.CensoredData.right_censored(rows.AVAL, rows.CNSR == 1)).cdf
        assert curve.incidence.tolist() == pytest.approx(expected.evaluate(curve.day))
        assert curve.at_risk.tolist() == [(day <= rows.AVAL).sum() for day in curve.day]
        assert curve.cases.iloc[-1] == (rows.CNSR == 0).sum()
    written = [text.get_text() for text in fit.plot_incidence().texts]
    assert f"{((TRIAL.TRTP == 'Placebo') & (TRIAL.AVAL >= 180)).sum():,}" in written


def test_whoever_is_left_out_is_counted():
    table = TRIAL.assign(
        AGE=TRIAL.AGE.mask(TRIAL.index % 10 == 0), REGION=TRIAL.REGION.mask(TRIAL.index < 50)
    )

    fit = fitted(table, from_day=60, adjust="AGE", strata="REGION")

    early, blank = fit.tables()["left_out"].itertuples()
    assert early.cases_control == len(table.query("TRTP == 'Placebo' and CNSR == 0 and AVAL < 60"))
    assert blank.subjects_vaccine == table.query("TRTP == 'Vaccine' and AVAL >= 60").AGE.isna().sum()
    assert fit.arms.subjects[0] + early.subjects_vaccine + blank.subjects_vaccine == 4000
    assert any("stratum of their own" in note for note in fit.notes)
    assert "Blank cells left out" in fit.cautions[0]


def test_strata_that_separate_the_arms_are_named_as_the_cause():
    with pytest.raises(InputError, match="other arm at risk in its stratum"):
        fitted(TRIAL.assign(CODE=TRIAL.TRTP), strata="CODE")
    some = fitted(TRIAL.assign(CODE=TRIAL.TRTP.where(TRIAL.SEX == "F", "both")), strata="CODE")
    assert "say nothing of efficacy" in some.cautions[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRIAL, {"adjust": "AGEE"}, "no column 'AGEE'"),
        (TRIAL, {"adjust": "AGE", "strata": "age"}, "named twice"),
        (TRIAL, {"adjust": "aval"}, "is the outcome"),
        (TRIAL, {"adjust": "PARAMCD"}, "same for everyone"),
        (TRIAL, {"adjust": "USUBJID"}, "8,000 categories"),
        (TRIAL, {"adjust": "VARIANT"}, "VARIANT come with being a case"),
        (
            TRIAL.assign(EVNTDESC=TRIAL.CNSR.map({0: "Ill", 1: "Well"})),
            {"strata": "EVNTDESC"},
            "being a case",
        ),
        (TRIAL.assign(DOSE=30 * (TRIAL.TRTP == "Vaccine")), {"adjust": "DOSE"}, "arm can be told from DOSE"),
        (TRIAL, {"by": "AGE"}, "from 2 to 30 subgroups"),
        (TRIAL, {"by": "TRTP"}, "both arms"),
        (TRIAL, {"from_day": 400}, "nobody but subjects whose follow-up ended before day 400"),
        (TRIAL, {"from_day": -1}, "at least 0"),
        (TRIAL, {"level": 95}, "such as 0.95"),
        (TRIAL.assign(CNSR=1), {}, "no case"),
        (TRIAL.assign(AVAL=100), {"waning": True}, "at one time"),
    ],
)
def test_bad_choices_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        TimeToCaseModel(**options).fit(table)


def test_waning_is_recovered():
    def truth(days):
        return 0.4 + 0.55 * np.exp(-days / 90)

    fit = fitted(
        simulate_adtte(truth, (20_000, 20_000), 0.1, seed=1),
        waning=True,
        level=0.98,
        sampler=Sampler(draws=1000),
    )

    curve = fit.waning.curve
    assert ((curve.lower < truth(curve.day)) & (truth(curve.day) < curve.upper)).mean() > 0.9
    assert (curve.upper - curve.lower).median() < 0.25
    assert fit.facts()["prob_falls"] > 0.999 and "Efficacy falls with time" in fit.finding
    assert fit.plot_waning().lines[0].get_ydata().tolist() == curve["median"].tolist()


def test_constant_efficacy_is_not_said_to_wane():
    model = TimeToCaseModel(waning=True, sampler=Sampler(chains=1, warmup=100, draws=400, retries=0))

    fits = [model.fit(simulate_adtte(0.6, (1500, 1500), 0.1, seed), seed=seed) for seed in range(12)]

    assert stats.kstest([fit.waning.prob_falls for fit in fits], "uniform").pvalue > 0.01
    assert sum("do not show" in fit.finding for fit in fits) >= 10


def test_subgroups_match_coxph():
    fit = fitted(by="SEX", sampler=Sampler(warmup=150))

    answer, (pair,) = from_r("coxph")["by-sex"], fit.by.differences.itertuples()
    assert not fit.by.kinds and fit.by.table.subjects_vaccine.sum() == 4000
    assert fit.by.table["median"].tolist() == pytest.approx(
        [limits_from_r("by-sex", k)[0] for k in (0, 1)], abs=0.01
    )
    assert pair.prob_higher == pytest.approx(
        stats.norm.cdf(np.diff(answer["log_ratio"])[0] / np.hypot(*answer["se"])), abs=0.03
    )
    assert [label.get_text() for label in fit.plot_forest().get_yticklabels()] == ["Overall", "F", "M"]


@pytest.mark.parametrize("of_the_well", [None, "Completed the study"])
def test_kinds_of_case_match_cause_specific_coxph(of_the_well):
    fit = fitted(TRIAL.assign(VARIANT=TRIAL.VARIANT.where(TRIAL.CNSR == 0, of_the_well)), by="VARIANT")

    assert fit.by.kinds and fit.by.table.subjects_vaccine.tolist() == [4000, 4000]
    assert fit.by.table["median"].tolist() == pytest.approx(
        [limits_from_r(k)[0] for k in ("Alpha", "Delta")], abs=0.01
    )


def test_blanks_and_empty_subgroups_are_rows():
    site = (
        pd.Series("large", TRIAL.index)
        .mask((TRIAL.CNSR == 1) & (TRIAL.index % 50 == 0), "small")
        .mask(TRIAL.index % 7 == 0)
    )

    fit = fitted(TRIAL.assign(SITE=site), by="SITE", adjust="SEX")

    assert fit.by.table.group.tolist() == ["large", "small", "(not recorded)"]
    assert_share(fit.idata["by"]["ve_of_group"].sel(group="small") > 0, 0.5**0.700102)
    assert "for small restate the prior" in fit.cautions[0]


@pytest.mark.parametrize(
    ("first", "second"), [((20, 60), (22, 62)), ((6, 80), (45, 70))], ids=["alike", "unlike"]
)
def test_the_probability_of_a_difference_matches_simulation(first, second):
    table = pd.concat([rare_cases(*first).assign(SEX="F"), rare_cases(*second).assign(SEX="M")])
    rng = np.random.default_rng(1)
    typical = np.log(stats.betaprime.rvs(0.700102, 1, size=400_000, random_state=rng))

    def evidence(spread):
        ratios = np.exp(typical + spread * rng.normal(size=(2, len(typical))))
        chances = [
            stats.binom.pmf(v, v + c, r / (1 + r)) for (v, c), r in zip((first, second), ratios, strict=True)
        ]
        return np.prod(chances, axis=0).mean()

    same, apart = evidence(0), evidence(abs(rng.normal(0, 0.5, len(typical))))
    assert fitted(table, by="SEX").by.prob_differ == pytest.approx(apart / (apart + same), abs=0.01)


def test_a_saved_fit_comes_back_whole_and_names_no_subject(tmp_path):
    fit = fitted(by="REGION", waning=True, adjust="SEX", from_day=7, sampler=Sampler(warmup=200))

    loaded = aestan.load(fit.save(tmp_path / "fit.nc"))

    assert (loaded.model, loaded.finding, loaded.notes, loaded.set_aside) == (
        fit.model,
        fit.finding,
        fit.notes,
        fit.set_aside,
    )
    for name, table in fit.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table)
    assert b"SIM-" not in (tmp_path / "fit.nc").read_bytes()
