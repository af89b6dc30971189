"""What users pass as data: pandas, polars, Arrow, NumPy, Parquet paths and Dask frames."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ogive.data.table import Dataset, Table
from ogive.errors import DataError


def as_dataset(data: Any) -> Dataset:
    """Any frame, Parquet path, mapping or matrix as a Dataset. A matrix's columns are named x0, x1, ..."""
    if isinstance(data, Dataset):
        return data
    if _is_partitioned(data):
        from ogive.data import partitions

        return partitions.read_parquet(data) if isinstance(data, str | os.PathLike) else partitions.read_dask(data)
    if sparse.issparse(data):
        raise TypeError("A sparse matrix is not supported. Pass a frame, with each factor as one column.")
    if isinstance(data, Mapping):
        data = pd.DataFrame([data] if all(np.ndim(value) == 0 for value in data.values()) else data)
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        return Table.of(data)
    if is_frame(data):
        import narwhals as nw

        other = nw.from_native(data)
        eager = other.collect() if isinstance(other, nw.LazyFrame) else other
        return Table(eager.columns, lambda name: _from_narwhals(eager.get_column(name)), pd.RangeIndex(len(eager)))
    return Table.of(pd.DataFrame(_matrix(data)))


def _from_narwhals(column: Any) -> "pd.Series[Any]":
    from ogive.data.arrow import to_series

    # narwhals goes through NumPy, which gives a dictionary's nulls a real level, and long whole numbers fewer digits.
    if column.implementation.is_pyarrow() or (column.dtype.is_integer() and column.null_count()):
        return to_series(column.to_native() if column.implementation.is_pyarrow() else column.to_arrow())
    return column.to_pandas()  # type: ignore[no-any-return]


def _is_partitioned(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or (hasattr(data, "npartitions") and hasattr(data, "columns"))


def is_frame(data: Any) -> bool:
    """Whether the data's columns have names of their own."""
    if _is_partitioned(data):
        return True
    records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    if isinstance(data, pd.DataFrame):
        return any(isinstance(name, str) for name in data.columns)
    return (
        records
        or isinstance(data, Dataset | Mapping)
        or hasattr(data, "collect_schema")
        or hasattr(data, "column_names")
    )


def _matrix(data: Any) -> Any:
    from sklearn.utils import check_array

    if getattr(getattr(data, "dtype", None), "names", None):
        return data
    # NumPy would turn the numbers in a list of mixed rows into text.
    kind = object if isinstance(data, list | tuple) else None
    return check_array(data, dtype=kind, ensure_all_finite=False, ensure_min_samples=0)


def names_of(column: Any) -> set[str]:
    """The name of a separate vector, if it has one."""
    name = getattr(column, "name", None)
    return set() if name is None else {str(name)}


@dataclass(frozen=True)
class OwnColumn:
    """Stands for one of the data's own columns, where a separate vector such as y is expected."""

    name: str


def with_vector(data: Dataset, name: str, values: Any, what: str, indexed: bool) -> Dataset:
    """The data, with a separate vector as the column `name`."""
    if isinstance(values, OwnColumn):
        return data if values.name == name else data.computing(name, lambda part: part.numbers(values.name))
    if not isinstance(data, Table):
        raise TypeError(f"With Parquet or Dask data, {what} must be a column that the formula or a role names.")
    return data.with_column(name, as_column(values, data, what, indexed))


def as_column(values: Any, table: Table, what: str, indexed: bool) -> "pd.Series[Any]":
    """A separate vector, such as y, checked against the table that it goes with."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        if indexed and len(values) == len(table) and not values.index.equals(table.index):
            raise DataError(f"The index of {what} differs from that of the data. Align them, or pass an array.")
        column = values
    else:
        from sklearn.utils import column_or_1d

        name = getattr(values, "name", None) or None
        column = pd.Series(column_or_1d(np.asarray(values), warn=True), name=name)
    if len(column) != len(table):
        raise DataError(f"{what} has {len(column):,} values, but the data have {len(table):,} rows.")
    return column
