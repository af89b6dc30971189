"""The family that suits a response. It follows the bulk of the rows, never a few cells."""

import numpy as np
from scipy import special

from ogive.arrays import Array, dot
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table

#: A family is ruled out if it expects this many rows of a kind that never occurs.
_EXPECTED = 10


def likely_family(table: Table, roles: Roles, rows: Rows) -> str:
    """`table` and `rows` hold only the rows that have exposure and weight."""
    y = rows.y
    if y.min() < 0:
        remedy = (
            "Net each recovery against its claim, or correct those rows. If the response really can be negative, "
            "name the family, as in --family normal."
        )
        if _are_skewed_amounts(y):
            table.refuse([roles.response], y < 0, "looks like amounts or counts, but is negative", remedy)
        return "normal"
    totals, volume = y * rows.weights, rows.exposure * rows.weights
    if not look_like_counts(y, totals) or _are_rounded_amounts(roles, rows, totals, volume):
        return "gamma" if y.min() > 0 else "tweedie"
    if not are_whole(volume) or (y > rows.exposure).any():
        return "poisson"
    # With exposure, it takes a ceiling that Poisson counts would have passed, as deaths among lives have.
    passing = special.pdtrc(volume, volume * (totals.sum() / volume.sum())).sum()
    return "binomial" if roles.exposure is None or passing > _EXPECTED else "poisson"


def are_whole(values: Array) -> bool:
    return bool((abs(values - np.round(values)) < 1e-6).all())


def look_like_counts(y: Array, totals: Array) -> bool:
    """Whole amounts of money are not counts: among counts, the small ones occur."""
    if y.min() < 0 or (y.min() > 0 and (y.min() > 10 or not are_whole(y) or (y > 30).mean() > 0.5)):
        return False
    some = totals[totals > 0]
    return are_whole(totals) and (not len(some) or bool(some.min() <= 10 and (some > 100).mean() <= 0.5))


def _are_skewed_amounts(y: Array) -> bool:
    """Whether the values from zero up lean to the right by more than a bell that is cut at zero would."""
    negative, rest = float((y < 0).mean()), y[y >= 0]
    if negative > 0.25:
        return False
    mean, sd = rest.mean(), rest.std()
    skewness = float(((rest - mean) ** 3).mean()) / (sd**3 or np.inf)
    # A normal law that loses this share has a skewness below twice its root. Then come two standard errors.
    return bool(skewness > 2 * np.sqrt(negative) + 2 * np.sqrt(6 / len(rest)))


def _are_rounded_amounts(roles: Roles, rows: Rows, totals: Array, volume: Array) -> bool:
    """Amounts in whole thousands are small whole numbers too. They scatter more, and have too few zeros or too many."""
    expected = volume * (totals.sum() / volume.sum())
    dispersion = dot(totals - expected, totals - expected) / (float(expected.sum()) or 1.0)
    none, one, two, three = (float((abs(totals - count) < 0.5).sum()) for count in range(4))
    if none:
        # However Poisson counts are mixed, one**2 stays below 2 * none * two.
        too_few = one > 3 * _EXPECTED and one**2 > 3 * none * two
        return (dispersion > 2 and too_few) or (dispersion > 3 and none * (two + three) > 5 * one**2)
    # The counts of large cells have no zeros either, but they come with their exposure.
    has_exposure = roles.exposure is not None or not are_whole(rows.weights)
    return not has_exposure and bool(dispersion > 2 or np.exp(-expected).sum() > _EXPECTED)
