"""The rating values of a formula's columns, and how much volume the rows have at each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, extent, floats, sum_by
from ogive.chunked import total
from ogive.data.levels import Level, plain
from ogive.data.table import Table
from ogive.terms.factors import Levels, band_names
from ogive.terms.numbers import FEW_VALUES
from ogive.terms.spec import Formula, TermSpec, Variable
from ogive.threads import threaded

#: The columns of one rating table.
Columns = tuple[str, ...]


@dataclass(frozen=True)
class Axis:
    """The values that are listed for one column. `None` stands for missing."""

    values: list[Level]
    is_number: bool
    #: For a number that is only used in bands, the name of the band that starts at each value.
    bands: list[Level] | None = None


@dataclass(frozen=True)
class Census:
    axes: dict[str, Axis]
    #: For each table, the combinations that occur, as positions on the axes with a row for each, and their volumes.
    cells: dict[Columns, tuple[Codes, Array]]

    @classmethod
    def take(cls, formula: Formula, table: Table, volume: Array, factors: Collection[str] = ()) -> "Census":
        """`factors` are columns that were factors in training, whatever type they have in this table."""
        uses: dict[str, list[tuple[Variable, TermSpec]]] = {}
        for term in formula.terms:
            for variable in term.variables:
                for name in variable.inputs:
                    # Whatever is done with the result, arithmetic reads its columns as plain numbers.
                    use = Variable("s", name) if variable.is_computed else variable
                    uses.setdefault(name, []).append((use.under("C") if name in factors else use, term))
        spread = threaded if table.is_in_memory and len(table) > 50_000 else map
        read = dict(zip(uses, spread(lambda name: _axis(name, uses[name], table, volume), list(uses)), strict=True))
        cells = {}
        for key in dict.fromkeys(columns_of(term) for term in formula.terms):
            cells[key] = _occupied([read[name][1] for name in key], [len(read[name][0].values) for name in key], volume)
        return cls({name: axis for name, (axis, _) in read.items()}, cells)


def columns_of(term: TermSpec) -> Columns:
    return tuple(sorted(set(term.columns)))


def _occupied(codes: Sequence[Codes], sizes: Sequence[int], volume: Array) -> tuple[Codes, Array]:
    if len(codes) == 1:
        return np.arange(sizes[0])[:, None], sum_by(codes[0], volume, sizes[0])
    sums = total(_by_cell, list(codes), volume, merge=lambda a, b: a.add(b, fill_value=0)).sort_index()
    return sums.index.to_frame().to_numpy(dtype=np.int64), floats(sums)


def _by_cell(codes: list[Codes], volume: Array) -> "pd.Series[float]":
    return pd.Series(volume).groupby(codes).sum()


def _axis(name: str, uses: Sequence[tuple[Variable, TermSpec]], table: Table, volume: Array) -> tuple[Axis, Codes]:
    """The axis, and the position on it of each row."""
    variables = {variable for variable, _ in uses}
    if any(v.function == "C" or (v.function in ("", "fused") and not table.is_numeric(name)) for v in variables):
        factor = table.factor(name)
        return Axis(factor.levels, False), factor.codes
    x = table.numbers(name)
    low, high = extent(x)
    if len(variables) == 1 and (only := variables.pop()).function == "band":
        levels, edges = Levels.fit(only, table, volume), only.option("edges")
        codes = levels.codes(table, False)
        starts = dict(zip(band_names(edges), [_grid(low, high)[0], *edges], strict=True))
        firsts = [starts[name] for name in levels.levels if name is not None]
        return Axis([*map(plain, firsts), *[None] * (None in levels.levels)], True, levels.levels), codes
    values = table.few_values(name, FEW_VALUES)
    # Values that only a row or two have would put those rows in the model.
    if values is not None and (len(x) >= 5 * len(values) or (values[~np.isnan(values)] % 1 == 0).all()):
        return Axis([None if np.isnan(value) else plain(value) for value in values], True), table.distinct(name)[0]
    # A positive number that spans orders of magnitude is listed evenly in its log.
    if low > 0 and (high > 100 * low or any(v.function == "log" for v, _ in uses)):
        steps = np.arange(np.floor(20 * np.log10(low)), np.ceil(20 * np.log10(high)) + 1)
        grid, position = floats([float(f"{10 ** (k / 20):.2g}") for k in steps]), 20 * np.log10(x) - steps[0]
    else:
        grid = _grid(low, high)
        position = (x - grid[0]) / (grid[1] - grid[0])
    listed = [*map(plain, grid.tolist()), *[None] * bool(np.isnan(x).any())]
    return Axis(listed, True), np.fmin(position + 0.5, len(grid)).astype(np.intp)


def _grid(low: float, high: float) -> Array:
    """About 50 round numbers that cover the range."""
    span = (high - low or abs(high) or 1.0) / 50
    power = 10.0 ** np.floor(np.log10(span))
    step = power * next(multiple for multiple in (1, 2, 5, 10) if multiple * power >= span * (1 - 1e-9))
    first = np.floor(low / step)
    return floats([float(f"{k * step:.15g}") for k in np.arange(first, max(np.ceil(high / step), first + 1) + 1)])
