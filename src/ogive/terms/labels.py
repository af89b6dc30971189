"""Columns that label rows and measure nothing: identifiers, and whole numbers that are codes.

A column's name may raise the question. Its values, and how the response follows them, answer it.
"""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np
from scipy import special

from ogive.arrays import Array, Codes, dot, sum_by
from ogive.data.rows import Rows
from ogive.data.table import Table

_WORDS = re.compile(r"^ID(?=[a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: These match a name's words in lower case. It is the last word that says what a column is.
_KEY = re.compile(
    r"(.* )?(id|key|no|nr|num|number|\w*nummer|ref|reference)|(id|nr) .*"
    r"|(pol|policy|claim|contract|client)(id|no|nr|num\w*)|policy|contract|index|row|record|obs|unnamed"
)
_POSTAL = re.compile(r"(.* )?(zip|plz|insee|(zip|post|postal)?code)|code .*")
_GROUP = re.compile(r"(.* )?(region|zone|territory|district|county|state|commune|department|class|make)")

#: With no more values than this, a column is no identifier.
_FEW_LEVELS = 20
#: One row for each age, month or day of the year makes a run of whole numbers too, but seldom a longer one.
_LONGEST_SCALE = 400
#: The chance below which a trend is taken as real, and that above which there is taken to be none.
_REAL, _ABSENT = 1e-3, 1e-2
#: Policy numbers drift with the book. A trend marks a quantity only if rates vary by this share along it.
_MATERIAL = 0.1


class Label(Enum):
    IDENTIFIER = "an identifier"
    CODE = "a code"
    #: The response follows their order, but each value also has an effect of its own.
    ORDERED_CODE = "an ordered code"


@dataclass(frozen=True)
class Experience:
    """The rows that the questions are put to."""

    table: Table
    rows: Rows
    #: Their share of all the rows, if they are a sample.
    share: float
    #: Whether the response is a count, so that a single row tells something about its level.
    are_counts: bool

    @cached_property
    def rate(self) -> Array:
        """With the top few capped, so that one large claim decides nothing."""
        rate = self.rows.rate
        low, high = np.quantile(rate[rate != 0], [0.01, 0.97]) if rate.any() else (0, 0)
        return np.clip(rate, min(low, 0), max(high, 0))

    def label_of(self, name: str, rates_each_value: bool) -> Label | None:
        """`rates_each_value` says that, as a number, the column would have an effect for each value anyway."""
        words = " ".join(_WORDS.findall(name)).lower()
        is_key, is_postal = bool(_KEY.fullmatch(words)), bool(_POSTAL.fullmatch(words))
        is_group = is_postal or bool(_GROUP.fullmatch(words))
        if not self.table.is_numeric(name):
            factor = self.table.factor(name)
            return Label.IDENTIFIER if self._identifies(_Levels(self, factor.codes), is_key, is_group) else None
        if (rates_each_value and not is_key and not is_group) or not self._is_whole(name):
            return None
        codes, values = self.table.distinct(name)
        levels, values = _Levels(self, codes), values[~np.isnan(values)]
        if len(values) < 3:
            return None
        if is_key or is_group:
            by_values = _is_numbering(levels, values) if is_key else is_postal and _have_one_width(values)
            label = Label.CODE if by_values or not levels.follow_their_order else None
        else:
            label = _unprompted(levels, values)
        return Label.IDENTIFIER if label is Label.CODE and self._identifies(levels, is_key, is_group) else label

    def _is_whole(self, name: str) -> bool:
        if self.table.is_date(name) or self.table.dtype(name).kind in "mc":
            return False
        x = self.table.numbers(name)
        return not (x[:100] % 1 > 0).any() and not (x % 1 > 0).any()

    def _identifies(self, levels: _Levels, is_key: bool, is_group: bool) -> bool:
        """Whether labels have too few rows each to say anything about other rows."""
        if is_group and self.are_counts and self.rows.y.mean() >= 1:
            return False
        if levels.count <= _FEW_LEVELS:
            return levels.repeated == 0
        if is_key:
            return levels.repeated < 0.5 or (levels.are_thin and not levels.differ)
        return levels.repeated < 0.5 and not levels.differ


@dataclass(frozen=True)
class _Trend:
    #: The fitted rate of each level.
    rates: Array
    #: The chance of so clear a trend if the order meant nothing.
    chance: float
    #: The share of the scatter between the levels that it explains.
    explained: float


@dataclass(frozen=True)
class _Levels:
    """The response by the values of one column, in their order."""

    experience: Experience
    codes: Codes

    @cached_property
    def _volumes(self) -> Array:
        return np.maximum(sum_by(self.codes, self.experience.rows.volume), 1e-300)

    @property
    def count(self) -> int:
        return len(self._volumes)

    @property
    def repeated(self) -> float:
        """About the share of all the rows that repeat an earlier row's value."""
        return (1 - self.count / float(self.experience.rows.repeats.sum())) / self.experience.share

    @property
    def are_thin(self) -> bool:
        """Whether the values have under ten rows each, as a policy's years do."""
        return self.count > _FEW_LEVELS and self.repeated < 0.9

    @cached_property
    def trend(self) -> _Trend:
        """A polynomial in the values' ranks, tested against the scatter of the levels' own rates round it."""
        volumes, degree = self._volumes, int(np.clip((self.count - 2) // 3, 1, 8))
        rates = sum_by(self.codes, self.experience.rows.volume * self.experience.rate) / volumes
        ranks = (2 * np.cumsum(volumes) - volumes) / volumes.sum() - 1
        # Levels differ by more than their rows' noise, so a large one counts for little more than a middling one.
        weights = volumes / (volumes + np.median(volumes))
        basis, centred = np.polynomial.legendre.legvander(ranks, degree), rates - np.average(rates, weights=weights)
        gram, pull = basis.T @ (basis * weights[:, None]), basis.T @ (weights * centred)
        scatter, chances = dot(weights, centred**2) or np.inf, []
        for size in (1, degree):
            coefficients = np.linalg.lstsq(gram[: size + 1, : size + 1], pull[: size + 1])[0]
            explained = float(np.clip(coefficients @ pull[: size + 1] / scatter, 0, 1))
            chances.append(float(special.betainc(max(self.count - size - 1, 1) / 2, size / 2, 1 - explained)))
        return _Trend(rates - centred + basis @ coefficients, min(chances), explained)

    @cached_property
    def differ(self) -> bool:
        """Whether rows that share a value lie to the same side of the trend, by over four standard errors."""
        rows = self.experience.rows
        residuals = np.sqrt(rows.volume) * (self.experience.rate - self.trend.rates[self.codes])
        sums, squares, fourths = (sum_by(self.codes, residuals**power) for power in (1, 2, 4))
        return bool((sums**2 - squares).sum() > 4 * np.sqrt(2 * abs(squares**2 - fourths).sum()) > 0)

    @property
    def follow_their_order(self) -> bool:
        """Whether the response follows the order of the values: clearly, materially, and with little left over."""
        rate, volume = self.experience.rate, self.experience.rows.volume
        mean = np.average(rate, weights=volume)
        scale = min(np.average(abs(rate), weights=volume), np.sqrt(np.average((rate - mean) ** 2, weights=volume)))
        is_material = np.average((self.trend.rates - mean) ** 2, weights=self._volumes) > (_MATERIAL * scale) ** 2
        return bool(self.trend.chance < _REAL and is_material and (self.trend.explained > 0.9 or not self.differ))


def _unprompted(levels: _Levels, values: Array) -> Label | None:
    """Where the name raises no question, the rows alone must show that whole numbers are labels."""
    if len(values) <= _FEW_LEVELS or (_are_skewed(values) and not _have_one_width(values)):
        return None
    if len(values) == len(levels.codes):
        is_run = len(values) > _LONGEST_SCALE and values[-1] - values[0] < 2 * len(values)
        return Label.CODE if is_run and levels.trend.chance > _ABSENT else None
    if levels.repeated < 0.5 or not levels.differ:
        return None
    return Label.CODE if levels.trend.chance > _ABSENT else Label.ORDERED_CODE


def _is_numbering(levels: _Levels, values: Array) -> bool:
    """Whether the values were handed out: they rise down the file, fill their range, or crowd and yet never tie."""
    if not levels.are_thin:
        return False
    gaps = np.diff(values)
    never_tie = levels.repeated == 0 and np.count_nonzero(gaps == 1) > _FEW_LEVELS
    rise = (np.diff(levels.codes) >= 0).all() and not _are_skewed(values)
    return bool(never_tie or rise or values[-1] - values[0] < 2 * gaps.min() * len(values))


def _are_skewed(values: Array) -> bool:
    """Sizes crowd at the low end of their range, while codes spread over it."""
    return bool(np.median(values) - values[0] < 0.2 * (values[-1] - values[0]))


def _have_one_width(values: Array) -> bool:
    """Whether they have three digits or more, and as many as each other but for a leading zero that was lost."""
    return bool(values[0] >= 100 and len(f"{values[-1]:.0f}") - len(f"{np.quantile(values, 0.02):.0f}") <= 1)
