"""Quantiles of laws whose cdf has no inverse in closed form."""

from typing import Any, ClassVar, Protocol, Self

import numpy as np

from ogive.arrays import Array, Codes, Mask

_TINY = 1e-300


class _Law(Protocol):
    lowest: ClassVar[float]

    def __getitem__(self, rows: Any) -> Self: ...
    def atoms(self) -> frozenset[float] | None: ...
    def _cdf(self, y: Array) -> Array: ...
    def _sf(self, y: Array) -> Array: ...
    def _nearest_atom(self, y: Array) -> Array: ...


def quantile(law: _Law, p: Array, low: Array, high: Array) -> Array:
    """The smallest y in [low, high] with cdf(y) >= p."""
    shape = p.shape
    rows = np.broadcast_to(np.arange(shape[-1]), shape).ravel()
    low, high = (np.broadcast_to(end, shape).ravel() for end in (low, high))
    p = p.ravel()
    out = np.where(p == 0, np.fmax(low, law.lowest), np.where(np.isnan(high), np.inf, high))
    solve = _bisect_whole_numbers if law.atoms() is None else _find_root
    inside = np.flatnonzero((p > 0) & (p < 1))
    if inside.size:
        out[inside] = solve(law[rows[inside]], p[inside], np.maximum(low[inside], law.lowest), high[inside])
    return out.reshape(shape)


def _overshoot(law: _Law, y: Array, p: Array) -> Array:
    """Rises with y and is zero at the quantile. It uses the smaller tail, which is the precise one."""
    out = np.empty(len(y))
    upper = p > 0.5
    out[~upper] = np.log(np.maximum(law[~upper]._cdf(y[~upper]), _TINY) / p[~upper])
    out[upper] = np.log((1 - p[upper]) / np.maximum(law[upper]._sf(y[upper]), _TINY))
    return out


def _reached(law: _Law, y: Array, p: Array) -> Mask:
    # The allowance makes ppf(cdf(y)) return y at a jump, in spite of rounding.
    return _overshoot(law, y, p) >= -1e-14 - 2e-16 / (1 - p)


def _bisect_whole_numbers(law: _Law, p: Array, low: Array, high: Array) -> Array:
    short, enough = np.floor(low) - 1, np.ceil(np.minimum(high, 2.0**52))
    while (rows := np.flatnonzero(enough - short > 1)).size:
        middle = np.floor((short[rows] + enough[rows]) / 2)
        reached = _reached(law[rows], middle, p[rows])
        enough[rows[reached]], short[rows[~reached]] = middle[reached], middle[~reached]
    return enough


def _find_root(law: _Law, p: Array, low: Array, high: Array) -> Array:
    from scipy.optimize.elementwise import find_root

    # On the scale of log y, every positive law is gentle, whatever its units and skewness.
    logs = law.lowest == 0
    floor = np.maximum(low, _TINY) if logs else low
    out = low.copy()
    rows = np.flatnonzero(~_reached(law, floor, p) & (high > floor))
    start, end = (np.log(floor[rows]), np.log(high[rows])) if logs else (floor[rows], high[rows])
    end = end + 1e-9 * (end - start) + 1e-14 * abs(end)

    def value(t: Array, at: Codes) -> Array:
        return np.exp(start[at] + t * (end - start)[at]) if logs else start[at] + t * (end - start)[at]

    def overshoot(t: Array, at: Codes) -> Array:
        return _overshoot(law[rows[at]], value(t, at), p[rows[at]])

    everyone = np.arange(len(rows))
    found = find_root(overshoot, (0.0, 1.0), args=(everyone,), tolerances={"xatol": 1e-17, "fatol": 1e-14})
    # No change of sign means that rounding has closed the bracket.
    out[rows] = np.where(found.status == -1, high[rows], value(np.asarray(found.x), everyone))
    return _snap(law, out, p) if law.atoms() else out


def _snap(law: _Law, y: Array, p: Array) -> Array:
    """A root finder only closes in on a jump; return the atom itself."""
    atom = law._nearest_atom(y)
    return np.where(_reached(law, atom, p) & (atom <= y + 1e-9 * abs(y)), atom, y)
