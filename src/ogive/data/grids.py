"""The cells of a delimited file or a workbook, as they were written, under their header."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow

from ogive.data.cells import Spelling, tidy
from ogive.data.partitions import CHUNK_ROWS
from ogive.errors import DataError, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: A workbook is read whole, so this bounds its size, unpacked.
MOST_WORKBOOK_BYTES = 2**31
#: Text up to this size is held in memory, and beyond it is read in chunks.
LARGE_TEXT = 100_000_000
_HEAD = 2000
_BLANK_LINE = re.compile("\n[ \t\x1a]*(?=\n)")


@dataclass(frozen=True)
class Grid:
    """All the rows or, if `rest` is a Parquet file of all of them, the first few."""

    cells: pd.DataFrame
    #: The decimal mark that is usual in this kind of file, if there is one.
    usual_decimal: str | None
    rest: Path | None = None


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"{path} holds {len(names)} files ({listing(names)}). Unpack the one to read.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pyarrow.input_stream(str(path), "zstd"),
    ".zip": _only_member,
}


def _copy_as_utf8(path: Path, encoding: str | None, plain: Path) -> None:
    opener = _OPENERS.get(path.suffix.lower(), partial(open, mode="rb"))
    try:
        source: Any = sys.stdin.buffer if str(path) == "-" else opener(path)
        with io.BufferedReader(source) as raw:
            # Without a name, the byte-order mark tells the encoding, and otherwise it is UTF-8.
            encoding = encoding or json.detect_encoding(raw.peek(4)[:4])
            with plain.open("w", encoding="utf-8", newline="\n") as out, io.TextIOWrapper(raw, encoding) as text:
                while lines := text.read(2**22) + text.readline():
                    out.write(_BLANK_LINE.sub("", f"\n{lines}\n")[1:])
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding} text ({error}). Name its encoding, as in --encoding cp1252."
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot unpack {path}: {error}.") from None


def read_delimited(path: Path, spelling: Spelling, scratch: Path) -> Grid:
    import duckdb

    _copy_as_utf8(path, spelling.encoding, plain := scratch / "table.csv")
    size = plain.stat().st_size
    large, whole = size > LARGE_TEXT, size < 2_000_000
    source = f"?, all_varchar = true, header = false, comment = '', sample_size = {-1 if whole else 10_000}"
    settings: Any = {"memory_limit": "600MB", "temp_directory": str(scratch)} if large else {}
    with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as connection:
        try:
            connection.execute("set enable_progress_bar = false")
            sniffed = connection.execute(f"select Delimiter, SkipRows, Quote from sniff_csv({source})", [str(plain)])
            separator, skipped, quote = sniffed.fetchall()[0]
            # The first quoted cell may lie beyond the rows that were sniffed.
            source += "" if whole or quote in ('"', "'") else """, quote = '"', escape = '"' """
            rows: Any = connection.sql(f"from read_csv({source}, hive_partitioning = false)", params=[str(plain)])
            if skipped > 10:
                raise duckdb.Error(f"The first {skipped:,} lines have another number of cells than the rest")
            if not large:
                cells = rows.to_arrow_table().to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
                return Grid(_under_header(cells, path), "." if separator == "," else None)
            head = _to_parquet(rows.to_arrow_reader(CHUNK_ROWS // 2), path, scratch / "table.parquet")
        except (duckdb.Error, OSError, pyarrow.ArrowException) as error:
            cause = str(error).split("\n")[0].replace(str(plain), str(path))
            raise DataError(
                f"Cannot read {path} as a table. Does every row have the same number of cells? ({cause})"
            ) from None
        finally:
            plain.unlink()
    return Grid(head, "." if separator == "," else None, scratch / "table.parquet")


def _to_parquet(batches: Any, path: Path, target: Path) -> pd.DataFrame:
    from pyarrow import compute, parquet

    batch = batches.read_next_batch()
    cells = batch.slice(0, _HEAD).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    top, names = _header(cells, path)
    schema = pyarrow.schema([(name, pyarrow.string()) for name in names.values()])
    repeating = [name for key, name in names.items() if cells[key].nunique() < len(cells) / 2]
    with parquet.ParquetWriter(target, schema, use_dictionary=repeating, write_statistics=False) as writer:
        for part in (own for source in ([batch.slice(top + 1)], batches) for own in source):
            part = pyarrow.record_batch(part.select(list(names)).columns, schema)
            filled = np.logical_or.reduce([compute.is_valid(column).to_numpy(False) for column in part.columns])
            writer.write_batch(part if filled.all() else part.filter(filled))
    return _under_header(cells, path)


def _filled(cells: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: cells[name].str.strip().fillna("") != "" for name in cells}, dtype=bool)


def _header(cells: pd.DataFrame, path: Path) -> tuple[int, dict[Any, str]]:
    """The position of the header, below any titles, and the name of each column that is not empty."""
    filled = _filled(cells[:_HEAD])
    widths = filled.sum(axis=1).to_numpy()
    if np.count_nonzero(widths) < 2:
        raise DataError(f"{path} has no rows of data under a header.")
    top = int(np.argmax(widths > widths[widths > 0][:20].max() / 2))
    names = zip(cells.columns, tidy(cells.iloc[top].astype("string"), keep_words=True), strict=True)
    return top, {
        key: name if isinstance(name, str) else f"Unnamed: {j}"
        for j, (key, name) in enumerate(names)
        if isinstance(name, str) or _filled(cells[[key]][top:]).any().item()
    }


def _under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Drops what a spreadsheet leaves round a table: titles above it, and empty rows and columns."""
    top, names = _header(cells, path)
    body = cells.iloc[top + 1 :][list(names)]
    # Where the first column is full, no row is empty.
    if not _filled(body.iloc[:, :1]).all().item():
        body = body[_filled(body).any(axis=1)]
    return body.set_axis(list(names.values()), axis=1)


