"""The rating values of a formula's columns, and how much volume the rows have at each."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.data.book import Book, volume
from ogive.data.levels import Level, plain
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.terms.factors import Bands, Categories, Levels, band_names
from ogive.terms.numbers import FEW_VALUES, Logarithm, Steps
from ogive.terms.spec import Formula, TermSpec, Variable
from ogive.terms.splines import Spline
from ogive.threads import threaded

#: The columns of one rating table.
Columns = tuple[str, ...]
#: Fractional values are listed only with this many rows each, or single rows would be put in the model.
_ROWS_A_VALUE = 5
#: On a log scale, this many values are listed for each factor of ten.
_A_DECADE = 20
_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Axis:
    """The values that are listed for one column. `None` stands for missing."""

    values: list[Level]
    is_number: bool
    #: For a number that is only used in bands, the name of the band that starts at each value.
    bands: list[Level] | None = None


#: An axis, and what gives each row's position on it.
_Placed = tuple[Axis, Callable[[Table], Codes]]


@dataclass(frozen=True)
class Volumes:
    axes: dict[str, Axis]
    #: For each table, the combinations that occur, as positions on the axes with a row for each, and their volumes.
    cells: dict[Columns, tuple[Codes, Array]]

    @classmethod
    def of(cls, formula: Formula, book: Book, factors: Collection[str] = ()) -> Volumes:
        """`factors` are columns that were factors in training, whatever type they have in this book."""
        uses: dict[str, set[Variable]] = {}
        for variable in formula.variables:
            for name in variable.inputs:
                # Whatever is done with the result, arithmetic reads its columns as plain numbers.
                use = Variable(name, Spline) if variable.is_computed else variable
                uses.setdefault(name, set()).add(use.under(Categories) if name in factors else use)
        each = threaded if (book.data.rows_in_memory or 0) > _WORTH_THREADS else map
        placed = dict(zip(uses, each(lambda name: _axis(name, uses[name], book), list(uses)), strict=True))
        keys = list(dict.fromkeys(map(columns_of, formula.terms)))
        cells = each(lambda key: _occupied({name: placed[name] for name in key}, book), keys)
        return cls({name: axis for name, (axis, _) in placed.items()}, dict(zip(keys, cells, strict=True)))


def columns_of(term: TermSpec) -> Columns:
    return tuple(sorted(set(term.columns)))


def _occupied(placed: Mapping[str, _Placed], book: Book) -> tuple[Codes, Array]:
    numbers = {name for name, (axis, _) in placed.items() if axis.is_number}
    columns = numbers, placed.keys() - numbers
    (axis, first), *others = placed.values()
    if not others:
        size = len(axis.values)
        return np.arange(size)[:, None], book.total(
            lambda table, rows: sum_by(first(table), rows.volume, size), *columns
        )

    def by_cell(table: Table, rows: Rows) -> "pd.Series[float]":
        return pd.Series(rows.volume).groupby([place(table) for _, place in placed.values()]).sum()

    sums = book.total(by_cell, *columns, merge=lambda a, b: a.add(b, fill_value=0)).sort_index()
    return sums.index.to_frame().to_numpy(dtype=np.int64), floats(sums)


def _axis(name: str, uses: set[Variable], book: Book) -> _Placed:
    data, functions = book.data, {variable.function for variable in uses}
    if Categories in functions or (functions & {None, Steps} and not data.is_numeric(name)):
        return Axis(data.levels(name), False), lambda table: table.factor(name).codes
    is_banded = len(uses) == 1 and functions == {Bands}
    values = None if is_banded else data.few_values(name, FEW_VALUES)
    if values is not None and (len(data) >= _ROWS_A_VALUE * len(values) or not (values % 1 > 0).any()):
        return Axis([None if np.isnan(own) else plain(own) for own in values], True), partial(_among, name, values)
    x = book.weighted(lambda table: table.numbers(name), volume, [name])
    low, high = x.extent()
    if is_banded:
        bands = Levels.fit(next(iter(uses)), book)
        edges = bands.variable.option("edges")
        starts = dict(zip(band_names(edges), map(plain, [_grid(low, high)[0], *edges]), strict=True))
        return Axis([starts.get(own) for own in bands.levels], True, bands.levels), partial(
            bands.codes, allow_unseen=False
        )
    # A positive number that spans orders of magnitude is listed evenly in its log.
    in_logs = low > 0 and (high > 100 * low or Logarithm in functions)
    if in_logs:
        steps = np.arange(np.floor(_A_DECADE * np.log10(low)), np.ceil(_A_DECADE * np.log10(high)) + 1)
        grid = floats([float(f"{10 ** (k / _A_DECADE):.2g}") for k in steps])
    else:
        grid = _grid(low, high)

    def nearest(table: Table) -> Codes:
        own = table.numbers(name)
        position = _A_DECADE * np.log10(own) - steps[0] if in_logs else (own - grid[0]) / (grid[1] - grid[0])
        return np.asarray(np.fmin(position + 0.5, len(grid)), dtype=np.intp)

    listed = [plain(value) for value in grid.tolist()]
    return Axis([*listed, None] if x.total(lambda own, _: np.isnan(own).sum()) else listed, True), nearest


def _among(name: str, values: Array, table: Table) -> Codes:
    codes, own = table.distinct(name)
    return codes if len(own) == len(values) else np.searchsorted(values, own)[codes]


def _grid(low: float, high: float) -> Array:
    """About 50 round numbers that cover the range."""
    span = (high - low or abs(high) or 1.0) / 50
    power = 10.0 ** np.floor(np.log10(span))
    step = power * next(multiple for multiple in (1, 2, 5, 10) if multiple * power >= span * (1 - 1e-9))
    first = np.floor(low / step)
    return floats([float(f"{k * step:.15g}") for k in np.arange(first, max(np.ceil(high / step), first + 1) + 1)])
