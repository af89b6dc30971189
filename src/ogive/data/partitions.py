"""Parquet files, folders and Dask frames, as tables of chunks."""

import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow
from pyarrow import parquet

from ogive.chunked import Chunked, Local, active_runner, each, kept, total
from ogive.data.chunked_table import ChunkedTable
from ogive.data.table import Table, as_table
from ogive.errors import DataError, listing

SUFFIXES = (".parquet", ".pq", ".parq")
#: Row groups are joined up to this many rows, and one of over four times as many is split.
CHUNK_ROWS = 500_000
_TEXT = dict.fromkeys([pyarrow.string(), pyarrow.large_string()], pd.StringDtype("pyarrow"))


@dataclass(frozen=True)
class _Piece:
    """Some row groups of one file."""

    file: Path
    groups: range
    rows: int
    #: The columns that the file's folders spell out, as in year=2024.
    keys: dict[str, Any]
    #: The file that messages name.
    name: str

    def read(self, name: str) -> "pd.Series[Any]":
        if name in self.keys:
            return pd.Series([self.keys[name]]).repeat(self.rows)
        with _reading(self.name), parquet.ParquetFile(self.file) as plain:
            if name not in plain.schema_arrow.names:
                raise DataError(f"Column '{name}' is not in {self.name}.")
            group = plain.metadata.row_group(self.groups[0])
            stored = [own for own in map(group.column, range(group.num_columns)) if own.path_in_schema == name]
            # Text that takes a few bytes a row is stored as codes, and is quickest read as such.
            coded = bool(stored) and stored[0].total_uncompressed_size < 4 * group.num_rows
            text = [name] * (coded and str(plain.schema_arrow.field(name).type) in ("string", "large_string"))
            with parquet.ParquetFile(
                self.file, metadata=plain.metadata, read_dictionary=text, page_checksum_verification=True
            ) as file:
                column = file.read_row_groups(self.groups, [name], use_threads=False).column(name)
            # Whole numbers with gaps would otherwise become floats, and long ones would lose digits.
            nullable = {column.type: pd.Int64Dtype()} if column.null_count and column.type == pyarrow.int64() else {}
            return column.to_pandas(types_mapper=(nullable | _TEXT).get)  # type: ignore[no-any-return]


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {name} as Parquet: {str(error).strip()}") from None


def _table_of(
    pieces: list[_Piece], first: int, names: list[str], finish: Callable[[Table], Table], *_: object
) -> Table:
    index = pd.RangeIndex(first, first + sum(piece.rows for piece in pieces))

    def read(name: str) -> "pd.Series[Any]":
        parts = [piece.read(name) for piece in pieces]
        return (parts[0] if len(parts) == 1 else pd.concat(parts)).set_axis(index).rename(name)

    table = finish(Table(names, read, index))
    table.origin = listing(list(dict.fromkeys(piece.name for piece in pieces)), 3)
    return table


class Scratch:
    """A temporary folder that lasts as long as anything refers to it."""

    def __init__(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="ogive-")
        self.path = Path(folder.name)
        weakref.finalize(self, folder.cleanup)


def parquet_files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    if not path.is_dir():
        return [path]
    shown = (file for file in path.rglob("*") if not any(part[0] in "._" for part in file.relative_to(path).parts))
    files = sorted((file for file in shown if file.is_file() and file.suffix.lower() in (*SUFFIXES, "")), key=_natural)
    if not files:
        raise DataError(f"The folder {path} holds no Parquet files.")
    return files


