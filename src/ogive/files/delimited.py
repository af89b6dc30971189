"""Delimited text. The header settles the separator, and the double quote is the only quote."""

import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow
import pyarrow.csv
from pyarrow import compute, parquet

from ogive.errors import DataError, listing
from ogive.files.grids import HEAD_ROWS, Grid, column_names, filled_rows, find_header, needless_if_empty, under_header

#: Text up to this size is held in memory, and beyond it is read in chunks.
LARGE_TEXT = 100_000_000
#: Text is parsed this many bytes at a time, so no row may be longer.
BLOCK_BYTES = 2**23
#: Commas and spaces also occur within numbers, so they come last. R's write.table uses a space.
_SEPARATORS = "\t;|, "


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    #: The number of bytes up to the end of the header.
    start: int
    #: How well the separator suits the first rows.
    merit: tuple[int, bool, int]


def read_delimited(path: Path, encoding: str | None, wanted: Collection[str], scratch: Path) -> Grid:
    _copy_as_utf8(path, encoding, plain := scratch / "table.csv")
    try:
        with plain.open(encoding="utf-8", newline="") as file:
            lines = list(islice(file, HEAD_ROWS))
        layout = max((_layout(lines, separator, wanted) for separator in _SEPARATORS), key=lambda own: own.merit)
        if not layout.header or layout.start == plain.stat().st_size:
            raise DataError(f"{path} has no rows of data under a header.")
        batches, usual = _batches(plain, layout, path), "." if layout.separator in ", " else None
        if plain.stat().st_size > LARGE_TEXT:
            rest = scratch / "table.parquet"
            return Grid(_to_parquet(plain, layout, path, rest), usual, rest)
        return Grid(
            under_header(_frame(pyarrow.Table.from_batches(batches, _schema(layout))), layout.header, path), usual
        )
    finally:
        plain.unlink()


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"{path} holds {len(names)} files ({listing(names)}). Unpack the one to read.")
        try:
            return archive.open(names[0])
        except RuntimeError:
            raise DataError(f"{path} is encrypted, or packed by an unusual method. Unpack it first.") from None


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
        with io.BufferedReader(source) as raw, plain.open("w", encoding="utf-8", newline="") as out:
            # Without a name, the byte-order mark tells the encoding, and otherwise it is UTF-8.
            encoding = encoding or json.detect_encoding(raw.peek(4)[:4])
            with io.TextIOWrapper(raw, encoding, newline="") as text:
                out.write(text.read(1).removeprefix("\ufeff"))
                shutil.copyfileobj(text, out, 2**22)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding} text ({error}). Name its encoding, as in --encoding cp1252."
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot unpack {path}: {error}.") from None


def _escape(separator: str) -> str | None:
    """R's write.table puts a backslash before a quote, where others double it."""
    return "\\" if separator == " " else None


def _layout(lines: list[str], separator: str, wanted: Collection[str]) -> _Layout:
    reader = csv.reader(lines, delimiter=separator, escapechar=_escape(separator))
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error, ValueError:
        return _Layout(separator, [], 0, (-1, False, 0))
    top, named = find_header(rows, wanted)
    body = [row for row in rows[top + 1 :] if "".join(row).strip()]
    is_quoted = "".join(lines[ends[top] :]).startswith('"')
    header = _as_wide_as(rows[top], body, separator, is_quoted)
    fitting = sum(len(row) == len(header) for row in body)
    has_columns = len(header) > 1 and 2 * fitting >= len(body) and any(map(str.isalpha, "".join(header)))
    start = len("".join(lines[: ends[top]]).encode())
    return _Layout(separator, header, start, (named, has_columns, fitting))


