"""Gives a column of text its type. An amount must never silently become a factor, or another number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Codes
from ogive.data.dates import is_spelt_like_a_date, read_dates
from ogive.data.levels import label
from ogive.data.numerals import are_amounts, bare_numbers, matching, number_pattern, parse_numbers, tidy
from ogive.data.spellings import FEW_CODES, as_spelt, merged_levels, twin_codes
from ogive.data.table import Dataset, Table
from ogive.errors import DataError, listing

#: What a spreadsheet exports for a formula that failed, or a column that is too narrow.
_ERRORS = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#{3,})"


@dataclass(frozen=True)
class Spelling:
    """What a user may have to say about a file, where the file itself leaves it open."""

    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    may_have_totals: bool = True

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark is . or , but not {self.decimal!r}.")
        if self.dates not in (None, "day-first", "month-first"):
            raise DataError(f"Dates are day-first or month-first, not {self.dates!r}.")


@dataclass(frozen=True)
class Unusable:
    """A workbook's cell that has no value to go by. It stops a command only if its column is used."""

    shown: str
    fault: str

    def __str__(self) -> str:
        return self.shown

    @classmethod
    def refuse_any(cls, table: Table, name: str) -> None:
        faults = np.array([cell.fault if isinstance(cell, cls) else "" for cell in table.column(name)])
        if fault := max(faults, default=""):
            table.refuse([name], faults == fault, fault, "Correct those cells in a spreadsheet, and save it.")


def as_text(column: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """A column of mixed cells as text."""

    def spelt(cell: Any) -> str:
        return f"{cell:.15g}".replace(".", decimal) if isinstance(cell, float) else str(cell)

    return column.map(spelt, na_action="ignore").astype("string[pyarrow]") if column.dtype == object else column


def typed(table: Table, name: str, spelling: Spelling, likely_decimal: str | None) -> "pd.Series[Any]":
    """The column as numbers, dates or levels. `likely_decimal` settles only what the column itself leaves open."""
    column, decimal = table.column(name), spelling.decimal
    fraction = r"(?:\.\d+)?(?:[eE][-+]\d+)?" * ((decimal or likely_decimal) == ".")
    plain = rf"-?(?:0|[1-9]\d{{0,14}}){fraction}"
    # Plain numbers that seldom repeat are quickest read as they stand.
    head = column[:200].astype("string[pyarrow]")
    direct = head.nunique() > 150 and matching(head.dropna(), plain).all()
    codes, distinct = (np.arange(len(column)), column.array) if direct else pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]")

    def spread(values: "pd.Series[Any]") -> "pd.Series[Any]":
        return values.take(codes).set_axis(column.index).rename(name)

    may_be_numbers = decimal is not None or direct or not twin_codes(text)
    if may_be_numbers and (matching(text, plain) | text.isna().to_numpy()).all():
        return spread(pd.Series(text.astype("float64[pyarrow]").to_numpy(dtype=np.float64, na_value=np.nan)))
    if direct:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        text = pd.Series(distinct).astype("string[pyarrow]")
    text = tidy(text)
    given, counts = text.notna().to_numpy(), np.bincount(codes, minlength=len(text))
    _refuse_errors(table, name, text, codes)
    if not may_be_numbers:
        return spread(merged_levels(name, text, counts))
    if matching(text, "(?i)true|false")[given].all() and given.any():
        return spread((text.str.lower() == "true").astype("boolean"))
    bare = bare_numbers(text)
    percent = matching(bare, r".*%")
    bare = bare.str.rstrip("% ")
    reads = {mark: matching(bare, number_pattern(mark)) for mark in ([decimal] if decimal else [".", ","])}
    whole = [mark for mark, good in reads.items() if good[given].all()]
    # A leading zero marks a code, such as a postcode. So do more digits than a number keeps, and an E with no sign.
    are_codes = matching(bare, r"0\d+|\d{16,}|\d+E\d+").any() and matching(bare, r"\d+(?:E\d+)?")[given].all()
    if whole and not are_codes:
        values = {mark: parse_numbers(bare, mark) / np.where(percent, 100, 1) for mark in whole}
        if len(whole) > 1 and likely_decimal is None:
            differ = (values["."] != values[","]).to_numpy() & given
            table.require(name, ~differ[codes], "can be read in two ways", "Say which with --decimal . or --decimal ,")
        return spread(values[likely_decimal if likely_decimal in values else whole[0]])
    day_first = None if spelling.dates is None else spelling.dates == "day-first"
    if not whole and (dates := as_dates(table, name, False, day_first)) is not None:
        return dates
    if are_amounts(bare[given], counts[given]):
        mark = max(reads, key=lambda own: (int(counts[reads[own]].sum()), own == likely_decimal))
        # A limit may be inf. Anywhere else, that is refused when the numbers are used.
        best = reads[mark] | matching(bare, "(?i)inf")
        remedy = "Correct or empty those cells."
        table.require(name, (best | ~given)[codes], "is not a number like the rest of the column", remedy)
        if not reads[mark][given].all():
            return spread(parse_numbers(bare, mark) / np.where(percent, 100, 1))
    return spread(merged_levels(name, text, counts))


