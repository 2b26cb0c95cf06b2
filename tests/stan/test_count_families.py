import numpy as np
import pandas as pd
import pytest
from counts import oracle
from scipy import special, stats

from aestan import InputError
from aestan.counts import FAMILIES, CountDistribution


def test_log_probabilities_match_the_35_digit_reference(shared):
    table = pd.read_csv(shared / "reference/counts/pmf.csv")
    assert table["family"].nunique() == 17
    for family, rows in table.groupby("family"):
        found = CountDistribution(family, **rows[FAMILIES[family].names]).log_pmf(rows["y"])
        assert found == pytest.approx(rows["log_pmf"].to_numpy(), rel=1e-9, abs=1e-9), family


def test_moments_match_the_corrected_table_2(shared):
    table = pd.read_csv(shared / "reference/counts/moments.csv")
    for arguments, rows in table.groupby(["family", "mu", "sigma", "nu"]):
        found = CountDistribution(*arguments).moments().iloc[0]
        assert found[rows["quantity"]].to_numpy() == pytest.approx(rows["value"].to_numpy(), rel=1e-11)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_quantity_matches_the_textbook_definition(name):
    parameters = oracle.example(FAMILIES[name])
    p, y = oracle.pmf(FAMILIES[name], **parameters), oracle.SUPPORT
    distribution, levels = CountDistribution(name, **parameters), np.array([0.001, 0.3, 0.6, 0.9, 0.9999])
    mean = p @ y
    variance, third, fourth = (p @ (y - mean) ** k for k in (2, 3, 4))

    assert distribution.pmf(y[:30]) == pytest.approx(p[:30], rel=1e-9)
    assert distribution.cdf(y[:30]) == pytest.approx(p.cumsum()[:30], rel=1e-9)
    assert distribution.sf(y[:30]) == pytest.approx(p[::-1].cumsum()[::-1][1:31], rel=1e-6, abs=0)
    assert distribution.quantile(levels).tolist() == np.searchsorted(p.cumsum(), levels).tolist()
    assert distribution.moments().iloc[0, :4].tolist() == pytest.approx(
        [mean, variance, third / variance**1.5, fourth / variance**2 - 3], rel=1e-7
    )


@pytest.mark.parametrize("name", ["CMP", "DPO"])
def test_normalising_windows_hold_all_the_mass(name):
    mu, shape = (x.ravel() for x in np.meshgrid([1e-4, 0.3, 0.97, 1.5, 3.5, 8.0], [1e-3, 0.1, 0.4, 3, 12]))
    second = FAMILIES[name].names[1]

    found = CountDistribution(name, mu, **{second: shape}).pmf(np.arange(20)[:, None]).T

    expected = [oracle.base_pmf(name, m, **{second: s})[:20] for m, s in zip(mu, shape, strict=True)]
    assert found == pytest.approx(np.array(expected), rel=1e-8, abs=1e-14)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name.startswith("ZT")])
def test_truncation_keeps_its_digits_when_zero_is_nearly_certain(name):
    parameters = oracle.example(FAMILIES[name]) | {"mu": [1e-25, 1e-14]}

    nearer, near = CountDistribution(name, **parameters).log_pmf(1)

    # These three tend to a distribution with a tail; the others to a certain 1.
    assert nearer == pytest.approx(near if name in ("ZTNBII", "ZTBNB", "ZTWARING") else 0, abs=1e-11)


def test_draws_follow_the_distribution_and_the_seed():
    distribution = CountDistribution("ZAPIG", 2.5, 0.6, 0.25)
    p = oracle.pmf(FAMILIES["ZAPIG"], mu=2.5, sigma=0.6, nu=0.25)

    draws = distribution.sample(20_000, seed=1)

    assert (
        stats.chisquare(np.bincount(draws.clip(max=12)), 20_000 * np.r_[p[:12], p[12:].sum()]).pvalue > 0.001
    )
    assert (draws == distribution.sample(20_000, seed=1)).all()


def test_quantile_inverts_the_cdf_at_its_steps_and_ends():
    distribution, y = CountDistribution("ZANBI", 2, 1, 0), np.arange(1, 25)

    assert distribution.quantile(distribution.cdf(y)).tolist() == y.tolist()
    assert CountDistribution("ZTP", 2).quantile([0, 1]).tolist() == [1, np.inf]
    assert distribution.quantile(0) == 1


def test_moments_that_do_not_exist_are_not_numbers():
    moments = CountDistribution("ZIPF", [0.5, 1.5]).moments()

    assert moments["mean"].tolist() == pytest.approx([np.inf, special.zeta(1.5) / special.zeta(2.5)])
    assert np.isinf(moments["variance"]).all()
    assert moments["skewness"].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CountDistribution("NBI", 2), "takes mu, sigma"),
        (lambda: CountDistribution("NBI", 2, -1), "sigma of NBI must lie"),
        (lambda: CountDistribution("LG", 1.5), "between 0 and 1"),
        (lambda: CountDistribution("ZANB", 1, 1, 0.1), "Did you mean 'ZANBI'"),
        (lambda: CountDistribution("PO", 1).pmf(1.5), "whole number"),
        (lambda: CountDistribution("PO", 1).quantile(1.5), "from 0 to 1"),
        (lambda: CountDistribution("DPO", 1, 1e9).pmf(1), "cannot be computed"),
        (lambda: CountDistribution("SI", 1, 1e-20, 1).pmf(1), "cannot be computed"),
        (lambda: CountDistribution("ZIPF", 0.1).quantile(0.99), "past 4,194,304"),
    ],
)
def test_what_is_out_of_range_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
