"""The rows of one rating table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, floats
from ogive.data.levels import Level, identity, label, plain
from ogive.errors import DataError, listing
from ogive.terms.volumes import Axis, Columns, Volumes

MOST_ROWS = 1_000_000
OTHER = "(other)"


def table_rows(
    volumes: Sequence[Volumes], key: Columns, given: Mapping[str, Sequence[float]], with_other: bool
) -> tuple[pd.DataFrame, Array]:
    """Every combination of levels that any of the volumes has, at every listed number; and the first one's volumes."""
    axes = {name: _axis([each.axes[name] for each in volumes], given.get(name)) for name in key}
    found = [
        pd.DataFrame(
            {name: _positions(each.axes[name], axes[name])[each.cells[key][0][:, j]] for j, name in enumerate(key)}
        )
        for each in volumes
    ]
    factors, numbers = ([name for name in key if axes[name].is_number == kind] for kind in (False, True))
    grid = pd.DataFrame(index=[0])
    if factors:
        other = [pd.DataFrame([{name: len(axes[name].values) for name in factors}])] if with_other else []
        grid = pd.concat([*found, *other])[factors].drop_duplicates().sort_values(factors)
    if (size := len(grid) * math.prod(len(axes[name].values) for name in numbers)) > MOST_ROWS:
        raise DataError(
            f"The table of {listing(key)} would pass {MOST_ROWS:,} rows, with {size:,}. List fewer with values=."
        )
    for name in numbers:
        grid = grid.merge(pd.DataFrame({name: np.arange(len(axes[name].values))}), how="cross")
    totals = pd.Series(volumes[0].cells[key][1]).groupby([found[0][name] for name in factors + numbers]).sum()
    at = pd.MultiIndex.from_frame(grid) if len(key) > 1 else pd.Index(grid[key[0]])
    rows: dict[str, Any] = {
        name: pd.Series(np.array([*axes[name].values, OTHER], dtype=object)[grid[name]], dtype=object)
        for name in factors
    }
    rows |= {name: floats(axes[name].values)[grid[name]] for name in numbers}
    for name in numbers:
        if (bands := axes[name].bands) is not None:
            rows[f"{name} band"] = np.array([label(band) for band in bands], dtype=object)[grid[name]]
    return pd.DataFrame(rows), floats(totals.reindex(at, fill_value=0.0))


def _axis(axes: Sequence[Axis], given: Sequence[float] | None) -> Axis:
    if not all(axis.is_number for axis in axes):
        levels: list[Level] = []
        for axis in (axis for axis in axes if not axis.is_number):
            levels += [level for level, at in zip(axis.values, _among(axis.values, levels), strict=True) if at < 0]
        return axes[0] if len(axes) == 1 else Axis(levels, False)
    if given is None and all(axis.bands == axes[0].bands for axis in axes):
        return axes[0]
    listed = given if given is not None else [value for axis in axes for value in axis.values if value is not None]
    values: list[Level] = [plain(value) for value in np.unique(floats(listed))]
    return Axis([*values, None] if None in axes[0].values else values, True)


def _among(levels: Sequence[Level], listed: Sequence[Level]) -> list[int]:
    """Each level's place in the list, or -1. Another spelling counts only if the levels do not have both."""
    names, exact = set(map(label, levels)), {label(level): i for i, level in enumerate(listed)}
    respelt = {identity(level): i for i, level in enumerate(listed) if label(level) not in names}
    return [exact.get(label(level), respelt.get(identity(level), -1)) for level in levels]


def _positions(own: Axis, shared: Axis) -> np.ndarray:
    """Where each value of one axis lies on another: at the same level, or at the nearest number."""
    if own is shared:
        return np.arange(len(own.values))
    if not shared.is_number:
        return np.maximum(_among(own.values, shared.values), 0)
    listed, x = floats([value for value in shared.values if value is not None]), floats(own.values)
    return np.where(np.isnan(x), len(shared.values) - 1, np.searchsorted((listed[1:] + listed[:-1]) / 2, x))