def _natural(file: Path) -> list[Any]:
    """part.2 comes before part.10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", str(file)))]


def read_parquet(
    path: str | os.PathLike[str],
    finish: Callable[[Table], Table] | None = None,
    first: int = 0,
    scratch: Scratch | None = None,
    name: str | None = None,
) -> ChunkedTable:
    """`finish` is applied to each chunk. Rows are numbered from `first`. A file in `scratch` stays on this machine."""
    root, runner = Path(path).expanduser(), active_runner() if scratch is None else Local()
    names: dict[str, None] = {}
    chunks: list[list[_Piece]] = [[]]
    for file in parquet_files(root):
        folders = file.relative_to(root).parts[:-1] if root.is_dir() else ()
        keys = {key: _key(value) for key, mark, value in (unquote(part).partition("=") for part in folders) if mark}
        with _reading(file), parquet.ParquetFile(file) as opened:
            names |= dict.fromkeys(
                own
                for own in [*opened.schema_arrow.names, *keys]
                if not own.startswith("__index_level_") and own != "__null_dask_index__"
            )
            piece = _Piece(file.resolve(), range(0), 0, keys, name or str(file))
            sizes = [opened.metadata.row_group(i).num_rows for i in range(opened.num_row_groups)]
        if max(sizes, default=0) > 4 * CHUNK_ROWS and isinstance(runner, Local):
            scratch = scratch or Scratch()
            piece = replace(piece, file=scratch.path / f"{len(chunks)}.parquet")
            sizes = _split(file, piece.file)
        for i, size in enumerate(sizes):
            if chunks[-1] and sum(each.rows for each in chunks[-1]) + size > CHUNK_ROWS:
                chunks.append([])
            if i and chunks[-1]:
                last = chunks[-1].pop()
                chunks[-1].append(replace(last, groups=range(last.groups.start, i + 1), rows=last.rows + size))
            else:
                chunks[-1].append(replace(piece, groups=range(i, i + 1), rows=size))
    chunks = [pieces for own in chunks if (pieces := [piece for piece in own if piece.rows])]
    if not chunks:
        raise DataError(f"{name or root} has no rows.")
    sizes = [sum(piece.rows for piece in pieces) for pieces in chunks]
    starts = Chunked(runner, (first + pd.Series([0, *sizes[:-1]]).cumsum()).tolist())
    tables: Any = each(
        _table_of,
        Chunked(runner, [_Listed(pieces) for pieces in chunks]),
        starts,
        list(names),
        finish or _same,
        scratch,
    )
    tables._sizes = sizes
    return ChunkedTable(list(names), tables, respelt=finish is not None)


class _Listed(list[_Piece]):
    """Dask leaves the items of a list alone only if it is not a plain list."""


def _same(table: Table) -> Table:
    return table


def _key(text: str) -> Any:
    return (
        None
        if text == "__HIVE_DEFAULT_PARTITION__"
        else int(text)
        if text.isdecimal() and str(int(text)) == text
        else text
    )


def _split(source: Path, target: Path) -> list[int]:
    """Copy a file into smaller row groups, and return their sizes."""
    sizes = []
    with (
        _reading(source),
        parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as file,
        parquet.ParquetWriter(target, file.schema_arrow) as writer,
    ):
        for batch in file.iter_batches(CHUNK_ROWS):
            writer.write_batch(batch)
            sizes.append(len(batch))
    return sizes


def read_dask(frame: Any) -> ChunkedTable:
    runner, parts = active_runner(), frame.to_delayed()
    try:
        if isinstance(runner, Local):
            frames = kept(each(lambda part: part.compute(scheduler="synchronous"), Chunked(runner, parts)))
        else:
            frames = Chunked(runner, runner.client.compute(parts))  # type: ignore[attr-defined]
        total(len, frames)
    except (pyarrow.ArrowException, OSError):
        # Dask does not always say which file it could not read.
        for step in frame.expr.walk():
            paths = step.operand("path") if "path" in step._parameters else []
            for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
                table = read_parquet(path)
                total(lambda part: len([part.column(name) for name in part.names]), table)
        raise
    numbers = Chunked(runner, range(len(parts)))
    return ChunkedTable(as_table(frame._meta).names, each(_partition, frames, numbers))


def _partition(frame: pd.DataFrame, number: int) -> Table:
    table = as_table(frame)
    table.origin = f"partition {number}"
    return table
