"""The one reader of users' files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.chunked import Local, each, gathered, positions, stream
from ogive.data import grids, partitions
from ogive.data.cells import Spelling, evident_decimal, holds_text, typed
from ogive.data.chunked_table import ChunkedTable
from ogive.data.table import Table, as_table
from ogive.data.totals import total_rows
from ogive.errors import DataError, listing

#: Parquet with more rows than this is read in chunks.
LARGE_ROWS = 2_000_000


@dataclass(frozen=True)
class _Typing:
    """Gives each column of text its type when it is first used."""

    spelling: Spelling
    likely_decimal: str | None

    def __call__(self, cells: Table) -> Table:
        def read(name: str) -> "pd.Series[Any]":
            return (
                typed(cells, name, self.spelling, self.likely_decimal)
                if holds_text(cells.column(name))
                else cells.column(name)
            )

        table = Table(cells.names, read, cells.index)
        table.as_written, table.respelt = cells, True
        return table


def read_file(path: Path, spelling: Spelling, tell: Callable[[str], None], amount: str | None = None) -> Table:
    """Rows are numbered from 1, after the header. `amount` is a column that a row of totals would sum."""
    if str(path) != "-" and not path.exists():
        raise DataError(f"There is no file {path}.")
    suffix, scratch = path.suffix.lower(), partitions.Scratch()
    if suffix in partitions.SUFFIXES or path.is_dir():
        whole = partitions.read_parquet(path, first=1)
        if len(whole) > LARGE_ROWS or not isinstance(whole.chunks.runner, Local):
            head = next(stream(_head, whole))
            return partitions.read_parquet(path, _Typing(spelling, evident_decimal(head, ".")), 1)
        cells = Table(whole.names, partial(_joined, list(stream(lambda part: part, whole))), whole.index)
        grid = grids.Grid(_head(cells), ".")
    else:
        workbook = suffix in grids.WORKBOOKS
        grid = (
            grids.read_workbook(path, spelling, amount)
            if workbook
            else grids.read_delimited(path, spelling, scratch.path)
        )
        cells = as_table(grid.cells.set_axis(pd.RangeIndex(1, len(grid.cells) + 1)))
    typing = _Typing(spelling, evident_decimal(grid.cells, grid.usual_decimal))
    table = typing(cells) if grid.rest is None else partitions.read_parquet(grid.rest, typing, 1, scratch, str(path))
    matches = [] if amount is None else _matches(table, amount)
    amount = matches[0] if len(matches) == 1 else None
    if grid.rest is not None:
        if not _ends_in_total(table, amount):
            return table
        tell(f"Left out row {len(table)}, which holds totals.")
        return table.take(np.flatnonzero(positions(table) < len(table) - 1))
    totals = total_rows(cells, None if amount is None else partial(_numbers_of, table, amount))
    if not totals.any():
        return table
    tell(f"Left out row {listing(cells.index[totals].tolist(), 12)}, which holds totals.")
    return typing(cells.take(np.flatnonzero(~totals)))


def _head(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: table.column(name)[:1000] for name in table.names})


def _joined(parts: list[Table], name: str) -> "pd.Series[Any]":
    return parts[0].column(name) if len(parts) == 1 else pd.concat([part.column(name) for part in parts])


def _numbers_of(table: Table, name: str) -> Any:
    try:
        return table.numbers(name)
    except DataError:
        # The word Total may stand in this very column. Any real fault comes up when the column is used.
        return np.full(len(table), np.nan)


def _ends_in_total(table: Table, amount: str | None) -> bool:
    """For a chunked file, from its last rows and the sum of the others."""

    def written(part: Table) -> pd.DataFrame | None:
        return (
            pd.DataFrame({name: (part.as_written or part).column(name) for name in part.names}) if len(part) else None
        )

    last = positions(table) >= len(table) - 1000
    cells = as_table(pd.concat([own for own in stream(written, table.take(np.flatnonzero(last))) if own is not None]))
    if (labelled := bool(total_rows(cells, None)[-1])) or amount is None:
        return labelled
    try:
        amounts = each(np.nan_to_num, table.numbers(amount))
    except DataError:
        return False
    tail = gathered(amounts[last])
    tail[0] += amounts[~last].sum()
    return bool(total_rows(cells, lambda: tail)[-1])


def _matches(table: Table, name: str) -> list[str]:
    return [name] if name in table.names else [own for own in table.names if _folded(own) == _folded(name)]


def _folded(name: str) -> str:
    return " ".join(name.lower().split())


def find_column(table: Table, name: str | None) -> str | None:
    """The column with this name, whatever its case and stray spaces."""
    if name is None:
        return None
    if len(matches := _matches(table, name)) > 1:
        raise DataError(f"'{name}' could be any of the columns {listing(matches)}. Spell it exactly.")
    table.require_column(matches[0] if matches else name)
    return matches[0]


def answering_to(table: Table, names: list[str]) -> Table:
    """The table, with its columns also under these spellings of their names."""
    aliases = {
        name: str(find_column(table, name)) for name in names if name not in table.names and _matches(table, name)
    }
    if not aliases:
        return table
    if isinstance(table, ChunkedTable):
        return ChunkedTable([*table.names, *aliases], each(answering_to, table, names), table.respelt).reserving(
            aliases.values()
        )
    renamed = table.derived([*table.names, *aliases], lambda name: table.column(aliases.get(name, name)), table.index)
    renamed.as_written = table.as_written
    return renamed.reserving(aliases.values())
