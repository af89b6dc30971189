"""Writes files whole or not at all, and keeps users' text from being read as a formula."""

import json
import math
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ogive.data.levels import plain
from ogive.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")
#: What a spreadsheet takes for the start of a formula.
FORMULA_START = r"[=+\-@\t\r]"
#: The objects that Arrow has a type for, as pandas names them.
_OF_ONE_KIND = ("date", "datetime", "time", "timedelta", "boolean", "bytes", "decimal")
_SHEET_ROWS, _CELL_LENGTH, _SHEET_DIGITS = 1_048_575, 32_767, 15


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise DataError(
            f"Cannot write {path}: " + ("it is a folder." if target.is_dir() else "its folder does not exist.")
        )
    if target.exists() and not target.is_file():
        # A device or a pipe must be written to, not replaced.
        with target.open("wb") as file:
            yield file
        return
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_table(parts: Iterable[pd.DataFrame], path: Path) -> None:
    """Write the parts of one table, in the format that the suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        write_workbook({"Sheet1": parts}, path)
        return
    with replacing(path) as file:
        if suffix in (".parquet", ".pq"):
            _write_parquet(parts, file)
        else:
            write_delimited(parts, file, "\t" if suffix == ".tsv" else ",")


def _write_parquet(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    import pyarrow.parquet

    tables = map(_arrow, parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _arrow(frame: pd.DataFrame) -> Any:
    import pyarrow

    def converted(column: "pd.Series[Any]") -> Any:
        if column.dtype == object and pd.api.types.infer_dtype(column) not in _OF_ONE_KIND:
            column = column.map(_as_text, na_action="ignore").astype("string[pyarrow]")
        elif column.dtype == object and any(isinstance(cell, datetime) for cell in column):
            column = column.astype("datetime64[us]")
        return pyarrow.array(column, from_pandas=True)

    return pyarrow.table([converted(column) for _, column in frame.items()], list(map(str, frame.columns)))


def _as_text(cell: Any) -> str:
    """For a cell whose kind the format lacks."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, float):
        return str(plain(cell))
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def _cells(column: "pd.Series[Any]") -> list[Any]:
    """Python's own objects, with None where a cell is missing."""
    if isinstance(column.dtype, pd.ArrowDtype):
        from ogive.data.arrow import to_series

        stored: Any = column.array.__arrow_array__()
        if stored.type == "float32":
            # Through text, a float32 0.1 becomes the float64 0.1.
            stored = stored.cast("string").cast("float64")
        if not str(getattr(stored.type, "extension_name", "")).startswith("pandas."):
            return stored.to_pylist()  # type: ignore[no-any-return]
        column = to_series(stored)
    return column.astype(object).where(column.notna(), None).tolist()


def write_delimited(parts: Iterable[pd.DataFrame], file: IO[bytes], separator: str = ",") -> None:
    """Text is quoted. Where a spreadsheet would evaluate it, it also gets the leading apostrophe that marks text."""
    import pyarrow
    from pyarrow import compute, csv, types

    from ogive.data.arrow import is_text, untouched

    def guarded(column: Any) -> Any:
        if types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if types.is_floating(column.type):
            return _in_full(column)
        if types.is_integer(column.type) or types.is_boolean(column.type):
            return column
        if types.is_timestamp(column.type):
            return pyarrow.array(column.to_pandas().astype("string"))
        if types.is_date(column.type):
            return column
        if not is_text(column.type):
            cells = _cells(untouched(column))
            column = pyarrow.array([None if cell is None else _as_text(cell) for cell in cells], pyarrow.string())
        with suppress(pyarrow.ArrowInvalid):
            column[:100].cast("float64")
            if compute.all(compute.is_finite(column.cast("float64"))).as_py():
                return column
        risky = compute.match_substring_regex(column, f"^{FORMULA_START}")
        if not compute.any(risky).as_py():
            return column
        risky = compute.and_not(risky, compute.match_substring_regex(column, r"^[-+]?[\d., ]*([eE][-+]?\d+)?%?$"))
        return compute.if_else(risky, compute.replace_substring_regex(column, "(?s)^(.)", r"'\1"), column)

    for i, table in enumerate(map(_arrow, parts)):
        names = guarded(pyarrow.array(table.column_names)).to_pylist()
        options = csv.WriteOptions(include_header=not i, delimiter=separator, batch_size=16_384)
        csv.write_csv(pyarrow.table([guarded(column) for column in table.columns], names), file, options)


