"""Laws of counts."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ogive.arrays import NUMPY, Array, floats
from ogive.distributions import densities, quadrature
from ogive.distributions.base import Distribution, NonNegative, non_negative, parameter, positive


class Count(NonNegative):
    """A law on 0, 1, 2, ..."""

    @abstractmethod
    def _log_pmf(self, k: Array) -> Array: ...

    @abstractmethod
    def _tail(self, k: Array, above: bool, biased: int = 0) -> Array:
        """P(Y > k) or P(Y <= k), for whole k >= 0. With `biased=1`, of the size-biased law less one."""

    def _tail_anywhere(self, y: Array, above: bool, biased: int = 0) -> Array:
        k = np.floor(y) - biased
        return np.where(k < 0, float(above), self._tail(np.maximum(k, 0), above, biased))

    def _logpdf(self, y: Array) -> Array:
        return np.where((y >= 0) & (y == np.floor(y)), self._log_pmf(y), -np.inf)

    def _log_mass(self, y: Array) -> Array:
        return self._logpdf(y)

    def _cdf(self, y: Array) -> Array:
        return self._tail_anywhere(y, above=False)

    def _sf(self, y: Array) -> Array:
        return self._tail_anywhere(y, above=True)

    def _share(self, d: Array, above: bool) -> Array:
        return self._tail_anywhere(d, above, biased=1)

    def atoms(self) -> None:
        return None

    def _nearest_atom(self, y: Array) -> Array:
        return np.maximum(np.round(y), 0)

    def _log_sliver(self, low: Array, high: Array) -> Array:
        # Far out, the counts nearest the mean hold all the mass.
        steps = np.arange(64.0).reshape(-1, *[1] * low.ndim)
        k = np.where(low > self._mean(), np.floor(low) + 1 + steps, np.floor(high) - steps)
        return NUMPY.log_sum_exp(np.where((k > low) & (k <= high), self._logpdf(k), -np.inf))

    def _gap(self, other: Distribution) -> Array:
        # The gap is how much worse the other law is expected to score, if this one is true.
        first, last = self._ppf(np.array([[1e-11], [1 - 1e-11]]) * np.ones(len(self)))
        total = np.zeros(len(self))
        done = 0
        while (rows := np.flatnonzero(first + done <= last)).size:
            width = int(min(2**20 // len(rows), np.median((last - first)[rows]) - done) + 1)
            k = first[rows] + done + np.arange(width)[:, None]
            mine = self[rows]
            total[rows] += (np.exp(mine._logpdf(k)) * (other[rows]._crps(k) - mine._crps(k))).sum(axis=0)
            done += width
        return total

    def _pair_min_from(self, power: Array, excess: Array) -> Array:
        """For laws with |cf(t)|^2 = (1 + 4 excess sin^2(t / 2)) ** -power, integrated in tan(t / 2)."""

        def log_power(v: float) -> Array:
            return -power * np.log1p(excess * (4 * v * v / (1 + v * v)))

        sd = np.maximum(np.sqrt(self._var()), 1.0)
        return self._mean() - quadrature.half_mean_difference(log_power, sd) / 2


class Poisson(Count):
    """The Poisson law.

    Examples
    --------
    >>> Poisson(0.1).pdf(0).round(4)
    array([0.9048])
    """

    mu: Array

    def __init__(self, mean: ArrayLike) -> None:
        self._hold(mu=non_negative("mean", mean))

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.mu

    def _log_pmf(self, k: Array) -> Array:
        return densities.poisson(NUMPY, k, self.mu)

    def _tail(self, k: Array, above: bool, biased: int = 0) -> Array:
        return special.pdtrc(k, self.mu) if above else special.pdtr(k, self.mu)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.poisson(self.mu, shape)

    def log_pgf(self, u: Any) -> Any:
        return self.mu * u

    def pgf_series(self, order: int) -> Array:
        return _series(self.mu, 0.0, order)

    def _pair_min(self) -> Array:
        return self.mu * (1 - special.i0e(2 * self.mu) - special.i1e(2 * self.mu))


class NegativeBinomial(Count):
    """The negative binomial law with variance `mean + mean**2 / size`.

    Examples
    --------
    >>> NegativeBinomial(2, size=4).var()
    array([3.])
    """

    mu: Array
    size: Array

    def __init__(self, mean: ArrayLike, size: ArrayLike) -> None:
        self._hold(mu=non_negative("mean", mean), size=positive("size", size))

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.mu + self.mu**2 / self.size

    def _log_pmf(self, k: Array) -> Array:
        return densities.negative_binomial(NUMPY, k, self.mu, self.size)

    def _tail(self, k: Array, above: bool, biased: int = 0) -> Array:
        return _beta_tail(k + 1, self.size + biased, self.mu / (self.mu + self.size), below=above)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.poisson(generator.gamma(self.size, self.mu / self.size, shape))

    def log_pgf(self, u: Any) -> Any:
        # NumPy's log1p loses its precision for complex numbers.
        return -self.size * special.log1p(-self.mu / self.size * u)

    def pgf_series(self, order: int) -> Array:
        return _series(self.mu, self.mu / self.size, order)

    def _pair_min(self) -> Array:
        return self._pair_min_from(self.size, self._var() / self.size)


class Binomial(Count):
    """The number of successes in `trials` trials, each with chance `p`.

    Examples
    --------
    >>> Binomial(10, 0.25).mean()
    array([2.5])
    """

    trials: Array
    p: Array

    def __init__(self, trials: ArrayLike, p: ArrayLike) -> None:
        self._hold(
            trials=parameter("trials", trials, "a whole number, zero or more", lambda v: (v >= 0) & (v == np.floor(v))),
            p=parameter("p", p, "between 0 and 1", lambda v: (v >= 0) & (v <= 1)),
        )

    def _mean(self) -> Array:
        return self.trials * self.p

    def _var(self) -> Array:
        return self.trials * self.p * (1 - self.p)

    def _log_pmf(self, k: Array) -> Array:
        return np.where(k <= self.trials, densities.binomial(NUMPY, k, self.trials, self.p), -np.inf)

    def _tail(self, k: Array, above: bool, biased: int = 0) -> Array:
        left = self.trials - biased - k
        return np.where(left > 0, _beta_tail(k + 1, np.maximum(left, 1), self.p, below=above), float(not above))

    def _ppf(self, p: Array) -> Array:
        return np.minimum(super()._ppf(p), self.trials)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.binomial(self.trials.astype(np.int64), self.p, shape)

    def log_pgf(self, u: Any) -> Any:
        return self.trials * special.log1p(self.p * (1 - 1e-16) * u)

    def pgf_series(self, order: int) -> Array:
        return _series(self.trials * self.p, -self.p, order)

    def _pair_min(self) -> Array:
        if (self.trials <= 1).all():
            return self.trials * self.p**2
        return self._pair_min_from(-self.trials, -self.p * (1 - self.p) * (1 - 1e-15))


def _series(mean: Array, excess: Array | float, order: int) -> Array:
    """`pgf_series` for a count whose variance is `mean * (1 + excess)`."""
    k = np.arange(order)[:, None]
    return floats(np.cumprod((mean + k * excess) / (k + 1), axis=0))


def _beta_tail(a: Array, b: Array, x: Array, below: bool) -> Array:
    lower = floats(special.betainc(a, b, x))
    if below:
        return lower
    # The complementary function is many times slower, so it runs only where 1 - lower has lost digits.
    out, thin = 1 - lower, lower > 0.999
    out[thin] = special.betaincc(*(np.broadcast_to(v, lower.shape)[thin] for v in (a, b, x)))
    return out
