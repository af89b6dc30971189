"""Bühlmann-Straub credibility on a hierarchy of any depth, in two sweeps: precisions go up, estimates come down."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.predictors.credible import Tier

#: From the nodes' means, precisions and parents, and the parents' mean if that is known, to the nodes' variance.
Estimator = Callable[[Array, Array, Codes, float | None], float]


def _squares(means: Array, precision: Array, parents: Codes, known: float | None) -> tuple[Array, Array, Array]:
    """Per parent: the weighted squares about its mean, their degrees of freedom, and what multiplies the variance."""
    total = sum_by(parents, precision)
    centre = sum_by(parents, precision * means) / total if known is None else np.array([known])
    squares = sum_by(parents, precision * (means - centre[parents]) ** 2)
    freedom = floats(np.bincount(parents) - (known is None))
    return squares, freedom, total - (known is None) * sum_by(parents, precision**2) / total


def buhlmann_gisler(means: Array, precision: Array, parents: Codes, known: float | None) -> float:
    """The average over parents of each one's unbiased estimate, cut off at zero."""
    squares, freedom, size = _squares(means, precision, parents, known)
    return float(np.maximum((squares - freedom)[freedom > 0] / size[freedom > 0], 0).mean()) if freedom.any() else 0.0


def ohlsson(means: Array, precision: Array, parents: Codes, known: float | None) -> float:
    """One unbiased estimate pooled over the parents, cut off at zero."""
    squares, freedom, size = _squares(means, precision, parents, known)
    return max(float((squares - freedom).sum() / size.sum()), 0.0) if freedom.any() else 0.0


def iterative(means: Array, precision: Array, parents: Codes, known: float | None) -> float:
    """Bichsel and Straub's pseudo-estimator: the variance that the credibility-weighted scatter reproduces."""
    start = ohlsson(means, precision, parents, known)

    def excess(log_ratio: float) -> float:
        squares, freedom, _ = _squares(means, 1 / (1 / precision + start * np.exp(log_ratio)), parents, known)
        return float(np.log(squares.sum() / freedom.sum()))

    return start * float(np.exp(optimize.brentq(excess, -60, 60, xtol=1e-13))) if start and excess(-60) > 0 else 0.0


def fit_hierarchy(
    means: Array, precision: Array, parents: Sequence[Codes], estimators: Sequence[Estimator], known: float | None
) -> tuple[list[Tier], list[Array], float, float]:
    """The tiers from the top down, their nodes' observed means, the collective mean, and its squared error.

    `means` and `precision` describe the lowest nodes, and `parents[d]` gives the parent of each node at depth d. A
    parent's observed mean is that of its children, weighted by their credibility.
    """
    upward = []
    for depth in reversed(range(len(parents))):
        variance = estimators[depth](means, precision, parents[depth], known if depth == 0 else None)
        passed = 1 / (1 / precision + variance)
        upward.append((variance, means, variance * passed, passed / precision))
        precision = sum_by(parents[depth], passed)
        means = sum_by(parents[depth], passed * means) / precision
    collective, collective_error = (float(means[0]), 1 / float(precision[0])) if known is None else (known, 0.0)
    estimate, error, tiers = np.array([collective]), np.array([collective_error]), []
    for up, (variance, observed, z, rest) in zip(parents, reversed(upward), strict=True):
        complement = estimate[up]
        estimate, error = z * observed + rest * complement, rest * variance + rest**2 * error[up]
        tiers.append(Tier(variance, z, complement, estimate, error))
    return tiers, [own[1] for own in reversed(upward)], collective, collective_error