def _in_full(numbers: Any) -> Any:
    """Arrow would write the policy number 20240000001 with an exponent."""
    from pyarrow import compute

    size = compute.abs(numbers)
    is_long = compute.and_(compute.greater_equal(size, 1e9), compute.less(size, 2.0**53))
    if not compute.any(is_long).as_py():
        return numbers
    is_whole = compute.and_(is_long, compute.equal(numbers, compute.trunc(numbers)))
    return compute.if_else(is_whole, numbers.cast("int64", safe=False).cast("string"), numbers.cast("string"))


def write_workbook(sheets: Mapping[str, Iterable[pd.DataFrame]], path: str | os.PathLike[str]) -> None:
    """A sheet for each table. Text is stored as text, whatever it looks like."""
    import xlsxwriter

    with replacing(path) as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        style = cache(lambda code: None if code is None else book.add_format({"num_format": code}))
        for name, parts in sheets.items():
            sheet, row = book.add_worksheet(name), 0
            sheet.freeze_panes(1, 0)
            for part in parts:
                if row + len(part) > _SHEET_ROWS or part.shape[1] > 16_384:
                    raise DataError(f"A sheet holds {_SHEET_ROWS:,} rows. Write this table as CSV or Parquet.")
                columns = [_cells(column) for _, column in part.items()]
                for j, heading in enumerate(part.columns if not row else ()):
                    widest = max(len(str(cell)) for cell in [heading, *columns[j][:200]] if not isinstance(cell, float))
                    sheet.set_column(j, j, min(max(widest + 2, 13), 110))
                    sheet.write_string(0, j, str(heading), bold)
                for cells in zip(*columns, strict=True):
                    row += 1
                    for j, cell in enumerate(cells):
                        value, code = _for_sheet(cell)
                        if isinstance(value, str) and len(value) > _CELL_LENGTH:
                            raise DataError(f"Row {row:,} of '{part.columns[j]}' has more text than a cell can hold.")
                        if value is not None:
                            (sheet.write_string if isinstance(value, str) else sheet.write)(row, j, value, style(code))


def _for_sheet(cell: Any) -> tuple[Any, str | None]:
    """The value to store and its number format. What a spreadsheet cannot hold exactly is stored as text."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None, None
    if isinstance(cell, float) and math.isfinite(cell):
        return cell, None
    if isinstance(cell, int) and abs(cell) < 10**_SHEET_DIGITS:
        return cell, None
    if isinstance(cell, Decimal) and len(cell.normalize().as_tuple().digits) <= _SHEET_DIGITS:
        return float(cell), ("0." + "0" * -int(cell.as_tuple().exponent)).rstrip(".")
    if isinstance(cell, date | time) and _fits_sheet(cell):
        if isinstance(cell, time):
            return cell, "hh:mm:ss"
        return cell, "yyyy-mm-dd hh:mm:ss" if isinstance(cell, datetime) and cell.time() != time() else "yyyy-mm-dd"
    if isinstance(cell, timedelta) and cell >= timedelta():
        return cell / timedelta(days=1), "[h]:mm:ss"
    return _as_text(cell), "@"


def _fits_sheet(moment: date | time) -> bool:
    """A sheet has no time zones, nothing finer than a millisecond, and a calendar that is right from 1901."""
    is_coarse = getattr(moment, "microsecond", 0) % 1000 == 0
    return getattr(moment, "tzinfo", None) is None and getattr(moment, "year", 1901) > 1900 and is_coarse
