"""Gives a column of text its type. An amount must never silently become a factor, or another number."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, Mask, floats
from ogive.data.dates import is_spelt_like_a_date, read_dates
from ogive.data.levels import label, merged_spellings
from ogive.data.table import Table
from ogive.errors import DataError, listing, notice

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "n.a.", "\\n"}
_CURRENCY = (
    r"(?:US|[ACR])?\$|[€£¥₹]|^(?:EUR|USD|GBP|CHF|[SND][EOK]K|kr\.?|Fr\.)|(?:EUR|USD|GBP|CHF| [SND][EOK]K|kr\.?|zł|Kč)$"
)
#: What a spreadsheet exports for a formula that failed, or a column that is too narrow.
_ERRORS = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#{3,})"
#: A column with more values than this is not taken for codes such as 1.10.
_FEW_CODES = 256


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


def holds_text(column: "pd.Series[Any]") -> bool:
    """An ordered factor is left as it is."""
    values = (
        column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered else column
    )
    return pd.api.types.infer_dtype(values, skipna=True) in ("string", "empty")


def evident_decimal(cells: pd.DataFrame, usual: str | None) -> str | None:
    """The mark that the cells use where it cannot be a thousands mark, if they agree. With none, the usual."""
    columns = (column for _, column in cells.items() if column.dtype.kind == "O")
    text = {cell for column in columns for cell in column.tolist() if isinstance(cell, str)}
    shapes = pd.Series(list(text), dtype="string[pyarrow]").str.replace("[2-9]", "1", regex=True)
    bare = _bare(tidy(shapes.drop_duplicates()))
    reads = [_matching(bare, _number(mark)) for mark in ".,"]
    marks = [mark for mark, mine, other in zip(".,", reads, reads[::-1], strict=True) if (mine & ~other).any()]
    return usual if not marks else marks[0] if len(marks) == 1 else None


def _matching(cells: "pd.Series[Any]", pattern: str) -> Mask:
    return cells.str.fullmatch(pattern).to_numpy(dtype=bool, na_value=False)


def _bare(text: "pd.Series[Any]") -> "pd.Series[Any]":
    """Without a currency, and with any accountant's way of writing a negative number as a minus sign."""
    bare = text.str.replace(_CURRENCY, "", regex=True).str.strip().str.replace("[\u2212\u2013]", "-", regex=True)
    bare = bare.str.replace(r"^\( ?(.*?) ?\)$|^([\d.,' ]*\d)-$", r"-\1\2", regex=True)
    return bare.str.replace(r"^(-) ", r"\1", regex=True).str.replace(r"(\d)[.,]--?$", r"\1", regex=True)


def _number(decimal: str) -> str:
    point, groups = re.escape(decimal), "[ '\u2019" + ",."[decimal == ","] + "]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (decimal == ".")
    return rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+{lakhs})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def tidy(text: "pd.Series[Any]", keep_words: bool = False) -> "pd.Series[Any]":
    """Without stray spaces or a spreadsheet's marks for text, and with the usual words for missing as missing."""
    cleaned = text.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
    cleaned = cleaned.str.replace("[\\x00-\\x20\u00a0\u2009\u202f]+", " ", regex=True).str.strip()
    cleaned = cleaned.str.replace(r"""^="(.*)"$|^'([-=+@].*|\d[-\d.,/: ]*)$""", r"\1\2", regex=True)
    return cleaned.mask(cleaned.str.lower().isin({""} if keep_words else _MISSING))


