"""The one reader of users' files."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from ogive.data import partitions
from ogive.data.arrow import untouched, with_exact_type
from ogive.data.cells import Spelling, Unusable, as_levels, as_text, typed
from ogive.data.folders import is_parquet
from ogive.data.numerals import evident_decimal, holds_text
from ogive.data.table import Dataset, Table, Views
from ogive.errors import DataError, listing, notice
from ogive.files.delimited import read_delimited
from ogive.files.grids import Grid, folded
from ogive.files.totals import Sheet
from ogive.files.workbooks import WORKBOOKS, read_workbook
from ogive.sources.workers import Cluster

#: Parquet with more rows than this is read in chunks.
LARGE_ROWS = 2_000_000
_SAS = {".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
#: The decimal mark is looked for in this many first rows of a file, and a total in this many last rows of a large one.
_SOME_ROWS = 1000


@dataclass(frozen=True)
class _Typing:
    """Gives each column of text its type when it is first used."""

    spelling: Spelling
    likely_decimal: str | None
    #: Whether the file is text throughout, and read whole. Its cells may then be stored as what they spell.
    is_delimited: bool = False
    is_workbook: bool = False

    @property
    def decimal(self) -> str:
        return self.spelling.decimal or self.likely_decimal or "."

    def __call__(self, cells: Table, written: Table) -> Table:
        text = self.text_of(cells)

        def is_text(name: str) -> bool:
            """Cells with no value to go by are refused first."""
            if self.is_workbook and pd.api.types.is_object_dtype(cells.dtype(name)):
                Unusable.refuse_any(cells, name)
            return holds_text(text.column(name))

        def read(name: str) -> "pd.Series[Any]":
            return typed(text, name, self.spelling, self.likely_decimal) if is_text(name) else text.column(name)

        def levels(name: str) -> "pd.Series[Any]":
            return as_levels(text, table, name) if is_text(name) else text.column(name)

        def stored(name: str) -> "pd.Series[Any]":
            return untouched(with_exact_type(pyarrow.array(written.column(name)), self.decimal))

        table = cells.mapped(read)
        table.views = Views(written, written.mapped(stored) if self.is_delimited else written, cells.mapped(levels))
        table.respelt = True
        return table

    def text_of(self, cells: Table) -> Table:
        """A workbook's column of mixed cells is read as the text that they would be in any other file."""
        return cells.mapped(lambda name: as_text(cells.column(name), self.decimal)) if self.is_workbook else cells


def read_file(path: Path, spelling: Spelling, wanted: Collection[str], amounts: Collection[str] = ()) -> Dataset:
    """Rows are numbered from 1, after the header, which is known by the `wanted` columns.

    `amounts` are those that must not take in a row of totals.
    """
    if str(path) != "-" and not path.exists():
        raise DataError(f"There is no file {path}.")
    if is_parquet(path):
        return _read_parquet(path, spelling, amounts)
    suffix, scratch = path.suffix.lower(), partitions.Scratch()
    if suffix in WORKBOOKS:
        grid = read_workbook(path, spelling.sheet, wanted, amounts)
    elif suffix in _SAS:
        grid = _read_sas(path, spelling.encoding)
    else:
        grid = read_delimited(path, spelling.encoding, wanted, scratch.path)
    typing = _Typing(spelling, evident_decimal(grid.cells[:_SOME_ROWS], grid.usual_decimal))
    if grid.rest is not None:
        return _read_large_text(path, grid.rest, scratch, typing, amounts)
    typing = replace(typing, is_delimited=suffix not in (*WORKBOOKS, *_SAS), is_workbook=suffix in WORKBOOKS)
    return _without_totals(cells := Table.of(grid.cells), cells, typing, amounts)


def _read_sas(path: Path, encoding: str | None) -> Grid:
    import pyreadstat

    try:
        frame: Any = getattr(pyreadstat, _SAS[path.suffix.lower()])(str(path), encoding=encoding)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(f"Cannot read {path} as a SAS file: {error}. Does it need --encoding?") from None
    return Grid(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), ".")


