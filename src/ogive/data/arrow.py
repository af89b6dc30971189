"""Between Arrow's columns and pandas's, and the types that text can take without loss."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow
from pyarrow import compute

_TEXT = dict.fromkeys([pyarrow.string(), pyarrow.large_string()], pd.StringDtype("pyarrow"))
#: A float keeps 15 digits, and so does a spreadsheet.
_MOST_DIGITS = 15

# pandas teaches Arrow its periods and intervals the first time that it converts one.
pyarrow.array(pd.PeriodIndex([], freq="D").array)


def to_series(column: Any) -> "pd.Series[Any]":
    if isinstance(column.type, pyarrow.ExtensionType):
        # Given any mapping of types, Arrow would turn periods and intervals into the numbers that store them.
        return column.to_pandas()  # type: ignore[no-any-return]
    # Whole numbers with gaps would otherwise become floats, and long ones would lose digits.
    nullable = {column.type: pd.Int64Dtype()} if column.null_count and column.type == pyarrow.int64() else {}
    return column.to_pandas(types_mapper=(nullable | _TEXT).get)  # type: ignore[no-any-return]


def untouched(column: Any) -> "pd.Series[Any]":
    """A series that only holds the Arrow column, so that it can be written again as it was."""
    return pd.Series(pd.arrays.ArrowExtensionArray(column))


def is_text(kind: Any) -> bool:
    return kind in _TEXT


def with_exact_type(text: Any, decimal: str = ".") -> Any:
    """Text as numbers, ISO dates or flags if that loses nothing, and otherwise as it is. 007, 1E5 and 2.50 beside
    2.5 would all lose something.
    """
    cells = compute.if_else(compute.equal(text, ""), None, text)
    given = cells.drop_null()

    def every(pattern: str) -> bool:
        tests = (compute.match_substring_regex(part, f"^(?:{pattern})$") for part in (given[:100], given))
        return all(compute.all(test).as_py() for test in tests)

    whole = rf"-?(?:0|[1-9]\d{{0,{_MOST_DIGITS - 1}}})"
    with suppress(pyarrow.ArrowInvalid):
        if every(whole):
            return cells.cast("int64")
        if every(rf"{whole}(?:[{decimal}]\d+)?(?:[eE][-+]\d+)?"):
            pointed = compute.replace_substring(cells, decimal, ".")
            if not compute.any(compute.match_substring_regex(pointed, r"\.\d+0$")).as_py():
                numbers = pointed.cast("float64")
                return numbers if compute.count_distinct(numbers) == compute.count_distinct(pointed) else text
            places = len(given[0].as_py().partition(decimal)[2])
            if places <= _MOST_DIGITS and every(rf"{whole}[{decimal}]\d{{{places}}}"):
                return pointed.cast(pyarrow.decimal128(_MOST_DIGITS + places, places))
        if every(r"\d{4}-\d\d-\d\d"):
            return cells.cast("date32")
        if every(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?"):
            return cells.cast("timestamp[us]")
        if any(every(words) for words in ("true|false", "True|False", "TRUE|FALSE")):
            return cells.cast("bool")
    return text
