"""What every distribution can do, in terms of the few functions that each one defines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import NUMPY, Array, Mask, floats
from ogive.distributions import quadrature, search
from ogive.errors import DataError, listing
from ogive.seeds import generator_of
from ogive.threads import ranges, threaded

Seed = int | np.random.Generator | None

_CHUNK = 32_768


def parameter(name: str, value: ArrayLike, rule: str = "finite", valid: Callable[[Array], Mask] = np.isfinite) -> Array:
    """A checked, read-only copy, with one value per row or one for all rows."""
    values = np.array(value, dtype=np.float64, ndmin=1)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"'{name}' needs one value per row, not an array of shape {values.shape}.")
    require(name, values, np.isfinite(values) & valid(values), rule)
    values.flags.writeable = False
    return values


def positive(name: str, value: ArrayLike) -> Array:
    return parameter(name, value, "positive and finite", lambda v: v > 0)


def non_negative(name: str, value: ArrayLike) -> Array:
    return parameter(name, value, "zero or more, and finite", lambda v: v >= 0)


def require(name: str, values: Array, good: Mask, rule: str) -> None:
    if not good.all():
        bad = np.flatnonzero(~good)[:6]
        found = listing([f"{values.flat[i]:g} at position {i}" for i in bad])
        raise DataError(f"'{name}' must be {rule}, but is {found}.")


def common_length(*lengths: int) -> int:
    distinct = sorted(set(lengths) - {1})
    if len(distinct) > 1:
        raise DataError(f"Lengths {listing(distinct)} do not match. Give one value per row, or one for all rows.")
    return distinct[0] if distinct else 1


class Distribution(ABC):
    """An immutable batch of laws, one per row, in float64.

    An argument is one value for all rows, one per row, or a matrix with a column per row. A batch of one law takes
    any number of values.

    Examples
    --------
    >>> import ogive as og
    >>> claims = og.Gamma(mean=[1000, 2000], dispersion=0.5)
    >>> claims.ppf(0.99).round()
    array([3319., 6638.])
    >>> claims.layer(2000, 5000).round()
    array([ 55., 533.])
    """

    #: The lower end of the support.
    lowest: ClassVar[float] = 0.0

    _rows: int
    _fields: tuple[str, ...]

    def _hold(self, **fields: Any) -> None:
        """Set the fields, each with one entry per row or a single entry for all."""
        self.__dict__.update(fields, _fields=tuple(fields), _rows=common_length(*map(len, fields.values())))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed.")

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: Any) -> Self:
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        count = len(np.broadcast_to(False, self._rows)[index])
        part = object.__new__(type(self))
        part.__dict__.update(self.__dict__, _rows=count)
        part.__dict__.update({name: self._take(getattr(self, name), index) for name in self._fields})
        return part

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(self._rows))

    def _take(self, field: Any, index: Any) -> Any:
        return field if len(field) == 1 else field[index]

    def __repr__(self) -> str:
        means = listing([f"{mean:.6g}" for mean in self[:6].mean()])
        return f"<{type(self).__name__}: {self._rows:,} row{'s' * (self._rows != 1)}, mean {means}>"

    def _repr_html_(self) -> str:
        head = self[:10]
        columns = {"mean": head.mean(), "std": head.std()} | {f"{p:.1%}": head.ppf(p) for p in (0.05, 0.5, 0.95, 0.995)}
        rows = ("".join(f"<td>{value:.6g}</td>" for value in row) for row in zip(*columns.values(), strict=True))
        body = "".join(f"<tr><th>{i}</th>{cells}</tr>" for i, cells in enumerate(rows))
        title = f"{type(self).__name__}, {self._rows:,} row{'s' * (self._rows != 1)}"
        return f"<table><caption>{title}</caption><tr><th></th><th>{'</th><th>'.join(columns)}</th></tr>{body}</table>"

    def mean(self) -> Array:
        """The expected value of each row."""
        return self._per_row(self._mean())

    def var(self) -> Array:
        """The variance of each row."""
        return self._per_row(self._var())

    def std(self) -> Array:
        """The standard deviation of each row."""
        return np.sqrt(self.var())

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density, or the log mass for counts and at atoms."""
        return self._map(lambda law, x: _at_infinity(x, -np.inf, -np.inf, law._logpdf), y=y)

    def pdf(self, y: ArrayLike) -> Array:
        """The density, or the mass for counts and at atoms."""
        return np.exp(self.logpdf(y))

    def cdf(self, y: ArrayLike) -> Array:
        """P(Y <= y)."""
        return self._map(lambda law, x: _at_infinity(x, 0.0, 1.0, law._cdf), y=y)

    def sf(self, y: ArrayLike) -> Array:
        """P(Y > y), precise far into the tail."""
        return self._map(lambda law, x: _at_infinity(x, 1.0, 0.0, law._sf), y=y)

    def ppf(self, p: ArrayLike) -> Array:
        """The smallest y with cdf(y) >= p: the value at risk."""
        return self._map(lambda law, q: law._ppf(q), p=probability("p", p))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """The lower and upper ends of the central interval that holds this much probability."""
        outside = (1 - probability("confidence", confidence)) / 2
        return self.ppf(outside), self.ppf(1 - outside)

    def sample(self, n: int = 1, random_state: Seed = None) -> Array:
        """`n` independent draws from each row's law, with shape (n, rows)."""
        return floats(self._sample(generator_of(random_state), (n, self._rows)))

    def tvar(self, p: ArrayLike) -> Array:
        """The tail value at risk: the mean of the quantiles above p, for 0 <= p < 1."""
        level = probability("p", p)
        require("p", level, level < 1, "below 1")

        def tail_mean(law: Distribution, q: Array) -> Array:
            at_risk = law._ppf(np.where(q == 0, 0.5, q))
            return np.where(q == 0, law._mean(), at_risk + law._stop_loss(at_risk) / (1 - q))

        return self._map(tail_mean, p=level)

    def limited_mean(self, limit: ArrayLike) -> Array:
        """E[min(Y, limit)]."""
        return self._map(lambda law, x: _at_infinity(x, -np.inf, law._mean(), law._limited_mean), limit=limit)

    def layer(self, attachment: ArrayLike, limit: ArrayLike = np.inf) -> Array:
        """The expected cost of `limit` in excess of `attachment`: E[min(max(Y - attachment, 0), limit)]."""
        start, width = floats(attachment), floats(limit)
        require("attachment", start, np.isfinite(start), "finite")
        require("limit", width, width >= 0, "zero or more")
        return self._map(lambda law, a, w: law._layer(a, w), attachment=start, limit=width)

    def layer_square(self, attachment: ArrayLike, limit: ArrayLike = np.inf) -> Array:
        """The mean square of the layer's cost."""
        return self._map(lambda law, a, w: law._layer_square(a, w), attachment=attachment, limit=limit)

    def stop_loss(self, retention: ArrayLike) -> Array:
        """E[max(Y - retention, 0)], for a finite retention."""
        return self._map(lambda law, d: law._stop_loss(d), retention=retention)

    def log_mass(self, y: ArrayLike) -> Array:
        """log P(Y = y)."""
        return self._map(lambda law, x: law._log_mass(x), y=y)

    def log_chance_near(self, y: ArrayLike, resolution: ArrayLike) -> Array:
        """The log probability of y +- resolution / 2."""
        return self._map(lambda law, x, w: law._log_between(x - w / 2, x + w / 2), y=y, resolution=resolution)

    def crps(self, y: ArrayLike) -> Array:
        """What `og.crps` gives, for finite y."""
        return self._map(lambda law, x: law._crps(x), y=y)

    def pinball(self, y: ArrayLike, p: ArrayLike) -> Array:
        """What `og.pinball` gives, for finite y and 0 < p < 1."""

        def loss(law: Distribution, x: Array, q: Array) -> Array:
            excess = x - law._ppf(q)
            return excess * (q - (excess < 0))

        return self._map(loss, y=y, p=p)

    def log_pgf(self, u: Any) -> Any:
        """For a count, log E[(1 + u)^Y]. u may be complex."""
        raise NotImplementedError(f"A {type(self).__name__} is not a count.")

    def pgf_series(self, order: int) -> Array:
        """For a count, the coefficients of u, u^2, ... in E[(1 + u)^Y], a row for each."""
        raise NotImplementedError(f"A {type(self).__name__} is not a count.")

    def atoms(self) -> frozenset[float] | None:
        """The values that may carry mass, or None for all the whole numbers."""
        return frozenset()

    def parameter_values(self) -> list[Any]:
        """What the batch is made of, in the order that `with_parameter_values` takes."""
        return [getattr(self, name) for name in self._fields]

    def with_parameter_values(self, values: Sequence[Any]) -> Self:
        """A batch of the same kind. The values are not checked."""
        law = object.__new__(type(self))
        law._hold(**dict(zip(self._fields, values, strict=True)))
        return law

    def _per_row(self, values: Array) -> Array:
        return np.array(np.broadcast_to(values, self._rows))

    def _map(self, function: Callable[..., Array], **arguments: ArrayLike) -> Array:
        """`function(law, *arguments)` on chunks of rows, with the arguments spread to the chunk's shape."""
        values = [_aligned(name, value) for name, value in arguments.items()]
        rows = common_length(self._rows, *(value.shape[-1] for value in values))
        out = np.empty(np.broadcast_shapes((rows,), *(value.shape for value in values)))
        spread = [np.broadcast_to(value, out.shape) for value in values]
        whole = self if self._rows == rows else self[np.zeros(rows, dtype=np.intp)]

        def fill(part: slice) -> None:
            # Both sides of np.where are computed, and one may lie outside a support.
            with np.errstate(all="ignore"):
                out[..., part] = function(whole[part], *(value[..., part] for value in spread))

        if out.size:
            threaded(fill, ranges(0, rows, max(1, _CHUNK * rows // out.size)))
        return out

    # Below, arguments are finite, and their last axis runs over the rows.

    @abstractmethod
    def _mean(self) -> Array: ...

    @abstractmethod
    def _var(self) -> Array: ...

    @abstractmethod
    def _logpdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _sf(self, y: Array) -> Array: ...

    @abstractmethod
    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any: ...

    @abstractmethod
    def _stop_loss(self, d: Array) -> Array:
        """E[max(Y - d, 0)]."""

    @abstractmethod
    def _crps(self, y: Array) -> Array: ...

    def _limited_mean(self, d: Array) -> Array:
        return self._mean() - self._stop_loss(d)

    def _layer(self, attachment: Array, limit: Array) -> Array:
        top = attachment + limit
        above = self._stop_loss(attachment)
        below = _at_infinity(top, -np.inf, self._mean(), self._limited_mean)
        # Two equal differences: the one between smaller numbers keeps more digits.
        from_above = above - _at_infinity(top, np.inf, 0.0, self._stop_loss)
        return np.clip(np.where(above <= abs(below), from_above, below - self._limited_mean(attachment)), 0, limit)

    def _excess_square(self, d: Array) -> Array:
        """E[max(Y - d, 0)^2]. Without a closed form, it is twice the integral of the stop-loss."""
        sd, mean = np.sqrt(self._var()), self._mean()
        marks = [mean * share for share in (0.01, 0.1, 0.4)] + [mean + z * sd for z in (-6, -3, -1, 0, 1, 3, 8, 25, 80)]
        edges = np.sort([d, *(np.maximum(d, mark) for mark in marks), np.maximum(d, mean) + 400 * sd], axis=0)
        nodes, weights = quadrature.rule(edges[:-1], edges[1:], 10)
        return floats(2 * (weights * self._stop_loss(nodes)).sum(axis=(0, 1)))

    def _layer_square(self, attachment: Array, limit: Array) -> Array:
        def beyond(top: Array) -> Array:
            return self._excess_square(top) + 2 * (top - attachment) * self._stop_loss(top)

        above = _at_infinity(attachment + limit, 0.0, 0.0, beyond) if np.isfinite(limit).any() else 0.0
        return np.clip(self._excess_square(attachment) - above, 0, limit**2)

    def _ppf(self, p: Array) -> Array:
        # Cantelli's inequality brackets any quantile.
        reach = np.sqrt(self._var() * p / (1 - p))
        return search.quantile(self, p, self._mean() - reach * (1 - p) / p, self._mean() + reach)

    def _log_mass(self, y: Array) -> Array:
        return np.full(y.shape, -np.inf)

    def _nearest_atom(self, y: Array) -> Array:
        return np.full(y.shape, np.inf)

    def _log_between(self, low: Array, high: Array) -> Array:
        """log P(low < Y <= high)."""
        above, below = self._sf(low), self._cdf(high)
        tail = np.minimum(above, below)
        chance = np.where(above < below, above - self._sf(high), below - self._cdf(low))
        lost = (chance < 1e-290) | (chance < 1e-8 * tail)
        return np.where(lost, self._log_sliver(low, high), np.log(chance)) if lost.any() else np.log(chance)

    def _log_sliver(self, low: Array, high: Array) -> Array:
        """The same from the density, where a difference of tails has underflowed or cancelled."""
        start = np.maximum(low, self.lowest)
        nodes, weights = quadrature.rule(start, high, 32)
        return np.where(high > start, NUMPY.log_sum_exp(self._logpdf(nodes) + np.log(weights)), -np.inf)

    def _gap(self, other: Distribution) -> Array | None:
        """The integral of the squared difference of the two cdfs, if this law knows better than quadrature."""
        return None


def joined(laws: Sequence[Distribution]) -> Distribution:
    """One batch from several of the same make, end to end."""
    first, laws = laws[0], [law for law in laws if len(law)]
    if len(laws) < 2:
        return laws[0] if laws else first

    def join(values: Sequence[Any]) -> Any:
        if isinstance(values[0], Distribution):
            return joined([own[np.arange(len(law)) % len(own)] for own, law in zip(values, laws, strict=True)])
        if isinstance(values[0], tuple):
            return tuple(map(join, zip(*values, strict=True)))
        if all(len(own) == 1 and np.array_equal(own, values[0]) for own in values):
            return values[0]
        pairs = zip(values, laws, strict=True)
        return np.concatenate([np.broadcast_to(own, (len(law), *own.shape[1:])) for own, law in pairs])

    whole = object.__new__(type(first))
    whole.__dict__.update(laws[0].__dict__, _rows=sum(map(len, laws)))
    whole.__dict__.update({name: join([getattr(law, name) for law in laws]) for name in first._fields})
    return whole


def probability(name: str, value: ArrayLike) -> Array:
    p = floats(value)
    require(name, p, (p >= 0) & (p <= 1), "between 0 and 1")
    return p


def _aligned(name: str, value: ArrayLike) -> Array:
    values = np.atleast_1d(floats(value))
    require(name, values, ~np.isnan(values), "a number")
    # A column is one value per row; broadcasting it would score every value against every law.
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def _at_infinity(y: Array, left: float, right: Array | float, function: Callable[[Array], Array]) -> Array:
    finite = np.isfinite(y)
    if finite.all():
        return function(y)
    return np.where(finite, function(np.where(finite, y, 1.0)), np.where(y < 0, left, right))


class NonNegative(Distribution):
    """A law on [0, infinity), whose layers and CRPS follow from partial means."""

    @abstractmethod
    def _share(self, d: Array, above: bool) -> Array:
        """The share of the mean that comes from outcomes above d, or from those up to d."""

    @abstractmethod
    def _pair_min(self) -> Array:
        """The mean of the smaller of two independent draws."""

    def _stop_loss(self, d: Array) -> Array:
        return np.maximum(self._mean() * self._share(d, above=True) - d * self._sf(d), 0)

    def _excess_square_from(self, d: Array, square_above: Array) -> Array:
        """From the part of the mean square that comes from outcomes above d."""
        return np.maximum(square_above - d * (2 * self._mean() * self._share(d, above=True) - d * self._sf(d)), 0)

    def _limited_mean(self, d: Array) -> Array:
        return self._mean() * self._share(d, above=False) + d * self._sf(d)

    def _crps(self, y: Array) -> Array:
        return np.maximum(self._pair_min() - 2 * self._limited_mean(y) + y, 0)
