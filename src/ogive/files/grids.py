"""A table as it lies in a file: under its header, below any titles, and among empty rows and columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Mask
from ogive.data.numerals import tidy
from ogive.errors import DataError

#: The header is looked for in this many rows.
HEAD_ROWS = 200


@dataclass(frozen=True)
class Grid:
    """All the rows or, if `rest` is a Parquet file of all of them, the first few."""

    cells: pd.DataFrame
    #: The decimal mark that is usual in this kind of file, if there is one.
    usual_decimal: str | None
    rest: Path | None = None


def folded(name: str) -> str:
    """A column's name, whatever its case and stray spaces."""
    return " ".join(name.lower().split())


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> tuple[int, int]:
    """The position of the header, and how many of the wanted columns it names.

    It is the first row that names the most of them. Among equals, a title gives itself away by being short.
    """
    names = set(map(folded, wanted))
    filled = [[folded(str(cell)) for cell in row if str(cell).strip()] for row in rows[:HEAD_ROWS]]
    widest = max([len(row) for row in filled if row][:20], default=0)
    ranks = [(len(names.intersection(row)), len(row) > widest / 2) for row in filled] or [(0, False)]
    top = ranks.index(max(ranks))
    return top, ranks[top][0]


def column_names(header: Sequence[str]) -> list[str]:
    names = tidy(pd.Series(header, dtype="string[pyarrow]"), keep_words=True)
    return [name if isinstance(name, str) else f"Unnamed: {j}" for j, name in enumerate(names)]


def is_filled(column: "pd.Series[Any]") -> Mask:
    if isinstance(column.dtype, pd.StringDtype):
        return (column.str.strip() != "").to_numpy(dtype=bool, na_value=False)
    return column.notna().to_numpy()


def filled_rows(body: pd.DataFrame) -> Mask:
    """In a table of one column, an empty cell is a missing value and not an empty row."""
    filled = np.full(len(body), body.shape[1] == 1)
    for _, column in body.items():
        # Where the first column is full, the others need no look.
        if not filled.all():
            filled |= is_filled(column)
    return filled


def needless_if_empty(names: Sequence[str]) -> list[int]:
    """The columns with no heading, or with another's. An empty one is left over from a spreadsheet."""
    counts = Counter(map(folded, names))
    return [j for j, name in enumerate(names) if name == f"Unnamed: {j}" or counts[folded(name)] > 1]


def under_header(body: pd.DataFrame, header: Sequence[str], path: Path) -> pd.DataFrame:
    """The named cells, in rows that are numbered from 1, without empty rows and leftover columns."""
    names = column_names(header)
    empty = [j for j in needless_if_empty(names) if not is_filled(body.iloc[:, j]).any()]
    kept = [j for j in range(len(names)) if j not in empty]
    body = body.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(body) + 1)).iloc[:, kept]
    if not (filled := filled_rows(body)).any():
        raise DataError(f"{path} has no rows of data under a header.")
    return body if filled.all() else body[filled]
