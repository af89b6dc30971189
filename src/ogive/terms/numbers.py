"""Variables that turn a number into one or more columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Mask, floats
from ogive.data.book import Book, Weigh, observations
from ogive.data.levels import label, plain
from ogive.data.table import Dataset, Table
from ogive.data.weighted import Weighted, quantiles, tally
from ogive.errors import DataError, listing, warn
from ogive.terms.block import Block
from ogive.terms.factors import MISSING_REMEDY
from ogive.terms.shrinkage import Lasso
from ogive.terms.spec import Coding, TermSpec, Variable

#: A number with at most this many distinct values is held as codes and a table.
FEW_VALUES = 256
#: With more distinct values than this, so many quantiles stand in for them.
_MANY_VALUES, _STAND_INS = 30_000, 1025


@dataclass(frozen=True)
class Numeric:
    """Reads a variable as numbers: its values, their logs, or the ranks of an ordered factor's levels."""

    variable: Variable
    #: The names of a factor's levels, in order.
    order: tuple[str, ...] | None = None

    @classmethod
    def of(cls, variable: Variable, data: Dataset) -> Numeric:
        return cls(variable, _order(variable, data) if variable.is_a(Steps) else None)

    def read(self, table: Table) -> Array:
        return self._values(self.variable.within(table))

    def _values(self, table: Table) -> Array:
        name = self.variable.column
        if self.order is not None:
            factor, rank = table.factor(name), {own: float(i) for i, own in enumerate(self.order)}
            x = floats([np.nan if level is None else rank.get(label(level), -1) for level in factor.levels])[
                factor.codes
            ]
            table.require(name, x != -1, "has a level that is not in the order", f"It is {listing(self.order)}")
            return x
        if self.variable.is_a(Logarithm):
            table.require(name, ~(table.numbers(name) <= 0), "is zero or negative, so has no log,")
            return np.log(table.numbers(name))
        return table.numbers(name)

    def require_known(self, table: Table, missing: Mask) -> None:
        """For a number that was never missing in training."""
        if missing.any():
            table.refuse(self.variable.inputs, missing, "is missing", MISSING_REMEDY)

    def observed(self, book: Book, weigh: Weigh) -> tuple[Weighted, bool]:
        """The values that are not missing, and whether any are."""
        columns = ([self.variable.column], []) if self.order is None else ([], [self.variable.column])
        return self._known(self.variable.on(book).weighted(self._values, weigh, *columns))

    def _known(self, x: Weighted) -> tuple[Weighted, bool]:
        missing, count = x.total(lambda own, _: (np.count_nonzero(np.isnan(own)), len(own)))
        if missing == count:
            raise DataError(f"Column '{self.variable.column}' is missing in every row. Leave it out of the formula.")
        return (x.where(lambda own: ~np.isnan(own)), True) if missing else (x, False)

    def distinct(self, book: Book, weigh: Weigh) -> tuple[Array, Array, bool]:
        """Each value that is not missing once, the weight at each, and whether any are missing."""
        own, name = self.variable.on(book), self.variable.column
        is_number = self.order is None or own.data.is_numeric(name)
        has_many = is_number and own.data.few_values(name, _MANY_VALUES) is None
        if has_many or self.order is not None or self.variable.is_a(Logarithm):
            x, has_missing = self.observed(book, weigh)
        else:
            x, has_missing = self._known(Weighted.of(*own.value_totals(name, weigh)))
        if not has_many:
            return *x.tally(), has_missing
        marks = x.quantiles(np.linspace(0, 1, _STAND_INS))
        marks[-1] = x.extent()[1]
        return *tally(marks, np.full(len(marks), x.mass / len(marks))), has_missing


@dataclass(frozen=True)
class Basis(Coding, ABC):
    """Functions of one number. Where training had missing values, a last column marks them and the others are 0."""

    has_missing: bool

    #: Its record in a model file: the kind, and the type of each field besides `variable` and `has_missing`.
    record: ClassVar[tuple[str, str]]

    @classmethod
    @abstractmethod
    def fit(cls, variable: Variable, book: Book, centred: bool) -> Self:
        """`centred` says that the model has the simpler terms into which a shift of the number spills."""

    @abstractmethod
    def _names(self) -> list[str]: ...

    @abstractmethod
    def _block(self, x: Array) -> Block: ...

    @property
    def number(self) -> Numeric:
        return Numeric(self.variable)

    @property
    def names(self) -> list[str]:
        return [*self._names(), f"{self.variable.label}[(missing)]"] if self.has_missing else self._names()

    @property
    def wiggly(self) -> Mask:
        """The columns that a smoothness penalty shrinks."""
        return np.zeros(len(self.names), dtype=bool)

    @property
    def rises(self) -> Array | None:
        """For a monotone curve, the square matrix whose product with the coefficients may not be negative."""
        return None

    def _complete(self, table: Table) -> Array:
        x = self.number.read(table)
        if not table.is_trusted and np.isnan(x.min(initial=0)):
            self.number.require_known(table, np.isnan(x))
        return x

    def _block_alone(self, x: Array) -> Block:
        """The same columns, in a form that may be quicker but that makes too large a table in a product."""
        return self._block(x)

    def block(self, table: Table, alone: bool = True) -> Block:
        make = self._block_alone if alone else self._block
        if not self.has_missing:
            return make(self._complete(table))
        missing = np.isnan(x := self.number.read(table))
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

    record = "linear", "centre:number scale:number"

    @classmethod
    def fit(cls, variable: Variable, book: Book, centred: bool) -> Self:
        x, has_missing = Numeric(variable).observed(book, observations)
        mean, sd = x.moments()
        if sd <= 1e-14 * abs(mean):
            mean, sd = x.extent()[1], 0.0
        return cls(variable, has_missing, mean if centred else 0.0, sd or abs(mean) or 1.0)

    def _names(self) -> list[str]:
        return [self.variable.label]

    def _block(self, x: Array) -> Block:
        return Block(None, ((x - self.centre) / self.scale)[:, None], _ONE)

    def times(self, table: Table, coefficient: float) -> Array:
        effect = self._complete(table) - self.centre
        effect *= coefficient / self.scale
        return effect