def _read_parquet(path: Path, spelling: Spelling, amounts: Collection[str]) -> Dataset:
    whole = partitions.read_parquet(path, _with_written, first=1)
    if len(whole) > LARGE_ROWS or isinstance(whole.chunks.workers, Cluster):
        typing = _Typing(spelling, evident_decimal(next(whole.chunks.stream(_head)), "."))
        return partitions.read_parquet(path, typing, first=1)
    parts = list(whole.chunks.stream(lambda part: part))
    cells = Table(whole.names, partial(_joined, parts), whole.in_memory().index).reserving(whole.reserved)
    written = cells.mapped(partial(_joined, [part.views.written for part in parts if part.views]))
    return _without_totals(cells, written, _Typing(spelling, evident_decimal(_head(cells), ".")), amounts)


def _with_written(cells: Table, written: Table) -> Table:
    cells.views = Views(written, written, cells.mapped(cells.column))
    return cells


def _head(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: table.column(name).iloc[:_SOME_ROWS] for name in _readable(table).names})


def _readable(table: Table) -> Table:
    """Without the columns that only some of a folder's files have. They are refused only if they are used."""
    lacking = set(table.names)
    for name in table.names:
        with suppress(DataError):
            table.column(name)
            lacking.remove(name)
    return table.without(lacking)


def _joined(parts: list[Table], name: str) -> "pd.Series[Any]":
    return parts[0].column(name) if len(parts) == 1 else pd.concat([part.column(name) for part in parts])


def _sheet(cells: Table, typing: _Typing, amounts: Collection[str]) -> Sheet:
    cells = _readable(cells)
    return Sheet(typing.text_of(cells), typing.decimal, [own for name in amounts for own in _matches(cells, name)])


def _without_totals(cells: Table, written: Table, typing: _Typing, amounts: Collection[str]) -> Table:
    if not typing.spelling.may_have_totals or not (totals := _sheet(cells, typing, amounts).total_rows()).any():
        return typing(cells, written)
    _tell_of_totals(cells.index[totals].tolist())
    return typing(cells.take(kept := np.flatnonzero(~totals)), written.take(kept))


def _tell_of_totals(rows: list[int]) -> None:
    notice(f"Left out row {listing(rows, 12)}, which holds totals. To keep every row, give --no-totals.")


def _read_large_text(
    path: Path, rest: Path, scratch: partitions.Scratch, typing: _Typing, amounts: Collection[str]
) -> Dataset:
    """Only the last row is checked for totals."""
    cells, table = (partitions.read_parquet(rest, finish, 1, scratch, str(path)) for finish in (None, typing))
    if not typing.spelling.may_have_totals:
        return table
    count = len(cells)
    tail = pd.concat(cells.chunks.stream(lambda part: _last_cells(part, count - _SOME_ROWS)))
    sheet = _sheet(Table.of(tail), typing, amounts)
    # The sums over the whole file cost a pass, so they wait until the last row looks large enough.
    if not (abs(sheet.numbers[-1]) > abs(np.nansum(sheet.numbers[:-1], axis=0)) / 2).any():
        return table
    head = _first_rows(cells, count - _SOME_ROWS).batches()
    earlier = head.reduce(lambda part: np.nansum(_sheet(part, typing, ()).numbers, axis=0))
    if not replace(sheet, earlier=earlier).total_rows()[-1]:
        return table
    _tell_of_totals([len(table)])
    return _first_rows(table, count - 1)


def _first_rows(table: Dataset, count: int) -> Dataset:
    return table.subset(table.positions().map(lambda rows: np.flatnonzero(rows < count)))


def _last_cells(part: Table, after: int) -> pd.DataFrame | None:
    rows = np.flatnonzero(part.index > after)
    return pd.DataFrame({name: part.column(name).iloc[rows] for name in part.names}) if len(rows) else None


def _matches(table: Dataset, name: str) -> list[str]:
    return [name] if name in table.names else [own for own in table.names if folded(own) == folded(name)]


def find_column(table: Dataset, name: str | None) -> str | None:
    """The column with this name, whatever its case and stray spaces."""
    if name is None:
        return None
    if len(matches := _matches(table, name)) > 1:
        raise DataError(f"'{name}' could be any of the columns {listing(matches)}. Spell it exactly.")
    table.require_column(matches[0] if matches else name)
    return matches[0]


def answering_to(table: Dataset, names: list[str]) -> Dataset:
    """The table, with its columns also under these spellings of their names."""
    aliases = {
        name: str(find_column(table, name)) for name in names if name not in table.names and _matches(table, name)
    }
    return table.with_aliases(aliases).reserving(aliases.values()) if aliases else table