def typed(table: Table, name: str, spelling: Spelling, likely_decimal: str | None) -> "pd.Series[Any]":
    """The column as numbers, dates or levels. `likely_decimal` settles only what the column itself leaves open."""
    column, decimal = table.column(name), spelling.decimal
    fraction = r"(?:\.\d+)?(?:[eE][-+]\d+)?" * ((decimal or likely_decimal) == ".")
    plain = rf"-?(?:0|[1-9]\d{{0,14}}){fraction}"
    # Plain numbers that seldom repeat are quickest read as they stand.
    head = column[:200].astype("string[pyarrow]")
    direct = head.nunique() > 150 and _matching(head.dropna(), plain).all()
    codes, distinct = (np.arange(len(column)), column.array) if direct else pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]")

    def spread(values: "pd.Series[Any]") -> "pd.Series[Any]":
        return values.take(codes).set_axis(column.index).rename(name)

    may_be_numbers = decimal is not None or direct or not _twins(text)
    if may_be_numbers and (_matching(text, plain) | text.isna().to_numpy()).all():
        return spread(pd.Series(text.astype("float64[pyarrow]").to_numpy(dtype=np.float64, na_value=np.nan)))
    if direct:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        text = pd.Series(distinct).astype("string[pyarrow]")
    text = tidy(text)
    given, counts = text.notna().to_numpy(), np.bincount(codes, minlength=len(text))
    table.require(name, ~_matching(text, _ERRORS)[codes], "has a spreadsheet's error", "Correct or empty those cells.")
    if not may_be_numbers:
        return spread(_levels(name, text, counts))
    if _matching(text, "(?i)true|false")[given].all() and given.any():
        return spread((text.str.lower() == "true").astype("boolean"))
    bare = _bare(text)
    percent = _matching(bare, r".*%")
    bare = bare.str.rstrip("% ")
    reads = {mark: _matching(bare, _number(mark)) for mark in ([decimal] if decimal else [".", ","])}
    whole = [mark for mark, good in reads.items() if good[given].all()]
    # A leading zero marks a code, such as a postcode. So do more digits than a number keeps, and an E with no sign.
    are_codes = _matching(bare, r"0\d+|\d{16,}|\d+E\d+").any() and _matching(bare, r"\d+(?:E\d+)?")[given].all()
    if whole and not are_codes:
        values = {mark: _parse(bare, mark) / np.where(percent, 100, 1) for mark in whole}
        if len(whole) > 1 and likely_decimal is None:
            differ = (values["."] != values[","]).to_numpy() & given
            table.require(name, ~differ[codes], "can be read in two ways", "Say which with --decimal . or --decimal ,")
        return spread(values[likely_decimal if likely_decimal in values else whole[0]])
    day_first = None if spelling.dates is None else spelling.dates == "day-first"
    if not whole and (dates := as_dates(table, name, False, day_first)) is not None:
        return dates
    if _are_amounts(bare[given], counts[given]):
        best = max(reads.values(), key=lambda good: int(counts[good].sum()))
        remedy = "Correct or empty those cells."
        table.require(name, (best | ~given)[codes], "is not a number like the rest of the column", remedy)
    return spread(_levels(name, text, counts))


def _levels(name: str, text: "pd.Series[Any]", counts: Codes) -> "pd.Series[Any]":
    """The spellings of one word go under the commonest."""
    spellings = text.iloc[np.argsort(-counts, kind="stable")].dropna()
    if (is_repeat := spellings.duplicated()).any():
        shown = listing([repr(own) for own in spellings[is_repeat].unique()[:6]])
        notice(
            f"In column '{name}', took spellings of {shown} that differ by spaces or accents' encoding as one level."
        )
    return text.map(merged_spellings(name, spellings[~is_repeat].tolist())).astype("category")


def _twins(text: "pd.Series[Any]") -> list[str]:
    """Among a few distinct cells, those such as 1.1 and 1.10 that are different codes but one number."""
    if len(text) > _FEW_CODES:
        return []
    short = text[_matching(text, r"\d{1,3}\.\d?[1-9]0{0,2}")]
    return sorted(short[short.str.rstrip("0").duplicated(keep=False)])


def spelt_codes(text: "pd.Series[Any]", values: "pd.Series[Any]") -> "pd.Series[Any]":
    """A typed column as a factor. Numbers that were written with a final zero, such as 1.10, keep it."""
    if values.dtype != np.float64 or not holds_text(text) or not (values % 1 > 0).any():
        return values
    cells = tidy(text.astype("string[pyarrow]"))
    if not _matching(cells, r"\d+\.\d*[1-9]0+").any():
        return values
    return cells.str.replace(r"\.0+$", "", regex=True)


