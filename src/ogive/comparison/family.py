"""A second look at the family of whole numbers, whose values alone do not show whether they count or measure."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ogive.data.rows import Roles, Rows
from ogive.data.sampling import sample_rows
from ogive.data.table import Table
from ogive.errors import FitError, collecting_warnings
from ogive.families.choosing import are_whole, look_like_counts
from ogive.models import GLM

#: The trial fits use about this many rows.
_ROWS = 3_000
#: Counts scatter about as Poisson's do, and amounts of money hundreds of times more.
_POISSON_DISPERSION = (1 / 3, 3)
#: Another family replaces the gamma only if it gains this much log-likelihood, in all and for each row.
_GAIN, _GAIN_A_ROW = 10, 0.05


def reconsidered(family: str, table: Table, roles: Roles, rows: Rows, formula: str) -> str:
    """The family, or another that the scatter round a fit of the formula clearly favours."""
    if family not in ("gamma", "tweedie") or not are_whole(rows.y) or np.median(rows.y) == 0:
        return family
    some = sample_rows(table, _ROWS, 0)

    def fit(name: str) -> GLM:
        return GLM(formula, family=name, exposure=roles.exposure, weights=roles.weights).fit(some)

    with suppress(FitError), collecting_warnings():
        # Large counts over exposure, such as deaths by age, look like money.
        if roles.exposure is not None and _scatters_like_counts(fit("poisson")):
            return "poisson"
        # Amounts in whole thousands pile up at 1, which makes a gamma's fitted tail far too light.
        if family == "gamma" and look_like_counts(rows.y, rows.y * rows.weights) and _has_a_long_tail(fit, len(some)):
            return "inverse_gaussian"
    return family


def _scatters_like_counts(poisson: GLM) -> bool:
    return bool(_POISSON_DISPERSION[0] < poisson.summary().attrs["pearson_dispersion"] < _POISSON_DISPERSION[1])


def _has_a_long_tail(fit: Callable[[str], GLM], rows: int) -> bool:
    gain = fit("inverse_gaussian").log_likelihood_ - fit("gamma").log_likelihood_
    return gain > max(_GAIN, _GAIN_A_ROW * rows)
