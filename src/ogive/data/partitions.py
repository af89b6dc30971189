"""Parquet files, folders and Dask frames, as tables of chunks."""

import os
import re
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet

from ogive.data.arrow import is_text, to_series, untouched
from ogive.data.chunked_table import ChunkedTable
from ogive.data.folders import parquet_files, partition_keys, reading
from ogive.data.levels import free_name
from ogive.data.table import Table
from ogive.errors import DataError, listing
from ogive.sources.chunks import Chunks
from ogive.sources.workers import Cluster, Threads, active_workers

#: Row groups are joined up to this many rows, and one of over four times as many is split.
CHUNK_ROWS = 500_000
#: From a chunk's columns, and the same as they are stored, to the table that is used.
Finish = Callable[[Table, Table], Table]


def _open(file: Path, **options: Any) -> Any:
    # Spark's timestamps are otherwise read as nanoseconds, which wrap round after the year 2262.
    return parquet.ParquetFile(file, coerce_int96_timestamp_unit="us", **options)


@dataclass(frozen=True)
class _Piece:
    """Some row groups of one file."""

    file: Path
    groups: range
    rows: int
    #: The columns that the file's folders spell out, as in year=2024, each as an Arrow array of one value.
    keys: dict[str, Any]
    #: The file that messages name.
    name: str
    #: A named pandas index of evenly spaced numbers, which the file describes but does not store.
    counters: dict[str, range]

    def has(self, name: str) -> bool:
        with reading(self.name), _open(self.file) as file:
            return name in (*self.keys, *self.counters, *file.schema_arrow.names)

    def read(self, name: str, as_codes: bool) -> Any:
        if name in self.keys:
            return self.keys[name].take(np.zeros(self.rows, dtype=np.int32))
        with reading(self.name), _open(self.file) as plain:
            if name in self.counters:
                start = sum(plain.metadata.row_group(i).num_rows for i in range(self.groups.start))
                own = self.counters[name][start : start + self.rows]
                return pyarrow.array(np.arange(own.start, own.stop, own.step))
            if name not in plain.schema_arrow.names:
                raise DataError(f"Column '{name}' is not in {self.name}.")
            group = plain.metadata.row_group(self.groups[0])
            stored = [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema == name]
            # Text that takes a few bytes a row is stored as codes, and is quickest read as such.
            coded = as_codes and bool(stored) and stored[0].total_uncompressed_size < 4 * group.num_rows
            text = [name] if coded and is_text(plain.schema_arrow.field(name).type) else []
            with _open(
                self.file, metadata=plain.metadata, read_dictionary=text, page_checksum_verification=True
            ) as file:
                return file.read_row_groups(self.groups, [name], use_threads=False).column(name)


@dataclass(frozen=True)
class _Columns:
    """What the files have in common."""

    #: The stored name of each column.
    names: dict[str, str]
    #: The type that holds a column's values in all the files, where there is one.
    types: dict[str, Any]
    #: The columns that were a pandas index. They are no automatic covariates.
    index: list[str]

    @classmethod
    def of(cls, schemas: list[Any]) -> _Columns:
        fields = defaultdict[str, dict[Any, None]](dict)
        for field in (field for schema in schemas for field in schema):
            fields[field.name][field.type] = None
        types = {}
        for name, kinds in fields.items():
            with suppress(pyarrow.ArrowException):
                alone = [pyarrow.schema([(name, kind)]) for kind in kinds]
                types[name] = pyarrow.unify_schemas(alone, promote_options="permissive").field(name).type
        listed = (name for schema in schemas for name in (schema.pandas_metadata or {}).get("index_columns", []))
        index = {entry if isinstance(entry, str) else entry["name"] for entry in listed}
        names: dict[str, str] = {}
        for name in fields:
            if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name):
                names[name] = name
            # An unnamed index of whole numbers is only what a filter left of the row numbers.
            elif name in types and not pyarrow.types.is_integer(types[name]):
                names[free_name("index", [*fields, *names])] = name
        return cls(names, types, [name for name, stored in names.items() if stored in index])

    @property
    def dates(self) -> str | None:
        """An index of dates or periods, which labels the rows as it did in the frame."""
        kind = self.types.get(self.names[self.index[0]]) if len(self.index) == 1 else None
        is_period = getattr(kind, "extension_name", None) == "pandas.period"
        return self.index[0] if is_period or (kind is not None and pyarrow.types.is_temporal(kind)) else None


