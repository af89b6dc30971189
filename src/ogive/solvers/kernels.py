"""The compiled loops. Numba's cache misses edits in other files, so they import nothing of ours.

A row of the design has `dense` numbers and coded slots. Slot s adds `table[codes[i, s]]`, times a value if it is
among the last `values.shape[1]` slots. Sums are "raw": by row of the tables, the dense columns coming first. The
largest factor has slots of its own: `group`, and `slope` if it has one, with a raw entry for each of the two.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np

from ogive.arrays import Array, Codes, Mask


def _compiled[F: Callable[..., Any]](function: F) -> F:
    """Numba keeps the code beside this file or, if that is read-only, in the user's cache folder."""
    kernel = numba.njit(function, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
    # With nowhere to write, it is compiled in each process.
    with suppress(RuntimeError):
        kernel.enable_caching()
    return cast(F, kernel)


# Unsigned indices spare every look-up a test for wrapping round.
_at = np.uint32


@_compiled
def add_predictor(
    dense: Array, codes: Codes, values: Array, group: Codes, slope: Array, raw: Array, own: Array, eta: Array
) -> None:
    plain = codes.shape[1] - values.shape[1]
    for i in range(len(eta)):
        total = eta[i]
        for j in range(dense.shape[1]):
            total += dense[i, j] * raw[j]
        for s in range(plain):
            total += raw[_at(codes[i, s])]
        for s in range(values.shape[1]):
            total += values[i, s] * raw[_at(codes[i, _at(plain + s)])]
        if len(group):
            total += own[_at(group[i]), 0]
        if len(slope):
            total += slope[i] * own[_at(group[i]), 1]
        eta[i] = total


@_compiled
def add_sums(
    dense: Array, codes: Codes, values: Array, group: Codes, slope: Array, w: Array, raw: Array, own: Array
) -> None:
    plain = codes.shape[1] - values.shape[1]
    for i in range(len(w)):
        weight = w[i]
        for j in range(dense.shape[1]):
            raw[j] += weight * dense[i, j]
        for s in range(plain):
            raw[_at(codes[i, s])] += weight
        for s in range(values.shape[1]):
            raw[_at(codes[i, _at(plain + s)])] += weight * values[i, s]
        if len(group):
            own[_at(group[i]), 0] += weight
        if len(slope):
            own[_at(group[i]), 1] += weight * slope[i]


@_compiled
def add_crosstabs(dense: Array, codes: Codes, values: Array, w: Array, half: Array) -> None:
    """Adds to `half`, which plus its transpose is the raw X'WX, all but the products of two dense columns."""
    slots, plain = codes.shape[1], codes.shape[1] - values.shape[1]
    for i in range(len(w)):
        for s in range(slots):
            row = _at(codes[i, s])
            value = 1.0 if s < plain else values[i, _at(s - plain)]
            weight = w[i] * value
            for j in range(dense.shape[1]):
                half[row, j] += weight * dense[i, j]
            for t in range(min(s, plain)):
                half[row, _at(codes[i, t])] += weight
            for t in range(s - plain):
                half[row, _at(codes[i, _at(plain + t)])] += weight * values[i, t]
            half[row, row] += 0.5 * weight * value


@_compiled
def add_group_crosstabs(
    dense: Array, codes: Codes, values: Array, group: Codes, slope: Array, w: Array, own: Array, cross: Array
) -> None:
    """The largest factor against itself and against the dense columns, and the slots too if `cross` has room."""
    slots = codes.shape[1] if cross.shape[2] > dense.shape[1] else 0
    plain = codes.shape[1] - values.shape[1]
    for i in range(len(w)):
        level = _at(group[i])
        for k in range(own.shape[1]):
            weight = w[i] * slope[i] if k else w[i]
            own[level, k, 0] += weight
            if len(slope):
                own[level, k, 1] += weight * slope[i]
            for j in range(dense.shape[1]):
                cross[level, k, j] += weight * dense[i, j]
            for s in range(slots):
                cross[level, k, _at(codes[i, s])] += weight if s < plain else weight * values[i, _at(s - plain)]


@_compiled
def add_slot_forms(dense: Array, codes: Codes, values: Array, raw: Array, out: Array) -> None:
    """Adds x' raw x for each row x, all but the products of two dense columns."""
    slots, plain = codes.shape[1], codes.shape[1] - values.shape[1]
    for i in range(len(out)):
        total = 0.0
        for s in range(slots):
            row = _at(codes[i, s])
            value = 1.0 if s < plain else values[i, _at(s - plain)]
            inner = 0.5 * value * raw[row, row]
            for j in range(dense.shape[1]):
                inner += raw[row, j] * dense[i, j]
            for t in range(min(s, plain)):
                inner += raw[row, _at(codes[i, t])]
            for t in range(s - plain):
                inner += raw[row, _at(codes[i, _at(plain + t)])] * values[i, t]
            total += value * inner
        out[i] += 2 * total


@_compiled
def add_group_forms(
    dense: Array,
    codes: Codes,
    values: Array,
    group: Codes,
    slope: Array,
    first: int,
    own: Array,
    cross: Array,
    out: Array,
) -> None:
    """Adds the largest factor's part of the same quadratic form, for the levels from `first` that `own` holds."""
    plain = codes.shape[1] - values.shape[1]
    for k in range(own.shape[1]):
        for i in range(len(out)):
            level = _at(group[i] - first)
            if level < len(own):
                inner = 0.5 * own[level, k, 0]
                if len(slope):
                    inner += 0.5 * own[level, k, 1] * slope[i]
                for j in range(dense.shape[1]):
                    inner += cross[level, k, j] * dense[i, j]
                for s in range(plain):
                    inner += cross[level, k, _at(codes[i, s])]
                for s in range(values.shape[1]):
                    inner += cross[level, k, _at(codes[i, _at(plain + s)])] * values[i, s]
                out[i] += 2 * inner * (slope[i] if k else 1.0)


@_compiled
def descend(hessian: Array, l1: Array, floored: Mask, x: Array, gradient: Array, sweeps: int) -> None:
    """Coordinate descent on a quadratic plus sum(l1 |x|), with x >= 0 where `floored`. Updates x and the gradient."""
    for _ in range(sweeps):
        for j in range(len(x)):
            target = x[j] * hessian[j, j] - gradient[j]
            moved = np.sign(target) * max(abs(target) - l1[j], 0.0) / hessian[j, j]
            step = (max(moved, 0.0) if floored[j] else moved) - x[j]
            if step != 0:
                x[j] = max(moved, 0.0) if floored[j] else moved
                for k in range(len(x)):
                    gradient[k] += step * hessian[j, k]


@_compiled
def sparse_forms(starts: Codes, columns: Codes, entries: Array, matrix: Array) -> Array:
    """x' matrix x for each row x of a compressed sparse matrix."""
    out = np.zeros(len(starts) - 1)
    for i in range(len(out)):
        for a in range(starts[i], starts[i + 1]):
            inner = 0.5 * entries[a] * matrix[_at(columns[a]), _at(columns[a])]
            for b in range(starts[i], a):
                inner += entries[_at(b)] * matrix[_at(columns[a]), _at(columns[_at(b)])]
            out[i] += 2 * entries[a] * inner
    return out