def read_workbook(path: Path, spelling: Spelling, wanted: str | None) -> Grid:
    """The sheet that is named, or else the only one with a table, or the only one that has the column `wanted`."""
    import python_calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_WORKBOOK_BYTES:
                    raise DataError(f"{path} unpacks to over the limit of 2 GiB. Save it as CSV or Parquet.")
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            names = [
                name for name in book.sheet_names if spelling.sheet is None or name.lower() == spelling.sheet.lower()
            ]
            if not names:
                raise DataError(
                    f"{path} has no sheet '{spelling.sheet}'. Its sheets are {listing(book.sheet_names, 12)}."
                )
            sheets = {name: rows for name in names if len(rows := book.get_sheet_by_name(name).to_python()) > 1}
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}.") from None
    having = [
        name
        for name, rows in sheets.items()
        if any(str(cell).strip().lower() == str(wanted).strip().lower() for row in rows[:20] for cell in row)
    ]
    if len(sheets) > 1 and len(having) != 1:
        raise DataError(f"{path} has several tables. Choose one with --sheet: {listing(having or list(sheets), 12)}.")
    values = pd.DataFrame(sheets[having[0]] if len(sheets) > 1 else next(iter(sheets.values()), [[""]]), dtype=object)
    cells = _under_header(values.map(_cell_text, mark=spelling.decimal or ".").astype("string[pyarrow]"), path)
    # A column of true numbers needs no reading, and its decimal point is no evidence about the text.
    for position, key in enumerate(_header(values.map(_cell_text, mark=".").astype("string[pyarrow]"), path)[1]):
        column = values[key][cells.index]
        if set(map(type, column[column != ""])) <= {int, float} and (column != "").any():
            cells.isetitem(position, column.mask(column == "").astype(float).to_numpy())
    return Grid(cells, None)


def _cell_text(cell: Any, mark: str) -> str:
    return f"{cell:.15g}".replace(".", mark) if isinstance(cell, float) else str(cell)