def numbers_among(column: "pd.Series[Any]", decimal: str) -> Array:
    """The cells that are numbers, and NaN for the rest."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if not holds_text(column):
        return np.full(len(column), np.nan)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]")
    if not (is_number := _matching(text, r"-?\d+(?:\.\d+)?" if decimal == "." else r"-?\d+")).all():
        text[~is_number] = _bare(tidy(text[~is_number]))
        is_number = _matching(text, _number(decimal))
    return floats(_parse(text.where(is_number), decimal))[codes]


def _are_amounts(bare: "pd.Series[Any]", counts: Codes) -> bool:
    """Codes such as 2A stand among whole numbers; amounts have decimals or very many values."""
    numeric = np.logical_or.reduce([_matching(bare, _number(mark)) for mark in ".,"])
    # With a unit that is not known, they are still amounts.
    marked = _matching(bare, r"\D{0,5}\d[\d.,' ]*(?:[.,]\d\d|[ ,.']\d{3})\D{0,6}") & ~numeric
    fractions = (numeric & ~_matching(bare, r"\d+")).any()
    many = numeric.sum() > 12 and not _matching(bare, r"\d+[A-Za-z]|0\d+").any()
    share = 0.5 if fractions and numeric.sum() > 12 else 0.8
    return bool(fractions or many or marked.sum() > 20) and bool(counts[numeric | marked].sum() > share * counts.sum())


def refuse_text_amounts(table: Table, name: str) -> None:
    """Text that spells amounts would otherwise be rated as a factor."""
    if table.respelt and len(levels := table.factor(name).levels) <= _FEW_CODES:
        text = pd.Series([label(level) for level in levels if level is not None], dtype="string[pyarrow]")
        if (twins := _twins(text)) and _matching(text, _number(".")).all():
            raise DataError(
                f"Column '{name}' has {listing(twins, 4)}, which are different codes but equal numbers. For codes, "
                f"write C({name}) or cred({name}) in --formula. For numbers, give --decimal ."
            )
    if table.is_in_memory and isinstance(table.dtype(name), pd.CategoricalDtype):
        return
    levels = table.factor(name).levels
    text = pd.Series(
        [level for level in levels[:: len(levels) // 200 + 1] if isinstance(level, str)], dtype="string[pyarrow]"
    )
    if len(levels) > 20 and len(text) > 10 and text.str.contains("[.,€$£]").any():
        bare = _bare(tidy(text).dropna())
        if _are_amounts(bare, np.ones(len(bare), dtype=np.intp)):
            raise DataError(
                f"Column '{name}' holds amounts as text, such as {text.iloc[len(text) // 2]!r}. Convert it to numbers, "
                f"or write C({name}) to rate each value on its own."
            )


def _parse(text: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    digits = text.str.replace("[ '\u2019+" + ",."[decimal == ","] + "]", "", regex=True).str.replace(",", ".")
    return pd.Series(digits.astype("float64[pyarrow]").to_numpy(dtype=np.float64, na_value=np.nan))


def as_dates(table: Table, name: str, required: bool, day_first: bool | None = None) -> "pd.Series[Any] | None":
    """The column as dates. Unless they are `required`, it is None where most cells are not spelt like one."""
    column = table.column(name)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = tidy(pd.Series(distinct).astype("string[pyarrow]"))
    given = text.notna().to_numpy()
    if not required and sum(map(is_spelt_like_a_date, text[given][:20])) <= 0.7 * min(given.sum(), 20):
        return None
    dates, doubt, torn = read_dates(text, day_first)
    remedy = "Say which with --dates day-first or --dates month-first, or write them as 2024-01-31."
    table.require(name, ~(given & doubt)[codes], "has dates whose day and month can be read either way round", remedy)
    table.require(name, ~torn[codes], "has a year that may be in either century", "Write the years with four digits.")
    table.require(name, (dates.notna().to_numpy() | ~given)[codes], "is not a date")
    return dates.take(codes).set_axis(column.index).rename(name)
