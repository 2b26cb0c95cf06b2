import pandas as pd
import pytest

from aestan import RateModel, read_adam, simulate_trial
from aestan.safety import SafetyModel


def finding(path):
    return " ".join(path.read_text().split('class="verdict"')[1].split("</div>")[0].split())


def test_six_arms_fit_on_paper_with_the_finding_first(browser, tmp_path):
    arms = ["Placebo", *(f"Investigational product {dose} mg twice daily" for dose in range(1, 6))]
    adsl, adae = simulate_trial(30, arms, terms=5, body_systems=2, ratio=9, seed=1)
    trial = read_adam(adsl.assign(SEX=["F", "M"] * 90), adae, columns="SEX")
    fit = SafetyModel(by="SEX").with_draws(300).fit(trial, seed=1)

    page = browser.open(fit.report(tmp_path / "report.html"))

    assert not page.cut_off_in_print()
    assert f"{arms[-1]} had more adverse events than Placebo" in finding(tmp_path / "report.html")
    assert sorted(set(page.column("Arm", "P(excess)"))) == arms[1:]


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([90, 30], "B had fewer adverse events than A: 0.335 times the rate"),
        ([30, 33], "do not show whether B has more or fewer"),
        ([0, 12], "B had more adverse events than A: 12 against 0."),
        ([30], "A had 3.02 adverse events per patient"),
    ],
)
def test_the_finding_follows_the_interval(events, words, tmp_path):
    totals = pd.DataFrame({"arm": list("AB")[: len(events)], "subjects": 10, "events": events})

    assert words in finding(RateModel("poisson").fit(totals, seed=1).report(tmp_path / "report.html"))
