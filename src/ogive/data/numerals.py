"""Numbers as people write them: with thousands marks, currencies and an accountant's minus."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, Mask, floats

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "n.a.", "\\n"}
_CURRENCY = (
    r"(?:US|[ACR])?\$|[€£¥₹]|^(?:EUR|USD|GBP|CHF|[SND][EOK]K|kr\.?|Fr\.)|(?:EUR|USD|GBP|CHF| [SND][EOK]K|kr\.?|zł|Kč)$"
)


def holds_text(column: "pd.Series[Any]") -> bool:
    """An ordered factor is left as it is."""
    values = (
        column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered else column
    )
    return pd.api.types.infer_dtype(values, skipna=True) in ("string", "empty")


def matching(cells: "pd.Series[Any]", pattern: str) -> Mask:
    return cells.str.fullmatch(pattern).to_numpy(dtype=bool, na_value=False)


def tidy(text: "pd.Series[Any]", keep_words: bool = False) -> "pd.Series[Any]":
    """Without stray spaces or a spreadsheet's marks for text, and with the usual words for missing as missing."""
    cleaned = text.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
    cleaned = cleaned.str.replace("[\\x00-\\x20\u00a0\u2009\u202f]+", " ", regex=True).str.strip()
    cleaned = cleaned.str.replace(r"""^="(.*)"$|^'([-=+@].*|\d[-\d.,/: ]*)$""", r"\1\2", regex=True)
    return cleaned.mask(cleaned.str.lower().isin({""} if keep_words else _MISSING))


def bare_numbers(text: "pd.Series[Any]") -> "pd.Series[Any]":
    """Without a currency, and with any accountant's way of writing a negative number as a minus sign."""
    bare = text.str.replace(_CURRENCY, "", regex=True).str.strip().str.replace("[\u2212\u2013]", "-", regex=True)
    bare = bare.str.replace(r"^\( ?(.*?) ?\)$|^([\d.,' ]*\d)-$", r"-\1\2", regex=True)
    return bare.str.replace(r"^(-) ", r"\1", regex=True).str.replace(r"(\d)[.,]--?$", r"\1", regex=True)


def number_pattern(decimal: str) -> str:
    point, groups = re.escape(decimal), "[ '\u2019" + ",."[decimal == ","] + "]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (decimal == ".")
    return rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+{lakhs})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def parse_numbers(text: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    digits = text.str.replace("[ '\u2019+" + ",."[decimal == ","] + "]", "", regex=True).str.replace(",", ".")
    return pd.Series(digits.astype("float64[pyarrow]").to_numpy(dtype=np.float64, na_value=np.nan))


def evident_decimal(cells: pd.DataFrame, usual: str | None) -> str | None:
    """The mark that the cells use where it cannot be a thousands mark, if they agree. With none, the usual."""
    columns = (column for _, column in cells.items() if column.dtype.kind == "O")
    text = {cell for column in columns for cell in column.tolist() if isinstance(cell, str)}
    shapes = pd.Series(list(text), dtype="string[pyarrow]").str.replace("[2-9]", "1", regex=True)
    bare = bare_numbers(tidy(shapes.drop_duplicates()))
    reads = [matching(bare, number_pattern(mark)) for mark in ".,"]
    marks = [mark for mark, mine, other in zip(".,", reads, reads[::-1], strict=True) if (mine & ~other).any()]
    return usual if not marks else marks[0] if len(marks) == 1 else None


def numbers_among(column: "pd.Series[Any]", decimal: str) -> Array:
    """The cells that are numbers, and NaN for the rest."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if not holds_text(column):
        return np.full(len(column), np.nan)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]")
    if not (is_number := matching(text, r"-?\d+(?:\.\d+)?" if decimal == "." else r"-?\d+")).all():
        text[~is_number] = bare_numbers(tidy(text[~is_number]))
        is_number = matching(text, number_pattern(decimal))
    return floats(parse_numbers(text.where(is_number), decimal))[codes]


def are_amounts(bare: "pd.Series[Any]", counts: Codes) -> bool:
    """Codes such as 2A stand among whole numbers; amounts have decimals or very many values."""
    numeric = np.logical_or.reduce([matching(bare, number_pattern(mark)) for mark in ".,"])
    # With a unit that is not known, they are still amounts.
    marked = matching(bare, r"\D{0,5}\d[\d.,' ]*(?:[.,]\d\d|[ ,.']\d{3})\D{0,6}") & ~numeric
    fractions = (numeric & ~matching(bare, r"\d+")).any()
    many = numeric.sum() > 12 and not matching(bare, r"\d+[A-Za-z]|0\d+").any()
    share = 0.5 if fractions and numeric.sum() > 12 else 0.8
    return bool(fractions or many or marked.sum() > 20) and bool(counts[numeric | marked].sum() > share * counts.sum())
