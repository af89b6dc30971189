"""A law given by a table of its survival function."""

from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, floats
from ogive.distributions.base import Distribution


class Tabulated(Distribution):
    """One law with a mass at zero, a survival function that is linear between knots, and an exponential tail.

    The first knot is 0. `remainder` is the stop-loss at the last, and so sets the tail's scale.
    """

    knots: Array
    survival: Array
    variance: Array
    #: The stop-loss at each knot.
    _above: Array

    def __init__(self, knots: Array, survival: Array, remainder: float, variance: float) -> None:
        survival = np.minimum.accumulate(np.clip(survival, 1e-300, 1))
        areas = np.append(np.diff(knots) * (survival[1:] + survival[:-1]) / 2, max(remainder, 1e-300 * knots[-1]))
        above = np.cumsum(areas[::-1])[::-1]
        self._hold(knots=knots[None], survival=survival[None], variance=np.array([variance]), _above=above[None])

    @property
    def _tail_scale(self) -> float:
        return float(self._above[0, -1] / self.survival[0, -1])

    def _left_of(self, y: Array) -> Codes:
        return np.maximum(np.searchsorted(self.knots[0], y, "right") - 1, 0)

    def _mean(self) -> Array:
        return self._above[:, 0]

    def _var(self) -> Array:
        return self.variance

    def _sf(self, y: Array) -> Array:
        beyond = np.maximum(y - self.knots[0, -1], 0)
        return floats(np.interp(y, self.knots[0], self.survival[0], left=1) * np.exp(-beyond / self._tail_scale))

    def _cdf(self, y: Array) -> Array:
        return 1 - self._sf(y)

    def _logpdf(self, y: Array) -> Array:
        x, s, k = self.knots[0], self.survival[0], np.minimum(self._left_of(y), self.knots.shape[1] - 2)
        density = np.where(y > x[-1], self._sf(y) / self._tail_scale, (s[k] - s[k + 1]) / (x[k + 1] - x[k]))
        return np.where(y > 0, np.log(density), self._log_mass(y))

    def atoms(self) -> frozenset[float]:
        return frozenset([0.0] * bool(self.survival[0, 0] < 1))

    def _log_mass(self, y: Array) -> Array:
        return np.where(y == 0, np.log1p(-self.survival[0, 0]), -np.inf)

    def _nearest_atom(self, y: Array) -> Array:
        return np.zeros(y.shape)

    def _ppf(self, p: Array) -> Array:
        x, s, q = self.knots[0], self.survival[0], 1 - p
        k = np.clip(np.searchsorted(-s, -q), 1, len(x) - 1)
        inside = x[k] - (x[k] - x[k - 1]) * (q - s[k]) / (s[k - 1] - s[k])
        return floats(np.select([q >= s[0], q >= s[-1]], [0.0, inside], x[-1] + self._tail_scale * np.log(s[-1] / q)))

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        with np.errstate(all="ignore"):
            return self._ppf(generator.random(shape))

    def _stop_loss(self, d: Array) -> Array:
        x, at = self.knots[0], np.maximum(d, 0)
        k, survival = np.minimum(self._left_of(at) + 1, len(x) - 1), self._sf(at)
        inside = self._above[0, k] + (x[k] - at) * (survival + self.survival[0, k]) / 2
        return floats(np.where(at > x[-1], survival * self._tail_scale, inside) + at - d)

    def _crps(self, y: Array) -> Array:
        a, b = self.survival[0, :-1], self.survival[0, 1:]
        squares = np.diff(self.knots[0]) @ (a * a + a * b + b * b) / 3 + self._above[0, -1] * b[-1] / 2
        return floats(np.maximum(2 * (self._stop_loss(y) - self._mean()) + y + squares, 0))
