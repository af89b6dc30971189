"""Columns that follow from the response, and so would not be known when a price is needed.

A strong predictor is no leak. What gives one away is an exact tie to the response, which no rating factor has.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.data.rows import Roles, Rows
from ogive.data.sampling import scattered
from ogive.data.table import Table
from ogive.families.choosing import look_like_counts

#: Amounts are compared on about this many rows with claims, and as many without.
_SAMPLE = 2_000
#: A column with more values than this holds amounts.
_MANY = 20
#: A pattern counts only if chance would have broken it this many times.
_BREAKS = 10
#: An honest rating factor may well multiply the rate by this.
_STRONG = 4
#: With fewer rows, a smooth table of rates by age can rise in every step.
_SMOOTH_TABLE = 200
#: An amount that was agreed beforehand can be tied to the claim too. Such a name raises that question.
_AGREED = re.compile(
    r"premium|(insured|assured)(?!.?(loss|claim))|deductible|limit$"
    r"|(?<![a-z])(limit|face|excess|si|sa|tsi|tiv|idv)(?![a-z])",
    re.IGNORECASE,
)


def find_leaks(table: Table, roles: Roles, rows: Rows, names: Sequence[str]) -> dict[str, str]:
    """Those of these columns that follow from the response, each with the sign of it."""
    if not rows.y.any():
        return {}
    leaks = {name: "it shows whether there is a claim" for name in names if _shows_claims(table, name, rows.y)}
    some = np.concatenate([_sampled(np.flatnonzero(own)) for own in (rows.y != 0, rows.y == 0)])
    some = np.random.default_rng(0).permutation(some)
    return leaks | _Amounts(table.take(some), roles, rows.take(some)).leaks([n for n in names if n not in leaks])


def _sampled(rows: Codes) -> Codes:
    return rows[scattered(np.arange(len(rows)), 0) < _SAMPLE / len(rows)] if len(rows) else rows


def _codes(table: Table, name: str) -> Codes:
    return table.distinct(name)[0] if table.is_numeric(name) else table.factor(name).codes


def _shows_claims(table: Table, name: str, y: Array) -> bool:
    if (claimed := y != 0).all():
        return False
    codes = _codes(table, name)
    # The rows that differ from the usual value of those with no claim. Among amounts, that is 0 or missing.
    marked = codes != np.bincount(codes[~claimed]).argmax()
    if table.is_numeric(name) and not np.nan_to_num(table.numbers(name)[~marked][0]):
        marked = np.nan_to_num(table.numbers(name)) != 0
    if not (both := marked & claimed).any():
        return False
    # Large risks always have a claim, but then they have several, or larger totals than the others.
    others, nil = abs(y[claimed & ~marked]), 1 - claimed.mean()
    if len(others) >= _BREAKS:
        multiple = np.median(abs(y[both])) / np.median(others)
        nil = min(nil ** (_STRONG * multiple), np.exp(-multiple))
    without_claims = marked.sum() * nil
    if without_claims >= _BREAKS and (marked & ~claimed).sum() <= without_claims / 50:
        return True
    # The other way round: every claim is marked, and only some of the marked rows were settled at nil.
    is_beyond_chance = marked.mean() < 0.5 and both.sum() * np.log(marked.mean()) < -_BREAKS
    if is_beyond_chance and both.sum() >= max(0.99 * claimed.sum(), marked.sum() / 2):
        # Under a cover that only some have, most rows claim only if many of them claim more than once.
        return not look_like_counts(y, y) or bool(np.mean(y[both] == 1) > 0.75)
    return min(claimed.sum(), (~claimed).sum()) >= _BREAKS / 2 and _explained(codes, floats(claimed)) > 0.95


def _explained(codes: Codes, target: Array) -> float:
    """The share of the variance that the levels' means explain, with each row left out of its own mean."""
    counts, sums = np.bincount(codes)[codes], sum_by(codes, target)[codes]
    guess = np.where(counts > 1, (sums - target) / np.maximum(counts - 1, 1), target.mean())
    return 1 - float(((target - guess) ** 2).mean()) / float(target.var())


