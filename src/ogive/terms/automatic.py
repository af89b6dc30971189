"""The terms that a dot stands for."""

from collections.abc import Collection

import numpy as np

from ogive.arrays import Array, sum_by
from ogive.data.cells import refuse_text_amounts
from ogive.data.table import Table
from ogive.terms.spec import quoted

#: A factor is plain only if it has at most this many levels, each with at least this many rows.
_PLAIN_LEVELS, _PLAIN_ROWS = 3, 100
#: A number is smooth only with this many distinct values, and this many rows.
_SMOOTH_VALUES, _SMOOTH_ROWS = 5, 50
#: A smooth number also gets an effect per value if it has at most this many, with this many rows each on average.
_EXACT_VALUES, _EXACT_ROWS = 256, 100


def automatic_terms(table: Table, repeats: Array, without: Collection[str]) -> dict[str, str]:
    """A term for each column that varies and has no other role, by column, in an order free of the columns' own."""
    terms = {name: _term(table, name, repeats) for name in sorted(table.names) if name not in without}
    return {name: term for name, term in terms.items() if term is not None}


def _term(table: Table, name: str, repeats: Array) -> str | None:
    text, rows = quoted(name), float(repeats.sum())
    if table.is_numeric(name) or table.dtype(name).kind == "c":
        values = table.few_values(name, _EXACT_VALUES)
        if values is None:
            return f"s({text})" if rows >= _SMOOTH_ROWS else text
        if len(values) < 2:
            return None
        if np.count_nonzero(~np.isnan(values)) < _SMOOTH_VALUES or rows < _SMOOTH_ROWS:
            return text
        return f"s({text}, exact=True)" if rows >= _EXACT_ROWS * len(values) else f"s({text})"
    refuse_text_amounts(table, name)
    counts = sum_by(table.factor(name).codes, repeats)
    # A factor with a level per row says nothing about any other row.
    if len(counts) < 2 or len(counts) == len(table) == rows:
        return None
    return text if len(counts) <= _PLAIN_LEVELS and counts.min() >= _PLAIN_ROWS else f"cred({text})"
