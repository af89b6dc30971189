"""The rhythm of a series' dates: what counts as a hole, and which dates come next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Codes
from ogive.errors import DataError, listing

SEASONS = {"month": "month", "quarter": "quarter", "weekday": "day_of_week", "hour": "hour"}
#: The longest closure, in days, that passes for a holiday in data that skip some days of the week.
_HOLIDAY = 14
_DAY = 86_400


@dataclass(frozen=True)
class Calendar:
    """Every date has a tick, a whole number of `unit`s, and one step of the series is `step` ticks."""

    #: "count" for numbers and periods, "month", "second", or "trading day".
    unit: str
    step: int
    last: int
    #: The day of the month, with 31 for its end; or the days of the week that trade, as 1111100; or a period's name.
    detail: str = ""
    zone: str | None = None

    @classmethod
    def of(cls, index: "pd.Index[Any]", name: str) -> Calendar:
        """The calendar of sorted, distinct dates. A hole in them is an error."""
        unit, detail = _rhythm(index)
        zone = getattr(index, "tz", None)
        ticks = cls(unit, 1, 0, detail).ticks(index)
        gaps = np.diff(ticks)
        step = 1 if unit == "trading day" or not len(gaps) else int(np.quantile(gaps, 0.4, method="lower"))
        if unit == "trading day":
            holes = np.diff(_clock(index).to_numpy()) > np.timedelta64(_HOLIDAY, "D")
        else:
            # A weekly close moves by a day or two round a holiday.
            holes = abs(gaps - step) > (0.45 * step if unit == "second" else 0)
        if holes.any():
            pairs = [f"{show(index[i])} to {show(index[i + 1])}" for i in np.flatnonzero(holes)[:6]]
            raise DataError(
                f"The dates in '{name}' have {holes.sum():,} hole{'s' * int(holes.sum() > 1)} or uneven "
                f"step{'s' * int(holes.sum() > 1)} ({listing(pairs)}). Add the missing rows, or start after them."
            )
        return cls(unit, step, int(ticks[-1]), detail, None if zone is None else str(zone))

    def ticks(self, index: "pd.Index[Any]") -> Codes:
        if self.unit == "count":
            return np.asarray(index.astype("int64"))
        clock = _clock(index).to_numpy()
        if self.unit == "trading day":
            return np.asarray(np.busday_count(np.datetime64(0, "D"), clock.astype("M8[D]"), self.detail))
        if self.unit == "second" and self.detail:
            clock = pd.DatetimeIndex(index).tz_convert(None).to_numpy()
        return np.asarray(clock.astype("M8[M]" if self.unit == "month" else "M8[s]").astype(np.int64))

    def following(self, count: int) -> "pd.Index[Any]":
        """The next dates. Future holidays are not known, so every trading day is listed."""
        ticks = self.last + self.step * np.arange(1, count + 1)
        if self.unit == "count":
            return pd.PeriodIndex.from_ordinals(ticks, freq=self.detail) if self.detail else pd.Index(ticks)
        if self.unit == "trading day":
            dates = np.busday_offset(np.datetime64(0, "D"), ticks, "forward", self.detail)
        elif self.unit == "month":
            starts, ends = (t.astype("M8[M]").astype("M8[D]") for t in (ticks, ticks + 1))
            day = np.timedelta64(1, "D")
            dates = np.minimum(starts + (int(self.detail) - 1) * day, ends - day)
        else:
            dates = ticks.astype("M8[s]")
        index = pd.DatetimeIndex(dates.astype("M8[us]"))
        if self.unit == "second" and self.detail:
            return index.tz_localize("UTC").tz_convert(self.zone)
        return index.tz_localize(self.zone, nonexistent="shift_forward")

    def is_continued_by(self, other: Calendar, index: "pd.Index[Any]") -> bool:
        if (other.unit == "count") != (self.unit == "count"):
            return False
        gap = int(self.ticks(index[:1])[0]) - self.last
        return 0 < gap <= (_HOLIDAY * 5 // 7 if self.unit == "trading day" else 1.45 * self.step)

    def seasons(self, index: "pd.Index[Any]", season: int | str) -> Codes:
        dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
        if isinstance(season, str):
            if not dated:
                raise DataError(f"season={season!r} needs dates. Without them, give the number of steps in a cycle.")
            return np.asarray(getattr(index, SEASONS[season]), dtype=np.int64)
        if self.unit != "count" and not dated:
            raise DataError("The model was fitted on dates, and needs them to tell the season.")
        # Counted from the training series, so that any stretch of dates gets the same phase.
        return np.round((self.ticks(index) - self.last - self.step) / self.step).astype(np.int64) % season


def show(date: Any) -> str:
    return str(date.date()) if isinstance(date, pd.Timestamp) and date == date.normalize() else str(date)


def _clock(index: "pd.Index[Any]") -> pd.DatetimeIndex:
    return pd.DatetimeIndex(index).tz_localize(None)


def _rhythm(index: "pd.Index[Any]") -> tuple[str, str]:
    if not isinstance(index, pd.DatetimeIndex):
        return "count", index.freqstr if isinstance(index, pd.PeriodIndex) else ""
    clock = _clock(index)
    typical = np.median(np.diff(clock.to_numpy()) / np.timedelta64(1, "s")) if len(clock) > 1 else _DAY
    if typical > 28.5 * _DAY:
        day = int(np.median(clock.day))
        return "month", str(31 if day >= 28 and clock.day.nunique() > 1 else day)
    days = np.bincount(clock.day_of_week, minlength=7) > 0
    if 0.9 * _DAY < typical < 1.9 * _DAY and not days.all():
        return "trading day", "".join("01"[int(day)] for day in days)
    # Hours are counted in UTC, where the clocks never change.
    return "second", "UTC" if index.tz is not None and typical < 0.9 * _DAY else ""