def _as_wide_as(header: list[str], body: list[list[str]], separator: str, is_quoted: bool) -> list[str]:
    """The header, allowing for separators at the ends of lines, and for R's row names, which have no heading."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    if not any("".join(row[min(width, len(header)) :]).strip() for row in (header, *body)):
        return (header + [""] * width)[:width]
    names = [row[0] for row in body]
    # In one column of a few rows, 1 204 and 2 500 are amounts.
    is_counted = (
        separator != "," and names == [str(row + 1) for row in range(len(body))] and len(body) * len(header) > 3
    )
    has_row_names = len(set(names)) == len(names) and (is_quoted or is_counted or separator == "\t")
    return ["", *header] if width == len(header) + 1 and has_row_names else header


def _schema(layout: _Layout) -> Any:
    return pyarrow.schema([(str(j), pyarrow.string()) for j in range(len(layout.header))])


def _frame(rows: Any) -> pd.DataFrame:
    return rows.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))  # type: ignore[no-any-return]


def _batches(plain: Path, layout: _Layout, path: Path) -> Iterator[Any]:
    ragged, schema, done = [], _schema(layout), 0

    def judge(row: Any) -> str:
        # DOS ends a file with Ctrl-Z.
        if not row.text.strip(" \t\x1a" + layout.separator):
            return "skip"
        ragged.append(row)
        return "error"

    options = (
        # Only on one thread does Arrow know a row's number.
        pyarrow.csv.ReadOptions(column_names=schema.names, block_size=BLOCK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            escape_char=_escape(layout.separator) or False,
            newlines_in_values=True,
            invalid_row_handler=judge,
        ),
        pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False),
    )
    try:
        with pyarrow.OSFile(str(plain)) as file:
            file.seek(layout.start)
            for batch in pyarrow.csv.open_csv(file, *options):
                _refuse_swallowed_rows(batch, layout, path, done)
                done += len(batch)
                yield batch
    except pyarrow.ArrowInvalid as error:
        if not ragged:
            raise DataError(f"Cannot read {path} as a table. Is a quote left open? ({error})") from None
        row = ragged[0]
        raise DataError(
            f"Row {row.number} of {path} has {row.actual_columns} cells, but the header has {row.expected_columns}: "
            f"{row.text[:120]!r}. Correct or remove it. A cell that holds the separator needs double quotes round it."
        ) from None


def _refuse_swallowed_rows(batch: Any, layout: _Layout, path: Path, before: int) -> None:
    """A stray quote at the start of a cell takes in every row up to the next quote."""
    separator, others = layout.separator, len(layout.header) - 1
    for j, column in enumerate(batch.columns if others else []):
        if b"\n" not in (column.buffers()[2] or pyarrow.py_buffer(b"")).to_pybytes():
            continue
        for row in compute.indices_nonzero(compute.match_substring(column, "\n")).to_pylist():
            first, *inner, last = (line.count(separator) for line in column[row].as_py().split("\n"))
            if first == others - j and (inner[0] == others if inner else last == j):
                raise DataError(
                    f"Row {before + row + 1} of {path} opens a double quote in column '{layout.header[j]}' that "
                    "takes in the rows after it. Close or remove the quote."
                )


def _to_parquet(plain: Path, layout: _Layout, path: Path, target: Path) -> pd.DataFrame:
    """Writes all the rows, and returns the first few."""
    names = column_names(layout.header)
    empty = set(needless_if_empty(names))
    for batch in _batches(plain, layout, path) if empty else ():
        empty = {j for j in empty if batch.column(j).null_count == len(batch)}
        if not empty:
            break
    kept = [j for j in range(len(names)) if j not in empty]
    batches = (batch.select(kept).rename_columns([names[j] for j in kept]) for batch in _batches(plain, layout, path))
    first = next(batches)
    head = _frame(first[:1000])
    repeating = [name for name, column in head.items() if column.nunique() < len(head) / 2]
    with parquet.ParquetWriter(target, first.schema, use_dictionary=repeating, write_statistics=False) as writer:
        for batch in chain([first], batches):
            filled = filled_rows(_frame(batch))
            writer.write_batch(batch if filled.all() else batch.filter(filled))
    return head
