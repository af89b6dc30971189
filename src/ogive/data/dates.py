"""Dates in their common spellings. Day and month are never swapped on a guess."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.arrays import Mask

#: As in Excel, a two-digit year below this is in the 2000s, and any other in the 1900s.
_PIVOT = 30
_TIME = r"(?:[ t]+(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)(?: ?(?:z|utc|[+-]\d\d:?\d\d))?)?"
_YEAR, _NAME = r"(?P<year>\d{4}|\d\d)", r"(?P<month>[^\W\d]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
#: In the last spelling, what is called the day may be the month.
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>(?:19|20)\d\d)[-/m](?P<month>0[1-9]|1[012])",
    r"(?P<year>(?:19|20)\d\d)[- ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[- /]?(?P<year>(?:19|20)\d\d)",
    r"(?P<month>0?[1-9]|1[012])[-/](?P<year>(?:19|20)\d\d)",
    rf"(?:[a-z]+,? )?{_DAY}[- /]?{_NAME}[- /,]*{_YEAR}",
    rf"(?:[a-z]+,? )?{_NAME}[- ]{_DAY}[-, ]+{_YEAR}",
    rf"{_NAME}[- ]{_YEAR}",
    rf"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?{_YEAR}",
)
#: English, French, German, Dutch, Spanish and Italian.
_MONTH_NAMES = (
    "january janvier januar januari jänner enero gennaio",
    "february février fevrier februar februari febrero febbraio",
    "march mars märz maerz mrz maart mrt marzo",
    "april avril abril aprile",
    "may mai mei mayo maggio",
    "june juin juni junio giugno",
    "july juillet juli julio luglio",
    "august août aout augustus agosto",
    "september septembre septiembre settembre",
    "october octobre oktober octubre ottobre",
    "november novembre noviembre",
    "december décembre decembre dezember diciembre dicembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 10)
} | {f"{month:0{width}}": month for month in range(1, 32) for width in (1, 2)}


def is_spelt_like_a_date(cell: str) -> bool:
    found = (re.fullmatch(spelling + _TIME, cell.lower()) for spelling in _SPELLINGS)
    return any(own and own.groupdict().get("month", "1") in _MONTHS for own in found)


class Dates(NamedTuple):
    #: As the clock showed them.
    values: "pd.Series[Any]"
    order_is_open: bool
    #: Two-digit years just after the turn of the century, in a column that also has those just before it.
    century_is_open: Mask


def read_dates(text: "pd.Series[Any]", day_first: bool | None) -> Dates:
    lower = text.astype(object).str.lower()
    parts = pd.DataFrame(index=text.index, columns=["year", "month", "day", "quarter", "time", "mark"], dtype=object)
    for spelling in _SPELLINGS:
        left = lower[parts["year"].isna() & lower.notna()]
        found = left.str.extract(f"^{spelling}{_TIME}$")
        found = found[found["month"].isin(_MONTHS)] if "month" in found else found.dropna(subset="year")
        parts.loc[found.index, found.columns] = found
    year, quarter, day = (parts[name].astype(float) for name in ("year", "quarter", "day"))
    month, day = parts["month"].map(_MONTHS).astype(float).fillna(3 * quarter - 2), day.fillna(1)
    # Years that run on across the pivot, as the ends of policies do, would be torn a century apart.
    torn = year.between(_PIVOT, _PIVOT + 2).to_numpy() & year.between(_PIVOT - 3, _PIVOT - 1).any()
    year += np.select([year < _PIVOT, year < 100], [2000, 1900], 0)
    either, doubt = parts["mark"].notna(), False
    if day_first is None:
        day_first = bool((day[either] > 12).any() or not (month[either] > 12).any())
        settled = (np.maximum(day, month)[either] > 12).any() or (parts["mark"][either] == ".").all()
        doubt = not settled and bool((day != month)[either].any())
    if not day_first:
        day, month = day.mask(either, month), month.mask(either, day)
    # NumPy's dates reach the year 9999, which often stands for "no end".
    months = (12 * (year - 1970) + month - 1).to_numpy().astype("datetime64[M]")
    days = months + (day - 1).to_numpy().astype("timedelta64[D]")
    exists = (days.astype("datetime64[M]") == months) & month.between(1, 12).to_numpy()
    dates = pd.Series(days.astype("datetime64[us]"), text.index).where(exists)
    clock = parts["time"].fillna("0:00")
    times = {time: pd.to_datetime(f"1970-01-01 {time}", errors="coerce") for time in clock.unique()}
    return Dates(dates + (pd.to_datetime(clock.map(times)) - pd.Timestamp(0)).dt.as_unit("us"), doubt, torn)
