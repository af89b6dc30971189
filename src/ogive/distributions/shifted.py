"""A law moved and stretched."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import Array, floats
from ogive.distributions.base import Distribution, parameter, positive


class Shifted(Distribution):
    """The law of `shift + scale * Y`. One law of Y may serve every row."""

    lowest = -np.inf
    law: Distribution
    shift: Array
    scale: Array

    def __init__(self, law: Distribution, shift: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._hold(law=law, shift=parameter("shift", shift), scale=positive("scale", scale))

    def _inner(self, y: Array) -> Array:
        """The value of Y. Rounding must not move it off an atom."""
        x = (y - self.shift) / self.scale
        if self.law.atoms() == frozenset():
            return x
        atom = self.law._nearest_atom(x)
        return np.where(self.shift + self.scale * atom == y, atom, x)

    def _mean(self) -> Array:
        return self.shift + self.scale * self.law._mean()

    def _var(self) -> Array:
        return self.scale**2 * self.law._var()

    def _logpdf(self, y: Array) -> Array:
        mass = self._log_mass(y)
        return np.where(mass > -np.inf, mass, self.law._logpdf(self._inner(y)) - np.log(self.scale))

    def _log_mass(self, y: Array) -> Array:
        return self.law._log_mass(self._inner(y))

    def _log_between(self, low: Array, high: Array) -> Array:
        return self.law._log_between(self._inner(low), self._inner(high))

    def _cdf(self, y: Array) -> Array:
        return self.law._cdf(self._inner(y))

    def _sf(self, y: Array) -> Array:
        return self.law._sf(self._inner(y))

    def _ppf(self, p: Array) -> Array:
        return self.shift + self.scale * self.law._ppf(p)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        if len(self.law) == shape[1]:
            return self.shift + self.scale * self.law._sample(generator, shape)
        return self.shift + self.scale * floats(self.law._sample(generator, (shape[0] * shape[1], 1))).reshape(shape)

    def _stop_loss(self, d: Array) -> Array:
        return self.scale * self.law._stop_loss(self._inner(d))

    def _crps(self, y: Array) -> Array:
        return self.scale * self.law._crps(self._inner(y))

    def atoms(self) -> frozenset[float] | None:
        # The atoms differ by row, so infinity stands for them all.
        return frozenset() if self.law.atoms() == frozenset() else frozenset([np.inf])

    def _nearest_atom(self, y: Array) -> Array:
        return self.shift + self.scale * self.law._nearest_atom(self._inner(y))
