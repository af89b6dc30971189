"""The law of a finite set of values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import Array, Codes, floats
from ogive.distributions.base import Distribution, require
from ogive.errors import DataError


class Empirical(Distribution):
    """The law that puts its mass on `values`, equally or in proportion to `weights`.

    A list of values is one law; a matrix holds one law in each row.

    Examples
    --------
    >>> Empirical([100, 200, 700, 1000]).tvar(0.5)
    array([850.])
    """

    lowest = -np.inf
    values: Array
    weights: Array
    # Sums over the values before, and from, each position.
    _below: Array
    _above: Array
    _mean_below: Array
    _mean_above: Array

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        points, mass = np.broadcast_arrays(np.atleast_2d(floats(values)), floats(1.0 if weights is None else weights))
        if points.ndim != 2 or points.shape[1] == 0:
            raise DataError("'values' must be a list of at least one value, or a matrix with one such list per row.")
        require("values", points, np.isfinite(points), "finite")
        order = np.argsort(points, axis=1)
        points, mass = np.take_along_axis(points, order, 1), np.take_along_axis(normalised(mass), order, 1)
        points.flags.writeable = mass.flags.writeable = False
        self._hold(
            values=points,
            weights=mass,
            _below=_running(mass),
            _above=_running(mass[:, ::-1])[:, ::-1],
            _mean_below=_running(mass * points),
            _mean_above=_running((mass * points)[:, ::-1])[:, ::-1],
        )

    def _at(self, table: Array, position: Codes) -> Array:
        return table[np.arange(len(table)), position]

    def _count(self, table: Array, y: Array, strictly: bool = False) -> Codes:
        """How many entries of each row of a sorted table are up to y, or strictly below it."""
        if len(table) == 1:
            return np.searchsorted(table[0], y, "left" if strictly else "right")
        size = table.shape[1]
        count = np.zeros(y.shape, dtype=np.intp)
        for step in 2 ** np.arange(size.bit_length())[::-1]:
            entry = self._at(table, np.minimum(count + step, size) - 1)
            count += step * ((count + step <= size) & ((entry < y) if strictly else (entry <= y)))
        return count

    def _mean(self) -> Array:
        return self._mean_above[:, 0]

    def _var(self) -> Array:
        return floats((self.weights * (self.values - self._mean()[:, None]) ** 2).sum(axis=1))

    def _logpdf(self, y: Array) -> Array:
        return self._log_between(np.nextafter(y, -np.inf), y)

    def _log_mass(self, y: Array) -> Array:
        return self._logpdf(y)

    def _log_sliver(self, low: Array, high: Array) -> Array:
        first, last = self._count(self.values, low), self._count(self.values, high)
        return np.log(np.where(last > first, self._at(self.weights, last - 1), 0))

    def _cdf(self, y: Array) -> Array:
        return np.minimum(self._at(self._below, self._count(self.values, y)), 1)

    def _sf(self, y: Array) -> Array:
        return np.minimum(self._at(self._above, self._count(self.values, y)), 1)

    def _ppf(self, p: Array) -> Array:
        # Rounding in the running sum must not push p past the step that it sits on.
        slack = max(1e-12, 1e-16 * self.values.shape[1])
        position = self._count(self._below, np.maximum(p * (1 - slack), 1e-300), strictly=True) - 1
        return self._at(self.values, np.minimum(position, self.values.shape[1] - 1))

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return self._ppf(generator.random(shape))

    def _stop_loss(self, d: Array) -> Array:
        position = self._count(self.values, d)
        return self._at(self._mean_above, position) - d * self._at(self._above, position)

    def _limited_mean(self, d: Array) -> Array:
        position = self._count(self.values, d)
        return self._at(self._mean_below, position) + d * self._at(self._above, position)

    def _layer_square(self, attachment: Array, limit: Array) -> Array:
        costs = np.clip(self.values - attachment[..., None], 0, limit[..., None])
        return floats((self.weights * costs**2).sum(axis=-1))

    def half_mean_difference(self) -> Array:
        return floats((np.diff(self.values) * self._below[:, 1:-1] * self._above[:, 1:-1]).sum(axis=1))

    def _crps(self, y: Array) -> Array:
        return np.maximum(2 * self._stop_loss(y) + y - self._mean() - self.half_mean_difference(), 0)

    def atoms(self) -> frozenset[float]:
        return frozenset(np.unique(self.values[self.weights > 0]).tolist())

    def _nearest_atom(self, y: Array) -> Array:
        position = self._count(self.values, y)
        below = self._at(self.values, np.maximum(position - 1, 0))
        above = self._at(self.values, np.minimum(position, self.values.shape[1] - 1))
        return np.where(y - below <= above - y, below, above)

    def _gap(self, other: Distribution) -> Array:
        total = -self.half_mean_difference()
        width = max(1, 2**20 // len(other))
        for start in range(0, self.values.shape[1], width):
            points, mass = (table[:, start : start + width].T for table in (self.values, self.weights))
            total = total + (mass * other._crps(points * np.ones(len(other)))).sum(axis=0)
        return total


def normalised(weights: Array) -> Array:
    """Checked weights whose rows sum to 1."""
    require("weights", weights, np.isfinite(weights) & (weights >= 0), "zero or more, and finite")
    totals = weights.sum(axis=1, keepdims=True)
    require("weights", totals, totals > 0, "positive in total")
    return floats(weights / totals)


def _running(values: Array) -> Array:
    return np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