class _Amounts:
    """The ways in which a column can be worked out from the size of the response. The rows are in random order."""

    def __init__(self, table: Table, roles: Roles, rows: Rows) -> None:
        self.table, self.roles, self.y, self.claimed = table, roles, rows.y, rows.y != 0
        self.forms = [rows.y, *[rows.rate] * bool(roles.exposure), *[rows.y * rows.weights] * bool(roles.weights)]
        self.order_of = cache(lambda name: np.argsort(_codes(table, name), kind="stable"))

    def leaks(self, names: Sequence[str]) -> dict[str, str]:
        numbers = {
            name: np.nan_to_num(self.table.numbers(name))
            for name in names
            if self.table.is_numeric(name) and not self.table.is_date(name)
        }
        covers = {name for name, x in numbers.items() if self._is_cover(name, x)}
        found = {
            name: "it is worked out from the response"
            for name in names
            if name not in covers and any(_is_function_of(y, _codes(self.table, name)) for y in self.forms)
        }
        amounts = {name: x for name, x in numbers.items() if name not in covers and _has_many(x[self.claimed])}
        # Where two columns multiply to the response, the one that follows it more closely is the leak.
        for name in sorted(amounts, key=lambda own: -abs(_rank_correlation(amounts[own], self.y))):
            if name in found or not _has_many(self.y):
                continue
            others = [own for own in (*names, *self.roles.names) if own not in (name, self.roles.response, *found)]
            if (periods := self._periods_paid(amounts[name])) is not None:
                del amounts[name]
                same = [own for own, x in numbers.items() if _rank_correlation(x[self.claimed], periods) > 0.999]
                found |= dict.fromkeys(same, "it is how many times an agreed amount was paid")
            elif self._is_multiple(amounts[name], [] if _AGREED.search(name) else others):
                found[name] = "it is the response again, indexed or in other units"
        parts = self._summands({name: x for name, x in numbers.items() if name not in found})
        parts += [name for name, x in amounts.items() if name not in found and _is_part(x, self.y)]
        return found | {name: "it is a part of the response" for name in parts if not _AGREED.search(name)}

    def _is_cover(self, name: str, x: Array) -> bool:
        """A sum assured is never below the claim. It stands where there is none, or it is a whole amount."""
        if not (x >= self.y).all():
            return False
        paid_in_full = (x == self.y)[self.claimed].mean()
        is_whole = not (x % 1).any() and 0.05 < paid_in_full < 1 and _rank_correlation(x, self.y) < 0.999
        return bool(_AGREED.search(name) or is_whole)

    def _periods_paid(self, x: Array) -> Array | None:
        """A benefit or a wage is paid for a whole number of periods. If x is one, those numbers for the claims."""
        if not (x[self.claimed] > 0).all() or not (self.y >= 0).all():
            return None
        ratios = self.y[self.claimed] / x[self.claimed]
        for shortest in range(1, 8):
            periods = shortest * ratios / np.median(ratios[ratios < 1.01 * ratios.min()])
            if np.mean(abs(periods - periods.round()) < 0.02) > 0.9 and len(np.unique(periods.round())) > 3:
                return floats(periods.round())
        return None

    def _is_multiple(self, x: Array, factors: Sequence[str]) -> bool:
        """Whether the ratio to the response is steady, takes a few values, or is settled by one other column."""
        both = self.claimed & (x != 0)
        if both.sum() < max(0.9 * np.count_nonzero(x), 0.75 * self.claimed.sum()):
            return False
        size = np.log(abs(self.y), where=both, out=np.zeros(len(x)))
        ratio = np.log(abs(x), where=both, out=np.zeros(len(x))) - size
        # Rows that repeat the same two amounts would make clumps of their own.
        pairs = np.unique(np.column_stack([ratio, size])[both], axis=0)
        if np.mean(ratio[both] == 0) > 0.5 or _is_in_clumps(pairs[:, 0]):
            return True
        orders = [np.arange(len(x)), *map(self.order_of, factors)]
        # Rounding blurs the small values, such as a ratio of 0.0003.
        both &= abs(x) >= np.median(abs(x[both]))
        in_turn = (order[both[order]] for order in orders)
        return any(_is_steady(ratio[rows], size[rows]) for rows in in_turn)

    def _summands(self, numbers: dict[str, Array]) -> list[str]:
        """The columns that add up to the response, with a constant or a share of others. A deductible may stay."""
        if not numbers or self.claimed.sum() < 2 * len(numbers) + _BREAKS:
            return []
        columns, y = np.column_stack(list(numbers.values())), self.y[self.claimed]
        centred = columns[self.claimed] - columns[self.claimed].mean(axis=0)
        scales = np.maximum(abs(centred).max(axis=0), 1e-300)
        slopes = np.linalg.lstsq(centred / scales, y - y.mean())[0] / scales
        signs = np.where(abs(abs(slopes) - 1) < 0.05, np.sign(slopes), 0)
        total = columns @ np.where(signs, signs, slopes)
        total += np.median(y - total[self.claimed])
        gaps = abs(self.y - np.where(self.claimed, total, np.maximum(total, 0)))
        rounding = 0.01 * np.mean(abs(y - np.median(y)))
        if not all((gaps[own] <= rounding).mean() > 0.95 for own in (self.claimed, ~self.claimed) if own.any()):
            return []
        return [
            name for (name, x), sign in zip(numbers.items(), signs, strict=True) if sign > 0 or (sign and _has_many(x))
        ]


