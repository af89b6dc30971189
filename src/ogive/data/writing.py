"""Writes files whole or not at all, and keeps users' text from being read as a formula."""

import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ogive.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")
#: What a spreadsheet takes for the start of a formula.
FORMULA_START = r"[=+\-@\t\r]"
_SHEET_ROWS, _CELL_LENGTH = 1_048_575, 32_767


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

    def is_text(column: "pd.Series[Any]") -> bool:
        return column.dtype.kind == "O" and pd.api.types.infer_dtype(column) not in ("date", "boolean", "bytes")

    text = [name for name, column in frame.items() if is_text(column)]
    return pyarrow.Table.from_pandas(frame.astype(dict.fromkeys(text, "string[pyarrow]")), preserve_index=False)


def write_delimited(parts: Iterable[pd.DataFrame], file: IO[bytes], separator: str = ",") -> None:
    """Text is quoted. Where a spreadsheet would evaluate it, it also gets the leading apostrophe that marks text."""
    import pyarrow
    from pyarrow import compute, csv

    def guarded(column: Any) -> Any:
        if pyarrow.types.is_timestamp(column.type):
            return pyarrow.array(column.to_pandas().astype("string"))
        if not (pyarrow.types.is_string(column.type) or pyarrow.types.is_large_string(column.type)):
            return column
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


def write_workbook(sheets: Mapping[str, Iterable[pd.DataFrame]], path: str | os.PathLike[str]) -> None:
    """A sheet for each table. Text is stored as text, whatever it looks like."""
    import xlsxwriter

    options = {
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
        "nan_inf_to_errors": True,
    }
    with replacing(path) as file, xlsxwriter.Workbook(file, options) as book:
        bold, text = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "@"})
        for name, parts in sheets.items():
            sheet, row = book.add_worksheet(name), 0
            sheet.freeze_panes(1, 0)
            for part in parts:
                if row + len(part) > _SHEET_ROWS or part.shape[1] > 16_384:
                    raise DataError(f"A sheet holds {_SHEET_ROWS:,} rows. Write this table as CSV or Parquet.")
                for j, (heading, column) in enumerate(part.items() if not row else ()):
                    widest = max(
                        len(str(cell)) for cell in [heading, *(column[:200] if column.dtype.kind == "O" else [])]
                    )
                    sheet.set_column(j, j, min(max(widest + 2, 13), 110))
                    sheet.write_string(0, j, str(heading), bold)
                for cells in part.astype(object).where(part.notna(), None).itertuples(index=False):
                    row += 1
                    for j, cell in enumerate(cells):
                        if isinstance(cell, str) and len(cell) > _CELL_LENGTH:
                            raise DataError(f"Row {row:,} of '{part.columns[j]}' has more text than a cell can hold.")
                        if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                            sheet.write_string(row, j, str(cell), text)
                        elif cell is not None:
                            sheet.write(row, j, cell)


def free_name(name: str, taken: Collection[str]) -> str:
    """The name of a column of figures, kept apart from the user's columns."""
    return free_name(f"{name}_", taken) if name in taken else name
