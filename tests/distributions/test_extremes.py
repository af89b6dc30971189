import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og


@pytest.mark.parametrize(
    ("law", "y", "score"),
    [(og.Poisson(150), 150, 3.425), (og.Gamma(1000, 0.5), 1e6, 1998.6), (og.Normal(0, 1), 40, 800.9)],
)
def test_the_log_score_does_not_overflow(law, y, score):
    assert_allclose(og.log_score(law, y), score, rtol=1e-4)


@pytest.mark.parametrize(
    ("law", "y", "score"),
    [
        (og.Poisson(150), 150, 2.85962077),
        (og.Poisson(5000), 5000, 16.5242887),
        (og.NegativeBinomial(5000, 1000), 5000, 40.4776755),
        (og.Gamma(2000, 1 / 0.017), 1500, 1310.7496),
        (og.Gamma(2000, 1e-4), 1990, 6.60459883),
    ],
)
def test_crps_at_extreme_shapes(law, y, score):
    assert_allclose(og.crps(law, y), score, rtol=1e-7)


def test_an_interval_beyond_the_range_of_floats_has_a_finite_log_score():
    assert_allclose(og.log_score(og.Normal(0, 1), 60, 1), -float(mp.log(mp.ncdf(-59.5) - mp.ncdf(-60.5))), rtol=1e-9)
    assert_allclose(og.log_score(og.Poisson(2), 400, 1), float(2 - 400 * mp.log(2) + mp.loggamma(401)))


def test_a_large_amount_keeps_its_last_unit():
    assert_allclose(og.Normal(20_000_000, 1).cdf(20_000_001), float(mp.ncdf(1)))


@pytest.mark.parametrize(
    ("mean", "dispersion", "power", "y"),
    [(5, 2, 1.3, 900), (4e4, 1, 1.5, 4.3e4), (1, 3, 1.95, 0.01), (1, 1, 1.95, 1), (1, 0.7, 1.95, 1)],
)
def test_tweedie_against_its_series_in_high_precision(mean, dispersion, power, y):
    with mp.workdps(30):
        count = mp.mpf(mean) ** (2 - power) / (dispersion * (2 - power))
        shape = mp.mpf(2 - power) / (power - 1)
        scale = mean / (count * shape)
        chance = {j: mp.exp(-count) * count**j / mp.factorial(j) for j in range(1, 700)}
        x = y / scale
        density = sum(c * x ** (j * shape) * mp.exp(-x) / (mp.gamma(j * shape) * y) for j, c in chance.items())
        survival = sum(c * mp.gammainc(j * shape, x, regularized=True) for j, c in chance.items())
    law = og.Tweedie(mean, dispersion, power)
    assert_allclose([law.pdf(y)[0], law.sf(y)[0]], [float(density), float(survival)], rtol=1e-9)


def test_a_negative_binomial_of_huge_size_is_poisson():
    near, limit, y = og.NegativeBinomial(3, 1e14), og.Poisson(3), np.arange(12)
    for score in (og.log_score, og.crps, og.pit):
        assert_allclose(score(near, y), score(limit, y), rtol=1e-8)


def test_a_tail_with_no_mean_still_has_layers_and_a_crps():
    law = og.Mixture([og.Lomax(0.9, 1000), og.Gamma(500, 1)])

    def survival(t):
        return ((1 + t / 1000) ** -0.9 + mp.exp(-t / 500)) / 2

    assert law.mean() == law.var() == law.tvar(0.9) == np.inf
    assert_allclose(law.layer(1e4, 4e4), float(mp.quad(survival, [1e4, 5e4])))
    above = mp.quad(lambda t: survival(t) ** 2, [800, *10.0 ** np.arange(3, 16)])
    assert_allclose(og.crps(law, 800), float(mp.quad(lambda t: (1 - survival(t)) ** 2, [0, 800]) + above), rtol=1e-6)


def test_quantiles_land_exactly_on_atoms():
    law = og.Mixture([og.Empirical([0, 1128.12]), og.LogNormal(7, 1)])
    assert_array_equal(law.ppf([0, 0.1, 0.25, 0.6, 1]), [0, 0, 0, 1128.12, np.inf])
    counts = og.Poisson(4)
    assert_array_equal(counts.ppf(counts.cdf(np.arange(20))), np.arange(20))
    assert_array_equal(og.Binomial(5, 0.3).ppf([0, 1]), [0, 5])


def test_a_bad_parameter_is_named():
    with pytest.raises(og.DataError, match=r"'dispersion' must be positive.*-1 at position 1"):
        og.Gamma(5, [1, -1])
