"""Every family's derivatives, deviance and law agree with its log density."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from ogive.arrays import NUMPY
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Rows
from ogive.families import DISPERSION, MEAN, Support, family_named
from ogive.families.base import WithError
from ogive.families.catalogue import FAMILIES
from ogive.families.mixture import KINDS, Constants, MixtureHead, MixtureLikelihood, Units, family_of

CASES = [family_named(name, link).with_dispersion(0.4) for name, own in FAMILIES.items() for link in own.links]
each_family = pytest.mark.parametrize("family", CASES, ids=lambda own: f"{own.name}-{own.link.name}")
DISPERSED = [own for own in CASES if own.has_dispersion and own.link.name == own.links[0]]
each_dispersed_family = pytest.mark.parametrize("family", DISPERSED, ids=lambda own: own.name)


def drawn(family, size=60):
    """Rows from the family itself, with exposure, weights, repeats and unequal dispersions; and their rates."""
    generator = np.random.default_rng(0)
    exposure, weights, repeats = generator.integers(1, 4, (3, size)).astype(float)
    mu = generator.uniform(0.2, 0.7, size)
    ratios = generator.uniform(0.5, 2, size) if family.has_dispersion else np.ones(size)
    y = family.law(mu, family.dispersion * ratios, exposure, weights).sample(1, generator)[0]
    return Rows(y / weights if family.support.is_count else y, exposure, weights, repeats, 0 * mu, ratios), mu


def losses(family, rows, mu, dispersion=None):
    """Minus each row's log-likelihood, from the distribution and not from the family's own density."""
    dispersion = family.dispersion * rows.relative_dispersion if dispersion is None else dispersion
    outcome = np.round(rows.y * rows.weights) if family.support.is_count else rows.y
    return -rows.repeats * family.law(mu, dispersion, rows.exposure, rows.weights).logpdf(outcome)


def differences(function, x, h):
    low, middle, high = function(x - h), function(x), function(x + h)
    return (high - low) / (2 * h), (high - 2 * middle + low) / h**2


def scale_of(family):
    return family.dispersion if family.dispersion_is_scale else 1.0


@each_family
def test_the_log_density_is_that_of_the_law_and_the_law_has_the_mean(family):
    rows, mu = drawn(family)
    assert_allclose(family.log_likelihood(rows, mu), -losses(family, rows, mu).sum(), rtol=1e-9)
    parameters = family.parameters({MEAN: family.link.predictor(mu)})
    assert_allclose(family.distribution(parameters, rows.exposure, 1.0).mean(), mu * rows.exposure, rtol=1e-12)


@each_family
def test_the_means_loss_and_slope_are_the_log_densitys(family):
    rows, mu = drawn(family)
    eta, scale = family.link.predictor(mu), scale_of(family)

    def exact(at):
        return losses(family, rows, family.link.rate(NUMPY, at))

    found, slope, curvature = (
        family.derivatives(rows, eta),
        differences(exact, eta, 1e-6)[0],
        differences(exact, eta, 1e-4)[1],
    )
    assert_allclose(found.slope / scale, slope, rtol=1e-5, atol=1e-6)
    assert_allclose(found.loss, family.deviance(rows, mu) / 2, rtol=1e-12)
    moved = family.derivatives(rows, eta - 0.05).loss - found.loss
    assert_allclose(moved / scale, (exact(eta - 0.05) - exact(eta)).sum(), rtol=1e-8)
    assert (found.curvature > 0).all()
    if family.is_canonical or family.is_quadratic:
        assert_allclose(found.curvature / scale, curvature, rtol=1e-4)


@each_family
def test_the_expected_curvature_is_the_variance_of_the_slope(family):
    rows, mu = drawn(family, 200_000)
    _, slope, curvature = family.derivatives(rows, family.link.predictor(mu), expected=True)
    # Repeats multiply the slope, but make no new draws.
    assert_allclose(np.mean(slope**2 / rows.repeats / curvature), scale_of(family), rtol=0.03)


@each_dispersed_family
def test_the_dispersions_derivatives_are_the_log_densitys(family):
    rows, mu = drawn(family)
    eta = np.log(family.dispersion * rows.relative_dispersion)
    slope, curvature = differences(lambda at: losses(family, rows, mu, np.exp(at)), eta, 1e-3)
    found = family.derivatives_in(DISPERSION, rows, {MEAN: mu}, eta)
    assert_allclose(found.loss, losses(family, rows, mu).sum(), rtol=1e-9)
    assert_allclose(found.slope, slope, rtol=1e-4, atol=1e-5)
    assert_allclose(found.curvature, np.maximum(curvature, 0.05 * abs(slope)), rtol=1e-3, atol=1e-4)


@each_dispersed_family
def test_the_fitted_dispersion_is_the_peak_of_the_likelihood(family):
    rows, mu = drawn(family, 500)

    def loss(log_dispersion):
        return losses(family, rows, mu, np.exp(log_dispersion) * rows.relative_dispersion).sum()

    best = np.exp(optimize.minimize_scalar(loss, bounds=(-4, 2), options={"xatol": 1e-7}).x)
    assert_allclose(family.unfitted().fit_dispersion(Outcomes.of(rows, mu)).dispersion, best, rtol=1e-4)


@each_family
def test_a_law_with_error_keeps_the_mean_and_adds_the_variance(family):
    mu, exposure, likelihood = np.array([0.3, 0.5]), np.array([1.0, 3.0]), WithError(family)
    plain = family.law(mu, family.dispersion, exposure, 1.0)
    wider = likelihood.distribution(likelihood.parameters({MEAN: np.stack([mu, 0.01 * mu**2])}), exposure, 1.0)
    assert_allclose(wider.mean(), plain.mean(), rtol=1e-12)
    assert (wider.var()[1] > plain.var()[1]) and (wider.var() < 1.2 * plain.var()).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tied", [False, True], ids=["free", "tied"])
def test_a_mixture_trains_on_the_density_of_the_law_that_it_predicts(kind, tied):
    support, generator = family_of(kind).support, np.random.default_rng(1)
    head = MixtureHead((kind, kind), 0, support is Support.POSITIVE and not tied, tied)
    columns = np.zeros(head.logits), [-1.0, 0.0], [0.0, 0.5], [1.0, 1.0], [1.0, 1.0], [], [-9.0, 9.0, 2.0, -0.5]
    constants = Constants(*(np.array(own, dtype=float)[:, None] for own in columns))
    likelihood = MixtureLikelihood(head, Units(1.0, 0.0, 1.0, 1.0, 0.0, ()), constants)
    outputs, offset = generator.normal(0, 0.5, (head.outputs, 50)), generator.normal(0, 0.3, 50)
    parameters, exposure = likelihood.parameters({MEAN: offset, "mixture": outputs}), np.full(50, 3.0)
    law = likelihood.distribution(parameters, exposure, 1.0)
    rows = replace(Rows.plain(law.sample(1, generator)[0]), exposure=exposure, offset=offset)
    assert_allclose(head.losses(NUMPY, outputs, rows, constants.packed()), -law.logpdf(rows.y), rtol=1e-9)
    assert_allclose(law.mean(), parameters[MEAN] * exposure, rtol=1e-12)
