"""Finite mixtures of any laws."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import NUMPY, Array, floats
from ogive.distributions import search
from ogive.distributions.base import Distribution, common_length
from ogive.distributions.empirical import Empirical, normalised
from ogive.distributions.gaps import landmarks, squared_gap
from ogive.errors import DataError


class Mixture(Distribution):
    """A draw from one of `components`, chosen equally or in proportion to `weights`.

    `weights` has one entry per component, or is a matrix with such a row for each row of the batch.

    Examples
    --------
    >>> import ogive as og
    >>> Mixture([og.Gamma(1000, 0.5), og.Lomax(2, 20_000)], weights=[0.95, 0.05]).mean()
    array([1950.])
    """

    components: tuple[Distribution, ...]
    weights: Array

    def __init__(self, components: Sequence[Distribution], weights: ArrayLike | None = None) -> None:
        if not len(components) or not all(isinstance(component, Distribution) for component in components):
            raise TypeError("A Mixture takes a list of distributions, then their weights.")
        shares = np.atleast_2d(floats(np.ones(len(components)) if weights is None else weights))
        if shares.ndim != 2 or shares.shape[1] != len(components):
            raise DataError(f"'weights' has shape {shares.shape}, but there are {len(components)} components.")
        shares = normalised(shares)
        shares.flags.writeable = False
        rows = common_length(len(shares), *map(len, components))
        spread = tuple(law if len(law) == rows else law[np.zeros(rows, dtype=np.intp)] for law in components)
        lowest = min(0.0 if isinstance(c, Empirical) and (c.values >= 0).all() else c.lowest for c in spread)
        self.__dict__.update(
            components=spread, weights=shares, _fields=("components", "weights"), _rows=rows, lowest=lowest
        )

    def _take(self, field: Any, index: Any) -> Any:
        return tuple(law[index] for law in field) if field is self.components else super()._take(field, index)

    def _average(self, value: Callable[[Distribution], Array]) -> Array:
        total = np.zeros(1)
        for weight, component in zip(self.weights.T, self.components, strict=True):
            # A component of no weight may have an infinite moment.
            total = total + weight * np.where(weight > 0, value(component), 0)
        return total

    def _log_average(self, log_value: Callable[[Distribution], Array]) -> Array:
        pairs = zip(self.weights.T, self.components, strict=True)
        return NUMPY.log_sum_exp(np.stack([np.where(w > 0, np.log(w) + log_value(law), -np.inf) for w, law in pairs]))

    def _mean(self) -> Array:
        return self._average(lambda law: law._mean())

    def variance_parts(self) -> tuple[Array, Array]:
        """The law of total variance: the mean of the components' variances, and the variance of their means."""
        mean = self._mean()
        centre = np.where(np.isfinite(mean), mean, 0)
        between = self._average(lambda law: (law._mean() - centre) ** 2)
        return self._per_row(self._average(lambda law: law._var())), self._per_row(between)

    def _var(self) -> Array:
        within, between = self.variance_parts()
        return within + between

    def _logpdf(self, y: Array) -> Array:
        mass = self._log_mass(y) if self.atoms() != frozenset() else np.full(y.shape, -np.inf)
        return np.where(mass > -np.inf, mass, self._log_average(lambda law: law._logpdf(y)))

    def _log_mass(self, y: Array) -> Array:
        return self._log_average(lambda law: law._log_mass(y))

    def _log_between(self, low: Array, high: Array) -> Array:
        return self._log_average(lambda law: law._log_between(low, high))

    def _cdf(self, y: Array) -> Array:
        return np.minimum(self._average(lambda law: law._cdf(y)), 1)

    def _sf(self, y: Array) -> Array:
        return np.minimum(self._average(lambda law: law._sf(y)), 1)

    def _ppf(self, p: Array) -> Array:
        pairs = zip(self.weights.T, self.components, strict=True)
        own = np.stack([np.where(weight > 0, law._ppf(p), np.nan) for weight, law in pairs])
        return search.quantile(self, p, np.nanmin(own, axis=0), np.nanmax(own, axis=0))

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        chosen = Empirical(np.arange(len(self.components)), self.weights)._sample(generator, shape)
        out = np.empty(shape)
        for k, law in enumerate(self.components):
            draws, rows = np.nonzero(chosen == k)
            out[draws, rows] = law[rows]._sample(generator, (1, len(rows)))[0]
        return out

    def _stop_loss(self, d: Array) -> Array:
        return self._average(lambda law: law._stop_loss(d))

    def _limited_mean(self, d: Array) -> Array:
        return self._average(lambda law: law._limited_mean(d))

    def _layer(self, attachment: Array, limit: Array) -> Array:
        return self._average(lambda law: law._layer(attachment, limit))

    def _layer_square(self, attachment: Array, limit: Array) -> Array:
        return self._average(lambda law: law._layer_square(attachment, limit))

    def log_pgf(self, u: Any) -> Any:
        logs = np.stack([np.log(weight + 1e-300) + law.log_pgf(u) for weight, law in self.leaves()])
        top = np.maximum(logs.real.max(axis=0), -1e300)
        return top + np.log(np.exp(logs - top).sum(axis=0))

    def pgf_series(self, order: int) -> Array:
        return self._average(lambda law: law.pgf_series(order))

    def atoms(self) -> frozenset[float] | None:
        each = [law.atoms() for law in self.components]
        listed = frozenset[float]().union(*(atoms for atoms in each if atoms))
        if None not in each:
            return listed
        counts = all(
            atoms is None or isinstance(law, Empirical) for atoms, law in zip(each, self.components, strict=True)
        )
        # Infinity stands for the whole numbers in a law that also has other values.
        return None if counts and all(atom >= 0 and atom % 1 == 0 for atom in listed) else listed | {np.inf}

    def _nearest_atom(self, y: Array) -> Array:
        atoms = np.stack([law._nearest_atom(y) for law in self.components])
        return floats(np.take_along_axis(atoms, abs(atoms - y).argmin(axis=0)[None], 0)[0])

    def leaves(self) -> list[tuple[Array, Distribution]]:
        leaves: list[tuple[Array, Distribution]] = []
        for weight, law in zip(self.weights.T, self.components, strict=True):
            inner = law.leaves() if isinstance(law, Mixture) else [(np.ones(1), law)]
            leaves += [(weight * share, leaf) for share, leaf in inner]
        return leaves

    def _crps(self, y: Array) -> Array:
        # A mixture scores its components' average, less a reward for how much their cdfs differ.
        weights, laws = zip(*self.leaves(), strict=True)
        marks = cache(lambda k: landmarks(laws[k]))
        pairs = zip(weights, laws, strict=True)
        average = floats(sum(weight * np.where(weight > 0, law._crps(y), 0) for weight, law in pairs))
        reward = np.zeros(1)
        for j, k in combinations(range(len(laws)), 2):
            a, b = (laws[k], laws[j]) if isinstance(laws[k], Empirical) else (laws[j], laws[k])
            gap = a._gap(b)
            gap = b._gap(a) if gap is None else gap
            gap = squared_gap(a, b, (marks(j), marks(k))) if gap is None else gap
            reward = reward + np.where(weights[j] * weights[k] > 0, weights[j] * weights[k] * gap, 0)
        return np.where(np.isinf(average), np.inf, np.maximum(average - reward, 0))