def _refuse_errors(table: Table, name: str, text: "pd.Series[Any]", codes: Codes) -> None:
    table.require(name, ~matching(text, _ERRORS)[codes], "has a spreadsheet's error", "Correct or empty those cells.")


def as_levels(cells: Table, typed: Table, name: str) -> "pd.Series[Any]":
    """A column of text as a factor. It need not be readable as numbers or as dates."""
    try:
        values = typed.column(name)
    except DataError:
        codes, distinct = pd.factorize(cells.column(name), use_na_sentinel=False)
        _refuse_errors(cells, name, tidy(pd.Series(distinct).astype("string[pyarrow]")), codes)
        values = None
    return as_spelt(cells.column(name), values)


def refuse_text_amounts(table: Dataset, name: str) -> None:
    """Text that spells amounts would otherwise be rated as a factor."""
    if table.respelt and len(levels := table.levels(name)) <= FEW_CODES:
        text = pd.Series([label(level) for level in levels if level is not None], dtype="string[pyarrow]")
        if (twins := twin_codes(text)) and matching(text, number_pattern(".")).all():
            raise DataError(
                f"Column '{name}' has {listing(twins, 4)}, which are different codes but equal numbers. For codes, "
                f"write C({name}) or cred({name}) in --formula. For numbers, give --decimal ."
            )
    if isinstance(table, Table) and isinstance(table.dtype(name), pd.CategoricalDtype):
        return
    levels = table.levels(name)
    text = pd.Series(
        [level for level in levels[:: len(levels) // 200 + 1] if isinstance(level, str)], dtype="string[pyarrow]"
    )
    if len(levels) > 20 and len(text) > 10 and text.str.contains("[.,€$£]").any():
        bare = bare_numbers(tidy(text).dropna())
        if are_amounts(bare, np.ones(len(bare), dtype=np.intp)):
            raise DataError(
                f"Column '{name}' holds amounts as text, such as {text.iloc[len(text) // 2]!r}. Convert it to numbers, "
                f"or write C({name}) to rate each value on its own."
            )


def as_dates(table: Table, name: str, required: bool, day_first: bool | None = None) -> "pd.Series[Any] | None":
    """The column as dates. Unless they are `required`, it is None where most cells are not spelt like one."""
    column = table.column(name)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = tidy(pd.Series(distinct).astype("string[pyarrow]"))
    given = text.notna().to_numpy()
    if not required and sum(map(is_spelt_like_a_date, text[given][:20])) <= 0.7 * min(int(given.sum()), 20):
        return None
    dates, doubt, torn = read_dates(text, day_first)
    remedy = "Say which with --dates day-first or --dates month-first, or write them as 2024-01-31."
    table.require(name, ~(given & doubt)[codes], "has dates whose day and month can be read either way round", remedy)
    table.require(name, ~torn[codes], "has a year that may be in either century", "Write the years with four digits.")
    table.require(name, (dates.notna().to_numpy() | ~given)[codes], "is not a date")
    return dates.take(codes).set_axis(column.index).rename(name)