def _has_many(values: Array) -> bool:
    return len(pd.unique(values)) > _MANY


def _rank_correlation(x: Array, y: Array) -> float:
    return float(pd.Series(x).rank().corr(pd.Series(y).rank())) if np.ptp(x) and np.ptp(y) else 0.0


def _is_steady(ratio: Array, size: Array) -> bool:
    """Whether three steps in four from row to row are under 3%, as no claims ratio's are, while the size's are not."""
    steps = abs(np.diff(ratio))
    if np.count_nonzero(steps < 0.03) < 0.75 * len(steps):
        return False
    return bool(3 * np.quantile(steps, 0.75) < np.quantile(abs(np.diff(size)), 0.75))


def _is_in_clumps(ratios: Array) -> bool:
    """Whether a tenth of the gaps between sorted ratios make up nearly all their range, as with one index a year."""
    if len(ratios) < 10 * _BREAKS:
        return False
    gaps = np.sort(np.diff(ratios[len(ratios) // 10 : -(len(ratios) // 10)]))
    return bool(gaps[-(len(gaps) // 10) :].sum() > 0.9 * gaps.sum())


def _is_function_of(y: Array, codes: Codes) -> bool:
    """Whether the column rises or falls with the response in every step, or cuts it into bands."""
    if len(y) < _SMOOTH_TABLE or np.count_nonzero(y != np.median(y)) < _BREAKS:
        return False
    # Where the response ties, a row's number may still rise with it, as in a file that was sorted by claims.
    order = np.lexsort((codes * np.sign(_rank_correlation(floats(codes), y)), y))
    y, steps = y[order], np.diff(codes[order])
    cuts, levels = np.flatnonzero(steps), len(np.unique(codes))
    if len(cuts) > _MANY:
        rises, falls = steps[steps > 0].sum(), -steps[steps < 0].sum()
        return bool(min(rises, falls) <= max(rises, falls) / 100)
    if len(cuts) != levels - 1 or not len(cuts) or (y[cuts] == y[cuts + 1]).any():
        return False
    values = np.unique(y)
    if levels == len(values) > 2:
        return True
    is_large = min(cuts[-1], len(y) - cuts[0]) >= _BREAKS
    return is_large and not look_like_counts(y, y) and _is_seamless(values, np.searchsorted(values, y[cuts]))


def _is_seamless(values: Array, cuts: Codes) -> bool:
    """Whether sorted values run on evenly after each of these places. Groups that really differ thin out there."""

    def span(first: int, last: int) -> Array:
        return floats(values.take(cuts + last, mode="clip") - values.take(cuts + first, mode="clip"))

    gap, nearby, beside = span(0, 1), span(-5, 6), np.maximum(span(-16, -5), span(6, 17))
    return bool((2 * gap < nearby).all() and (nearby < 2 * beside).any())


def _is_part(x: Array, y: Array) -> bool:
    """Whether it is never above the response, though it often would be by chance, and moves it one for one."""
    slack = 1e-3 * abs(y)
    by_chance = np.mean([np.count_nonzero(np.roll(x, shift) > y + slack) for shift in (1, 2, 3)])
    if by_chance < 2 * _BREAKS or np.count_nonzero(x > y + slack) > by_chance / 50:
        return False
    return bool((x > 0.9 * y)[y > 0].any() or np.polyfit(x, y, 1)[0] < 1.5)
