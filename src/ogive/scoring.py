"""Proper scores and the probability integral transform, one value per row. Lower scores are better."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import Array, floats
from ogive.distributions.base import Distribution, Seed, probability, require
from ogive.seeds import generator_of


def log_score(dist: Distribution, y: ArrayLike, resolution: ArrayLike | None = None) -> Array:
    """Minus the log density at y or, with `resolution`, minus the log probability of y +- resolution / 2.

    A mass and a density are in different units, so use a resolution to compare a law with atoms to one without.

    Examples
    --------
    >>> import ogive as og
    >>> log_score(og.Poisson(150), 150).round(3)
    array([3.425])
    """
    if resolution is None:
        return -dist.logpdf(_outcomes(y))
    width = floats(resolution)
    require("resolution", width, np.isfinite(width) & (width > 0), "positive and finite")
    return -dist.log_chance_near(_outcomes(y), width)


def crps(dist: Distribution, y: ArrayLike) -> Array:
    """The continuous ranked probability score, in the units of y.

    Examples
    --------
    >>> import ogive as og
    >>> crps(og.Normal(0, 1), 0).round(4)
    array([0.2337])
    """
    return dist.crps(_outcomes(y))


def pinball(dist: Distribution, y: ArrayLike, p: ArrayLike) -> Array:
    """The pinball loss of the p-quantile, for 0 < p < 1.

    Examples
    --------
    >>> import ogive as og
    >>> pinball(og.Normal(0, 1), [-2, 2], 0.5)
    array([1., 1.])
    """
    level = probability("p", p)
    require("p", level, (level > 0) & (level < 1), "strictly between 0 and 1")
    return dist.pinball(_outcomes(y), level)


def pit(dist: Distribution, y: ArrayLike, random_state: Seed = 0) -> Array:
    """The probability integral transform: uniform on (0, 1) if y follows `dist`.

    Where the law has an atom at y, the value is drawn uniformly from the cdf's jump.

    Examples
    --------
    >>> import ogive as og
    >>> pit(og.Normal(0, 1), 0)
    array([0.5])
    """
    low, high = pit_range(dist, y)
    # A stream of its own: data simulated from the same seed would otherwise be correlated with these draws.
    generator = generator_of(random_state).spawn(1)[0]
    return low + (high - low) * generator.random(high.shape)


def pit_range(dist: Distribution, y: ArrayLike) -> tuple[Array, Array]:
    """P(Y < y) and P(Y <= y)."""
    high = dist.cdf(_outcomes(y))
    mass = np.exp(dist.log_mass(y))
    return np.maximum(high - mass, 0), high


def pit_below(low: Array, high: Array, p: float) -> Array:
    """The chance that the randomised transform is at most p, from `pit_range`. Averages of it have no added noise."""
    return np.where(high <= p, 1.0, np.clip((p - low) / np.maximum(high - low, 1e-300), 0, 1))


def _outcomes(y: ArrayLike) -> Array:
    values = floats(y)
    require("y", values, np.isfinite(values), "finite")
    return values


def differ_in_atoms(laws: Sequence[Distribution]) -> bool:
    """Whether one law gives a mass where another gives a density, which makes their log scores incomparable."""
    return len({law.atoms() for law in laws}) > 1