class Logarithm(Linear):
    name = "log"


def is_linear(variable: Variable) -> bool:
    """Whether, as a number, it has one coefficient."""
    return variable.function is None or variable.is_a(Linear)


_ONE = np.ones((1, 1))
#: The two constants of each step of the three-term recurrence.
_Recurrence = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Polynomial(Basis):
    """Polynomials that are uncorrelated, with variance 1, on the training rows."""

    centre: float
    scale: float
    steps: _Recurrence

    name = "poly"
    options = ("degree",)
    required = 1
    record = "polynomial", "centre:number scale:number steps:[[number]]"

    @classmethod
    def fit(cls, variable: Variable, book: Book, centred: bool) -> Self:
        x, has_missing = Numeric(variable).observed(book, observations)
        degree, (centre, scale) = variable.option("degree"), x.moments()
        values = variable.within(book.data).few_values(variable.column, degree + 1)
        if values is not None and np.count_nonzero(~np.isnan(values)) <= degree:
            raise DataError(
                f"Column '{variable.column}' has too few distinct values for a polynomial of degree {degree}."
            )
        z, steps = x.mapped(lambda own, weights: ((own - centre) / scale, weights)), _Recurrence()
        for _ in range(degree):
            steps = _extended(steps, z)
        return cls(variable, has_missing, centre, scale, steps)

    def _names(self) -> list[str]:
        return [f"{self.variable.label}[{power + 1}]" for power in range(len(self.steps))]

    def _block(self, x: Array) -> Block:
        columns = _polynomials((x - self.centre) / self.scale, self.steps)[1:]
        return Block(None, np.column_stack(columns), np.eye(len(self.steps)))


def _polynomials(z: Array, steps: _Recurrence) -> list[Array]:
    """From the constant upwards."""
    columns, last = [np.zeros(len(z)), np.ones(len(z))], 0.0
    for shift, norm in steps:
        columns.append(((z - shift) * columns[-1] - last * columns[-2]) / norm)
        last = norm
    return columns[1:]


def _extended(steps: _Recurrence, z: Weighted) -> _Recurrence:
    shift = z.mean_of(lambda own: own * _polynomials(own, steps)[-1] ** 2)
    return *steps, (shift, z.mean_of(lambda own: _polynomials(own, (*steps, (shift, 1.0)))[-1] ** 2) ** 0.5)


@dataclass(frozen=True)
class Steps(Basis):
    """A step up at each value of a number, or each level of an ordered factor, after the first."""

    edges: tuple[float, ...]
    #: The names of a factor's levels, in order. A number has none.
    order: tuple[str, ...] | None

    name = "fused"
    options = ("lam", "order")
    record = "steps", "edges:[number] order:[text]?"

    @classmethod
    def terms(cls, column: Variable, options: dict[str, Any]) -> list[TermSpec]:
        lam = options.pop("lam", None)
        variable = column.under(cls, **options)
        return [TermSpec((variable,), Lasso(variable.label, lam))]

    @classmethod
    def fit(cls, variable: Variable, book: Book, centred: bool) -> Self:
        number = Numeric.of(variable, book.data)
        values, totals, has_missing = number.distinct(book, observations)
        if len(values) > FEW_VALUES:
            values = np.unique(quantiles(values, totals, np.arange(100) / 100))
        return cls(variable, has_missing, tuple(values[1:].tolist()), number.order)

    @property
    def number(self) -> Numeric:
        return Numeric(self.variable, self.order)

    @property
    def reads_levels(self) -> bool:
        return self.order is not None

    def _names(self) -> list[str]:
        starts = [plain(edge) if self.order is None else self.order[int(edge)] for edge in self.edges]
        return [f"{self.variable.label}[>={start}]" for start in starts]

    def _block(self, x: Array) -> Block:
        codes = np.searchsorted(self.edges, x, side="right").astype(np.int32)
        return Block(codes[:, None], None, np.tri(len(self.edges) + 1, len(self.edges), -1))


def _order(variable: Variable, table: Dataset) -> tuple[str, ...] | None:
    if (given := variable.option("order")) is not None:
        return tuple(label(plain(level)) for level in given)
    if variable.is_computed or table.is_numeric(variable.column):
        return None
    names = tuple(label(level) for level in table.levels(variable.column) if level is not None)
    evident = getattr(table.dtype(variable.column), "ordered", False) or all(len(n) == 1 or n.isdigit() for n in names)
    if not evident:
        warn(
            f"{variable.label} takes its levels in the order {listing(names, 12)}. If that is wrong, give order=[...]."
        )
    return names
