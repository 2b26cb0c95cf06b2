"""Against the answers of gamlss and R's splines, which scripts/benchmarks/counts_references.R stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aestan import InputError
from aestan.counts import FAMILIES, CountDistribution, CountModel

STORED = json.loads((Path(__file__).parents[1] / "fixtures" / "from_r" / "gamlss.json").read_text())
ROWS = pd.DataFrame(STORED["rows"])
# What fitDist ranks for counts.
RANKED = """PO GEOM GEOMo LG YULE ZIPF WARING GPO DPO BNB NBF NBI NBII PIG ZIP ZIP2 ZAP ZALG DEL ZAZIPF SI SICHEL
    ZANBI ZAPIG ZINBI ZIPIG ZINBF ZABNB ZASICHEL ZIBNB ZISICHEL"""


def test_every_family_of_the_papers_ranking_is_here_or_reparameterised():
    absent = set(RANKED.split()) - set(FAMILIES)

    assert absent == {"GEOMo", "ZIP2", "NBF", "ZINBF"}
    for name in absent:
        with pytest.raises(InputError, match="with other parameters"):
            CountModel("y ~ 1", family=name)


def test_names_from_glm_and_glmmtmb_are_accepted():
    assert [CountModel("y ~ 1", family=name).family for name in ("poisson", "nbinom2", "nbinom1")] == [
        "PO",
        "NBI",
        "NBII",
    ]


@pytest.mark.parametrize("case", STORED["probabilities"], ids=lambda case: case["family"])
def test_probabilities(case):
    found = CountDistribution(case["family"], **case["parameters"]).pmf(np.arange(21))

    assert found == pytest.approx(case["pmf"], rel=1e-9)


@pytest.mark.parametrize("case", STORED["families"], ids=lambda case: case["family"])
def test_regressions(case):
    fit = CountModel(f"y ~ {case['right']}", family=case["family"]).fit(ROWS)

    assert fit.diagnostics.ok
    assert fit.df == case["df"]
    if case["converged"]:
        assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-3)
        assert fit.predict(ROWS.head(40), "mu")["mu"].tolist() == pytest.approx(case["mu"], rel=2e-3)
    else:  # gamlss was still climbing after 500 cycles
        assert 0 < fit.log_likelihood - case["log_likelihood"] < 0.05


@pytest.mark.parametrize("case", STORED["smooths"], ids=lambda case: case["right"])
def test_smooths_of_given_df(case):
    fit = CountModel(f"y ~ {case['right']}", family="NBI").fit(ROWS)

    # gamlss counts degrees of freedom from the expected information, and aestan from the observed.
    assert fit.df == pytest.approx(case["df"], abs=0.01)
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=0.02)
    assert fit.predict(ROWS.head(40))["expected"].tolist() == pytest.approx(case["mu"], rel=0.005)


@pytest.mark.parametrize("case", STORED["bases"], ids=lambda case: case["term"])
def test_bases(case):
    model = CountModel(f"y ~ 0 + {case['term']}", family="PO")

    design = model.specification.problem(model.observe(ROWS)).encoder.encode(
        ROWS.head(40).astype({"x": float})
    )[0]

    np.testing.assert_allclose(design.X, case["columns"], atol=1e-9)


def test_nuts_keeps_a_smooths_given_df():
    model = CountModel("y ~ cs(x, df=3)", family="NBI")

    sampled, maximum = model.fit(ROWS, "nuts", seed=1), model.fit(ROWS)

    assert sampled.diagnostics.ok
    assert sampled.terms()["df"].item() == pytest.approx(4, abs=0.5)
    pd.testing.assert_frame_equal(sampled.predict(ROWS.head(9)), maximum.predict(ROWS.head(9)), rtol=0.03)