def _table_of(
    columns: _Columns, finish: Finish | None, _: Scratch | None, pieces: list[_Piece], first: int | None
) -> Table:
    """Rows are numbered from `first` or, with none, labelled by their dates. Any scratch folder lasts as long."""

    def joined(name: str, convert: Callable[[_Piece, str], "pd.Series[Any]"]) -> "pd.Series[Any]":
        parts = [convert(piece, columns.names[name]) for piece in pieces]
        return (parts[0] if len(parts) == 1 else pd.concat(parts)).rename(name)

    def for_use(piece: _Piece, name: str) -> "pd.Series[Any]":
        return to_series(piece.read(name, as_codes=True))

    def as_stored(piece: _Piece, name: str) -> "pd.Series[Any]":
        kind = columns.types.get(name, pyarrow.string())
        column = piece.read(name, as_codes=False) if piece.has(name) else pyarrow.nulls(piece.rows, kind)
        with reading(piece.name):
            return untouched(column if column.type == kind else column.cast(kind))

    if first is None:
        index = pd.Index(joined(str(columns.dates), for_use))
    else:
        index = pd.RangeIndex(first, first + sum(piece.rows for piece in pieces))
    table = Table(list(columns.names), lambda name: joined(name, for_use).set_axis(index), index)
    table.reserved = frozenset(columns.index)
    table.origin = listing(list(dict.fromkeys(piece.name for piece in pieces)), 3)
    return (
        table if finish is None else finish(table, table.mapped(lambda name: joined(name, as_stored).set_axis(index)))
    )


class Scratch:
    """A temporary folder that lasts as long as anything refers to it."""

    def __init__(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="ogive-")
        self.path = Path(folder.name)
        weakref.finalize(self, folder.cleanup)


def _counters(file: Any) -> dict[str, range]:
    entries = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    named = [own for own in entries if isinstance(own, dict) and own["name"] not in (None, *file.schema_arrow.names)]
    ranges = {own["name"]: range(own["start"], own["stop"], own["step"]) for own in named}
    # Each file of a partitioned folder repeats the description of the whole frame.
    return {name: own for name, own in ranges.items() if len(own) == file.metadata.num_rows and isinstance(name, str)}


def read_parquet(
    path: str | os.PathLike[str],
    finish: Finish | None = None,
    first: int = 0,
    scratch: Scratch | None = None,
    name: str | None = None,
) -> ChunkedTable:
    """`finish` is applied to each chunk. Rows are numbered from `first`. A file in `scratch` stays on this machine."""
    root, workers = Path(path).expanduser(), active_workers() if scratch is None else Threads()
    files, schemas = parquet_files(root), []
    chunks: list[list[_Piece]] = [[]]
    for file, keys in zip(files, partition_keys(root, files), strict=True):
        with reading(file), _open(file) as opened:
            schema, counters = opened.schema_arrow, _counters(opened)
            sizes = [opened.metadata.row_group(i).num_rows for i in range(opened.num_row_groups)]
        if repeated := [own for own, count in Counter(schema.names).items() if count > 1]:
            raise DataError(f"More than one column is named {listing(repeated)}. Rename or remove the others.")
        unstored = {key: value.type for key, value in keys.items()} | dict.fromkeys(counters, pyarrow.int64())
        schemas += [schema, pyarrow.schema(unstored)]
        piece = _Piece(file.resolve(), range(0), 0, keys, name or str(file), counters)
        if max(sizes, default=0) > 4 * CHUNK_ROWS and isinstance(workers, Threads):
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
    columns, starts = _Columns.of(schemas), (first + np.cumsum([0, *sizes[:-1]])).tolist()
    if columns.dates and not first:
        starts = [None] * len(chunks)
    listed = Chunks.of(workers, [_Listed(pieces) for pieces in chunks]) & Chunks.of(workers, starts)
    table = ChunkedTable(list(columns.names), listed.map(partial(_table_of, columns, finish, scratch)), sizes)
    table.reserved, table.respelt = frozenset(columns.index), finish is not None
    return table


class _Listed(list[_Piece]):
    """Dask leaves the items of a list alone only if it is not a plain list."""


def _split(source: Path, target: Path) -> list[int]:
    """Copy a file into smaller row groups, and return their sizes."""
    sizes = []
    with (
        reading(source),
        _open(source, buffer_size=2**20, pre_buffer=False) as file,
        parquet.ParquetWriter(target, file.schema_arrow) as writer,
    ):
        for batch in file.iter_batches(CHUNK_ROWS):
            writer.write_batch(batch)
            sizes.append(len(batch))
    return sizes


def read_dask(frame: Any) -> ChunkedTable:
    workers, parts = active_workers(), frame.to_delayed()
    try:
        if isinstance(workers, Cluster):
            frames = Chunks.of(workers, workers.client.compute(parts))
        else:
            frames = Chunks.of(workers, parts).map(lambda part: part.compute(scheduler="synchronous")).keep()
        sizes = list(frames.stream(len))
    except pyarrow.ArrowException, OSError:
        # Dask does not always say which file it could not read.
        for step in frame.expr.walk():
            paths = step.operand("path") if "path" in step._parameters else []  # noqa: SLF001
            for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
                read_parquet(path).batches().reduce(lambda part: len([part.column(name) for name in part.names]))
        raise
    tables = (frames & Chunks.of(workers, range(len(parts)))).map(_partition)
    return ChunkedTable(Table.of(pd.DataFrame(columns=frame.columns)).names, tables, sizes)


def _partition(frame: pd.DataFrame, number: int) -> Table:
    table = Table.of(frame)
    table.origin = f"partition {number}"
    return table
