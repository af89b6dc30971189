"""Columns of a file that should not be automatic covariates."""

import re

import numpy as np
from scipy import stats

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.data.table import Table

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KEYS = {"id", "key", "no", "nr", "num", "number", "ref", "index", "row", "policy", "unnamed"}
_PLACES = re.compile(r"zip|post_?(al)?_?code|plz|region|zone|territory|district|code$|class$|make$", re.IGNORECASE)


def _is_whole(table: Table, name: str) -> bool:
    return table.is_numeric(name) and bool((np.nan_to_num(table.numbers(name)) % 1 == 0).all())


def is_identifier(table: Table, name: str) -> bool:
    if not table.is_numeric(name):
        return len(table.factor(name).levels) > max(20, len(table) / 2)
    if not _is_whole(table, name):
        return False
    values = table.distinct(name)[1]
    named = name.lower().startswith("id") or bool(_KEYS & {word.lower() for word in _WORDS.findall(name)})
    numbering = len(values) == len(table) > 20 and values[-1] - values[0] < 2 * len(table)
    return numbering or (named and len(values) > max(20, len(table) / 5))


def is_code(table: Table, name: str) -> bool:
    """Whether whole numbers only name places or classes, so that their order means nothing."""
    return bool(_PLACES.search(name)) and _is_whole(table, name)


def is_leak(table: Table, name: str, y: Array) -> bool:
    """Whether the column mostly equals the response, or almost fixes its rank or whether there is a claim."""
    if table.is_numeric(name) and len(np.unique(y)) > 20 and np.mean(table.numbers(name)[y != 0] == y[y != 0]) > 0.8:
        return True
    bins = _bins(table, name)
    targets = [(floats(stats.rankdata(y)), 0.99), *[(floats(y > 0), 0.95)] * bool(y.min() == 0)]
    return any(_explained(bins, target) > threshold for target, threshold in targets)


def _bins(table: Table, name: str) -> Codes:
    if not table.is_numeric(name):
        return table.factor(name).codes
    codes, values = table.distinct(name)
    counts, size = np.bincount(codes), int(np.clip(len(codes) // 10, 2, 100))
    if len(values) <= size:
        return codes
    # The lowest value, often zero, and missing values each have a bin of their own.
    bins = np.where(np.isnan(values), size + 1, 1 + (np.cumsum(counts) - counts) * size // len(codes))
    return np.asarray(np.append(0, bins[1:])[codes])


def _explained(bins: Codes, target: Array) -> float:
    """The share of the variance that the bins' means explain, with each row left out of its own mean."""
    counts, sums = np.bincount(bins)[bins], sum_by(bins, target)[bins]
    guess = np.where(counts > 1, (sums - target) / np.maximum(counts - 1, 1), target.mean())
    return 1 - float(((target - guess) ** 2).mean()) / (float(target.var()) or np.nan)
