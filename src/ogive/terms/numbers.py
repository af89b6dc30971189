"""Variables that turn a number into one or more columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Mask, dot, floats, moments, sum_by
from ogive.chunked import filled, pick
from ogive.data.levels import label, plain
from ogive.data.table import Table
from ogive.errors import DataError, listing, warn
from ogive.quantiles import quantiles, tally
from ogive.terms.block import Block
from ogive.terms.factors import MISSING_REMEDY
from ogive.terms.spec import Variable

#: A number with at most this many distinct values is held as codes and a table.
FEW_VALUES = 256
_MANY_VALUES = 30_000


def read_numbers(variable: Variable, table: Table) -> Array:
    x = variable.within(table).numbers(variable.column)
    if variable.function != "log":
        return x
    table.require(variable.column, ~(x <= 0), "is zero or negative, so has no log,")
    return np.log(x)


def require_known(variable: Variable, table: Table, missing: Mask) -> None:
    """For a number that was never missing in training."""
    if missing.any():
        table.refuse(variable.inputs, missing, "is missing", MISSING_REMEDY)


def observed(variable: Variable, x: Array, weights: Array) -> tuple[Array, Array, bool]:
    """The values that are not missing, their weights, and whether any are missing."""
    missing = np.isnan(x)
    if missing.all():
        raise DataError(f"Column '{variable.column}' is missing in every row. Leave it out of the formula.")
    return (x[~missing], weights[~missing], True) if missing.any() else (x, weights, False)


def spread_of(variable: Variable, table: Table, x: Array, weights: Array) -> tuple[Array, Array, bool]:
    """What `observed` gives, with each value once. For a number with very many values, its quantiles stand in.

    `x` is the column, or a rising function of it.
    """
    table = variable.within(table)
    numeric = variable.function != "fused" or table.is_numeric(variable.column)
    if numeric and table.few_values(variable.column, _MANY_VALUES) is None:
        x, weights, has_missing = observed(variable, x, weights)
        marks = quantiles(x, weights, np.linspace(0, 1, 1025))
        marks[-1] = x.max()
        return *tally(marks, np.full(len(marks), weights.sum() / len(marks))), has_missing
    if numeric and x is table.numbers(variable.column):
        codes, values = table.distinct(variable.column)
        return observed(variable, values, sum_by(codes, weights))
    return observed(variable, *tally(x, weights))


@dataclass(frozen=True)
class Basis(ABC):
    """Functions of one number. Where training had missing values, a last column marks them and the others are 0."""

    variable: Variable
    has_missing: bool

    @abstractmethod
    def _names(self) -> list[str]: ...

    @abstractmethod
    def _block(self, x: Array) -> Block: ...

    def read(self, table: Table) -> Array:
        return read_numbers(self.variable, table)

    @property
    def names(self) -> list[str]:
        return self._names() + [f"{self.variable.label}[(missing)]"] * self.has_missing

    @property
    def wiggly(self) -> Mask:
        """The columns that a smoothness penalty shrinks."""
        return np.zeros(len(self.names), dtype=bool)

    def _complete(self, table: Table) -> Array:
        x = self.read(table)
        if not table.is_trusted and np.isnan(x.min(initial=0)):
            require_known(self.variable, table, np.isnan(x))
        return x

    def _block_alone(self, x: Array) -> Block:
        """The same columns, in a form that may be quicker but that makes too large a table in a product."""
        return self._block(x)

    def block(self, table: Table, alone: bool = True) -> Block:
        make = self._block_alone if alone else self._block
        if not self.has_missing:
            return make(self._complete(table))
        missing = np.isnan(x := self.read(table))
        block = make(np.where(missing, 0.0, x))
        last = block.table.shape[0]
        values = np.column_stack([block.full_values() * ~missing[:, None], missing])
        codes = None if block.codes is None else np.pad(block.codes, ((0, 0), (0, 1)), constant_values=last)
        return Block(codes, values, sparse.block_diag([sparse.csr_array(block.table), [[1.0]]], format="csr"))


@dataclass(frozen=True)
class Linear(Basis):
    """(x - centre) / scale, so that a fit does not depend on units. Reported coefficients are for x itself."""

    centre: float
    scale: float
    mean: float

    @classmethod
    def fit(cls, variable: Variable, table: Table, weights: Array, centred: bool) -> "Linear":
        x, weights, has_missing = observed(variable, read_numbers(variable, table), weights)
        mean, sd = moments(x, weights)
        if sd <= 1e-14 * abs(mean):
            mean, sd = float(x.max()), 0.0
        return cls(variable, has_missing, mean if centred else 0.0, sd or abs(mean) or 1.0, mean)

    def _names(self) -> list[str]:
        return [self.variable.label]

    def _block(self, x: Array) -> Block:
        return Block(None, ((x - self.centre) / self.scale)[:, None], _ONE)

    def times(self, table: Table, coefficient: float) -> Array:
        effect = self._complete(table) - self.centre
        effect *= coefficient / self.scale
        return effect


_ONE = np.ones((1, 1))


@dataclass(frozen=True)
class Polynomial(Basis):
    """Polynomials that are uncorrelated, with variance 1, on the training rows."""

    centre: float
    scale: float
    #: The two constants of each step of the three-term recurrence.
    steps: tuple[tuple[float, float], ...]

    @classmethod
    def fit(cls, variable: Variable, table: Table, weights: Array) -> "Polynomial":
        x, weights, has_missing = observed(variable, read_numbers(variable, table), weights)
        degree, (centre, scale) = variable.option("degree"), moments(x, weights)
        values = variable.within(table).few_values(variable.column, degree + 1)
        if values is not None and np.count_nonzero(~np.isnan(values)) <= degree:
            raise DataError(
                f"Column '{variable.column}' has too few distinct values for a polynomial of degree {degree}."
            )
        z, share = (x - centre) / scale, weights / weights.sum()
        before, current, norm, steps = filled(z, 0.0), filled(z, 1.0), 0.0, []
        for _ in range(degree):
            shift = dot(share, z * current**2)
            raised = (z - shift) * current - norm * before
            norm = dot(share, raised**2) ** 0.5
            before, current = current, raised / norm
            steps.append((shift, norm))
        return cls(variable, has_missing, centre, scale, tuple(steps))

    def _names(self) -> list[str]:
        return [f"{self.variable.label}[{power + 1}]" for power in range(len(self.steps))]

    def _block(self, x: Array) -> Block:
        z, columns, last = (x - self.centre) / self.scale, [np.zeros(len(x)), np.ones(len(x))], 0.0
        for shift, norm in self.steps:
            columns.append(((z - shift) * columns[-1] - last * columns[-2]) / norm)
            last = norm
        return Block(None, np.column_stack(columns[2:]), np.eye(len(self.steps)))


@dataclass(frozen=True)
class Steps(Basis):
    """A step up at each value of a number, or each level of an ordered factor, after the first."""

    edges: tuple[float, ...]
    #: The names of a factor's levels, in order. A number has none.
    order: tuple[str, ...] | None

    @classmethod
    def fit(cls, variable: Variable, table: Table, weights: Array) -> "Steps":
        order = _order(variable, table)
        values, totals, has_missing = spread_of(variable, table, cls(variable, True, (), order).read(table), weights)
        if len(values) > FEW_VALUES:
            values = np.unique(quantiles(values, totals, np.arange(100) / 100))
        return cls(variable, has_missing, tuple(values[1:].tolist()), order)

    def read(self, table: Table) -> Array:
        if self.order is None:
            return super().read(table)
        factor, rank = table.factor(self.variable.column), {name: float(i) for i, name in enumerate(self.order)}
        x = pick(
            floats([np.nan if level is None else rank.get(label(level), -1) for level in factor.levels]), factor.codes
        )
        table.require(
            self.variable.column, x != -1, "has a level that is not in the order", f"It is {listing(self.order)}"
        )
        return x

    def _names(self) -> list[str]:
        starts = [plain(edge) if self.order is None else self.order[int(edge)] for edge in self.edges]
        return [f"{self.variable.label}[>={start}]" for start in starts]

    def _block(self, x: Array) -> Block:
        codes = np.searchsorted(self.edges, x, side="right").astype(np.int32)
        return Block(codes[:, None], None, np.tri(len(self.edges) + 1, len(self.edges), -1))


def _order(variable: Variable, table: Table) -> tuple[str, ...] | None:
    if (given := variable.option("order")) is not None:
        return tuple(label(plain(level)) for level in given)
    if variable.is_computed or table.is_numeric(variable.column):
        return None
    names = tuple(label(level) for level in table.factor(variable.column).levels if level is not None)
    evident = getattr(table.dtype(variable.column), "ordered", False) or all(len(n) == 1 or n.isdigit() for n in names)
    if not evident:
        warn(
            f"{variable.label} takes its levels in the order {listing(names, 12)}. If that is wrong, give order=[...]."
        )
    return names
