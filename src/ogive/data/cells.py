"""Gives a column of text its type. An amount must never silently become a factor, or another number."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Mask
from ogive.data.dates import read_dates
from ogive.data.table import Table

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>"}
_CURRENCY = r"[€$£¥]|\b(?:EUR|USD|GBP|CHF)\b"


def _number(decimal: str) -> str:
    point, groups = re.escape(decimal), "[ '\u2019" + ",."[decimal == ","] + "]"
    return rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def tidy(text: "pd.Series[Any]") -> "pd.Series[Any]":
    """Without stray spaces, and with the usual words for missing as missing."""
    cleaned = text.str.normalize("NFC").str.replace("[\\x00-\\x20\u00a0\u202f]+", " ", regex=True).str.strip()
    return cleaned.mask(cleaned.str.lower().isin(_MISSING))


def typed(table: Table, name: str, decimal: str | None, likely_decimal: str | None) -> "pd.Series[Any]":
    """The column as numbers, dates or levels. `likely_decimal` settles only what the column itself leaves open."""
    column = table.column(name)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = tidy(pd.Series(distinct, dtype="string[pyarrow]"))
    given, counts = text.notna().to_numpy(), np.bincount(codes, minlength=len(text))

    def matching(cells: "pd.Series[Any]", pattern: str) -> Mask:
        return cells.str.fullmatch(pattern).to_numpy(dtype=bool, na_value=False)

    def spread(values: "pd.Series[Any]") -> "pd.Series[Any]":
        return values.take(codes).set_axis(column.index).rename(name)

    bare = text.str.replace(_CURRENCY, "", regex=True).str.strip().str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(-) ", r"\1", regex=True)
    percent = matching(bare, r".*%")
    bare = bare.str.rstrip("% ")
    reads = {mark: matching(bare, _number(mark)) for mark in ([decimal] if decimal else [".", ","])}
    whole = [mark for mark, good in reads.items() if good[given].all()]
    # A leading zero marks a code, such as a postcode.
    if whole and not matching(bare, r"0\d+").any():
        values = {mark: _parse(bare, mark) / np.where(percent, 100, 1) for mark in whole}
        if len(whole) > 1 and likely_decimal is None:
            differ = (values["."] != values[","]).to_numpy() & given
            table.require(name, ~differ[codes], "can be read in two ways", "Say which with --decimal . or --decimal ,")
        return spread(values[likely_decimal if likely_decimal in values else whole[0]])
    if not whole and (dates := as_dates(table, name, required=False)) is not None:
        return dates
    numeric = np.logical_or.reduce([matching(bare, _number(mark)) for mark in ".,"])
    # Codes such as 2A stand among whole numbers; amounts have decimals or very many values.
    amounts = (numeric & ~matching(bare, r"\d+")).any() or (
        numeric.sum() > 12 and not matching(bare, r"\d+[A-Za-z]|0\d+").any()
    )
    if amounts and counts[numeric].sum() > 0.8 * counts[given].sum():
        best = max(reads.values(), key=lambda good: int(counts[good].sum()))
        table.require(
            name, (best | ~given)[codes], "is not a number like the rest of the column", "Correct or empty those cells."
        )
    # Spellings that differ only in case, width or a final full stop are one level, under the commonest.
    keys = text.str.normalize("NFKC").str.lower().str.rstrip(".")
    spellings = pd.DataFrame({"text": text, "key": keys, "count": counts}).sort_values(
        "count", ascending=False, kind="stable"
    )
    return spread(spellings.groupby("key", dropna=False)["text"].transform("first").sort_index().astype("category"))


def _parse(text: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    digits = text.str.replace("[ '\u2019+" + ",."[decimal == ","] + "]", "", regex=True).str.replace(",", ".")
    return pd.Series(digits.astype("float64[pyarrow]").to_numpy(dtype=np.float64, na_value=np.nan))


def as_dates(table: Table, name: str, required: bool, day_first: bool | None = None) -> "pd.Series[Any] | None":
    """The column as dates. Unless they are `required`, it is None where most cells are not spelt like one."""
    column = table.column(name)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = tidy(pd.Series(distinct).astype("string[pyarrow]"))
    given = text.notna().to_numpy()
    if not required and not read_dates(text[given][:20], day_first)[1].mean() > 0.7:
        return None
    dates, _, doubt = read_dates(text, day_first)
    remedy = "Say which with --dates day-first or --dates month-first, or write them as 2024-01-31."
    table.require(name, ~(given & doubt)[codes], "has dates whose day and month can be read either way round", remedy)
    table.require(name, (dates.notna().to_numpy() | ~given)[codes], "is not a date")
    return dates.take(codes).set_axis(column.index).rename(name)
