"""Reads CSV and Parquet files."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array
from ogive.data.cells import tidy, typed
from ogive.data.table import Table, as_table
from ogive.errors import DataError

_TOTAL = r"(grand )?totals?:?|totaal|totale|sum|summe|somme|gesamt"


def read_file(path: Path, response: str, encoding: str, decimal: str | None, tell: Callable[[str], None]) -> Table:
    """The file's columns, each given its type when it is first used. Rows are numbered from 1, after the header."""
    if decimal not in (None, ".", ","):
        raise DataError(f"The decimal mark is . or , but not {decimal!r}.")
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
        raise DataError(f"Cannot read {path.suffix} files. Save the table as plain CSV or as Parquet.")
    if path.suffix.lower() in (".parquet", ".pq"):
        frame, separator = _read_parquet(path), ","
    else:
        frame, separator = _read_delimited(path, encoding)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    raw = as_table(frame)
    text = {
        name for name in raw.names if pd.api.types.infer_dtype(raw.column(name), skipna=True) in ("string", "empty")
    }
    # Where commas separate cells, or other cells have a plain decimal point, 1.204 is not a thousand.
    likely = "." if separator == "," else _evident_decimal(frame[[name for name in raw.names if name in text]])

    def with_types(cells: Table) -> Table:
        return Table(
            cells.names,
            lambda name: typed(cells, name, decimal, likely) if name in text else cells.column(name),
            cells.index,
        )

    table = with_types(raw)
    if _ends_in_totals(raw, table.numbers(find_column(table, response) or response)):
        tell("Left out the last row, which holds totals.")
        return with_types(raw.take(slice(0, -1)))
    return table


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow

    try:
        frame = pd.read_parquet(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {path} as Parquet: {error}") from None
    return frame.reset_index(drop=frame.index.names == [None])


def _read_delimited(path: Path, encoding: str) -> tuple[pd.DataFrame, str]:
    import duckdb

    try:
        content = path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding} text ({error}). Name its encoding, as in --encoding cp1252 or utf-16."
        ) from None
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        plain = Path(folder) / "table.csv"
        plain.write_text(re.sub(r"(?m)^ +$", "", content), "utf-8", newline="\n")
        options = "all_varchar = true, header = false, comment = '', sample_size = -1"
        try:
            separator = connection.execute(f"select Delimiter from sniff_csv(?, {options})", [str(plain)]).fetchall()[
                0
            ][0]
            rows: Any = connection.sql(f"from read_csv(?, {options})", params=[str(plain)]).to_arrow_table()
        except duckdb.Error as error:
            cause = str(error).split("\n")[0].replace(str(plain), str(path))
            raise DataError(
                f"Cannot read {path} as a table. Does every row have the same number of cells? ({cause})"
            ) from None
    return _with_header(rows.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow")), path), separator


def _with_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Drops what a spreadsheet leaves round a table: titles above it, and empty rows and columns."""
    filled = pd.DataFrame({name: cells[name].str.strip().fillna("") != "" for name in cells})
    cells, filled = (frame.loc[filled.any(axis=1), filled.any(axis=0)] for frame in (cells, filled))
    widths = filled.sum(axis=1).to_numpy()
    if len(cells) < 2:
        raise DataError(f"{path} has no rows of data under a header.")
    top = int(np.argmax(widths > widths[:20].max() / 2))
    names = [
        name if isinstance(name, str) else f"Unnamed: {j}"
        for j, name in enumerate(tidy(cells.iloc[top].astype("string")))
    ]
    return cells.iloc[top + 1 :].set_axis(names, axis=1)


def _evident_decimal(text: pd.DataFrame) -> str | None:
    """The mark that some cell uses before other than three digits, if all such cells agree."""
    cells = pd.Series(text.head(1000).to_numpy().ravel(), dtype="string")
    marks = set(cells.str.extract(r"^\s*-?(?:\d+([.,])(?:\d\d?|\d{4,})|0([.,])\d+)\s*$").stack().dropna())
    return str(marks.pop()) if len(marks) == 1 else None


def _ends_in_totals(raw: Table, y: Array) -> bool:
    """Whether the last row calls itself a total, or holds the sum of the responses above it."""
    if len(raw) < 3:
        return False
    last = [str(raw.column(name).iloc[-1]).strip() for name in raw.names]
    labels = [name for name, cell in zip(raw.names, last, strict=True) if re.fullmatch(_TOTAL, cell, re.IGNORECASE)]
    if any((raw.column(name) == raw.column(name).iloc[-1]).sum() == 1 for name in labels):
        return True
    return (
        bool(np.count_nonzero(np.nan_to_num(y[:-1])) > 9)
        and bool(y[-1])
        and bool(np.isclose(y[-1], np.nansum(y[:-1]), rtol=1e-5))
    )


def find_column(table: Table, name: str | None) -> str | None:
    """The column with this name, whatever its case and stray spaces."""
    if name is None or name in table.names:
        return name
    matches = [column for column in table.names if column.strip().lower() == name.strip().lower()]
    if len(matches) != 1:
        table.column(name)
    return matches[0]
