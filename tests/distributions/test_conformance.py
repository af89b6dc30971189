import pickle

import numpy as np
import pytest
from distributions.laws import LAWS, random_batches
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ogive as og

ROWS = 150
BATCHES = random_batches(np.random.default_rng(1), ROWS)
each_law = pytest.mark.parametrize(("law", "truth"), LAWS.values(), ids=LAWS)
each_batch = pytest.mark.parametrize("law", BATCHES.values(), ids=BATCHES)


def probes(law):
    inside = law.ppf([0.001, 0.3, 0.62, 0.9, 0.9999])
    return np.unique([*inside[abs(inside) > 1e-20], inside[2] + 0.37, -2.5])


def test_every_distribution_is_listed():
    public = {getattr(og, name) for name in og.distributions.__all__} - {og.Distribution}
    assert public == {type(law) for law, _ in LAWS.values()} == {type(law) for law in BATCHES.values()}


@each_law
def test_moments_density_and_tails_match_scipy(law, truth):
    y = probes(law)
    assert_allclose([law.mean()[0], law.var()[0]], [truth.mean(), truth.var()], rtol=1e-9)
    assert_allclose(law.pdf(y), truth.pdf(y), rtol=1e-8)
    assert_allclose(law.cdf(y), truth.cdf(y), rtol=1e-9)
    assert_allclose(law.sf(y), truth.sf(y), rtol=1e-8, atol=1e-15)
    assert_array_equal(law.cdf([-np.inf, np.inf]), [0, 1])


@each_law
def test_crps_is_the_integral_of_the_squared_error_of_the_cdf(law, truth):
    y = np.append(probes(law)[::2], 0)
    assert_allclose(og.crps(law, y), [truth.crps(v) for v in y], rtol=2e-6)


@each_law
def test_layers_are_integrals_of_the_survival_function(law, truth):
    low, high = law.ppf([0.4, 0.999]) + np.array([0.25, 0.5])
    assert_allclose(law.layer(low, high - low), truth.integral(truth.sf, low, high), rtol=1e-7)
    assert_allclose(law.limited_mean(low), low - truth.integral(truth.cdf, high=low), rtol=1e-7, atol=1e-12)
    assert_allclose(law.layer(low), truth.integral(truth.sf, low), rtol=1e-6)
    at_risk = law.ppf(0.95)[0]
    assert_allclose(law.tvar(0.95), at_risk + truth.integral(truth.sf, at_risk) / 0.05, rtol=1e-6)
    assert_allclose([law.tvar(0), law.limited_mean(np.inf)], [law.mean()] * 2)


@each_law
def test_the_log_score_of_an_interval_is_that_of_its_probability(law, truth):
    y = law.ppf([0.2, 0.5, 0.9])
    assert_allclose(og.log_score(law, y, resolution=1), -np.log(truth.cdf(y + 0.5) - truth.cdf(y - 0.5)), rtol=1e-7)


@each_law
def test_the_pit_of_independent_draws_is_uniform(law, truth):
    generator = np.random.default_rng(0)
    counts = generator.multinomial(4000, np.divide(truth.weights, sum(truth.weights)))
    y = np.concatenate([part.rvs(size=n, random_state=generator) for part, n in zip(truth.parts, counts, strict=True)])
    assert stats.kstest(og.pit(law, y, random_state=5), "uniform").pvalue > 1e-3


@each_batch
def test_samples_follow_the_law(law):
    draws = law.sample(40, random_state=3)
    assert draws.shape == (40, ROWS)
    assert_array_equal(draws, law.sample(40, random_state=3))
    assert stats.kstest(og.pit(law, draws).ravel(), "uniform").pvalue > 1e-3


@each_batch
@pytest.mark.parametrize("p", [1e-6, 0.1, 0.5, 0.995, 1 - 1e-9])
def test_a_quantile_is_where_the_cdf_reaches_p(law, p):
    before, reached = og.scoring.pit_range(law, law.ppf(p))
    slack = 1e-7 * min(p, 1 - p) + 1e-15
    assert (reached >= p - slack).all()
    assert (before <= p + slack + 1e-11 * (reached - before)).all()


@each_batch
def test_crps_is_twice_the_mean_pinball_loss(law):
    law, y = law[:12], law[:12].ppf(0.7)
    logits, step = np.linspace(-14, 14, 4001, retstep=True)
    p = 1 / (1 + np.exp(-logits))
    losses = og.pinball(law, y, np.tile(p[:, None], (1, 12)))
    assert_allclose(og.crps(law, y), 2 * step * (p * (1 - p)) @ losses, rtol=1e-2)


@each_batch
def test_rows_are_independent_of_each_other(law):
    y, rows = law.ppf(0.8), [7, 3, 7, -1]
    for method in (og.crps, og.log_score, type(law).cdf, type(law).layer):
        assert_allclose(method(law[rows], y[rows]), method(law, y)[rows], rtol=1e-7)
    assert [len(law), len(law[5]), len(law[2:9]), len(law[y > np.inf].ppf(0.5))] == [ROWS, 1, 7, 0]


@each_batch
def test_a_column_of_outcomes_gets_one_score_per_row(law):
    y = law[:3].ppf(0.6)
    for score in (og.log_score, og.crps, og.pit, lambda d, x: og.pinball(d, x, 0.9)):
        assert_array_equal(score(law[:3], y[:, None].astype(np.float32)), score(law[:3], y.astype(np.float32)))
        assert score(law[:3], y[:, None].astype(np.float32)).dtype == np.float64
        with pytest.raises(og.DataError, match="Lengths"):
            score(law[:3], y[:2])


@each_batch
def test_a_law_cannot_be_changed_but_can_be_pickled(law):
    with pytest.raises(AttributeError):
        law.mu = 1
    before = law.mean().copy()
    law.mean()[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(law)).mean(), before)


@each_batch
def test_bad_arguments_are_refused(law):
    for call in (
        lambda: law.ppf(99.5),
        lambda: law.layer(0, -1),
        lambda: law.cdf(np.nan),
        lambda: og.crps(law, np.inf),
    ):
        with pytest.raises(og.DataError):
            call()
