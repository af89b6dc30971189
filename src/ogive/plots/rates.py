"""Figures of actual and expected rates. Bars span two standard errors each way."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ogive.plots.style import BLUE, GREEN, RED, axes, name_ticks, volume_bars


def _rates(table: pd.DataFrame, ax: Axes, lines: dict[str, str]) -> Axes:
    x = np.arange(len(table))
    ax.errorbar(x, table["actual"], 2 * table["standard_error"], fmt="o", markersize=4, color=BLUE, label="Actual")
    for (column, name), colour, marker in zip(lines.items(), (RED, GREEN), "s^", strict=False):
        ax.plot(x, table[column], color=colour, marker=marker, markersize=3, label=name)
    name_ticks(ax, list(table.index))
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.14 * (high - low))
    ax.legend(frameon=False, loc="upper center", ncols=3, fontsize="small", borderaxespad=0, columnspacing=1)
    return ax


def actual_vs_expected(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Rates by level, over bars of volume."""
    ax = axes(ax, "Actual against expected", table.index.name, "Rate")
    volume_bars(ax, np.arange(len(table)), table["volume"])
    return _rates(table, ax, {"expected": "Expected"})


def lift(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The steeper the actual rates rise, the better the model sorts risks."""
    return _rates(table, axes(ax, "Lift", "Bin, by predicted rate", "Rate"), {"expected": "Expected"})


def double_lift(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The better model stays nearer the actual rates at both ends."""
    ax = axes(ax, "Double lift", "Bin, by the first model's rate over the second's", "Rate")
    return _rates(table, ax, {"first": "First model", "second": "Second model"})


def partial_dependence(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A line for the mean and for each quantile, or points for a factor."""
    ax = axes(ax, "Partial dependence", table.index.name, "Response")
    numeric = table.index.dtype.kind in "iufM"
    for column in table:
        x = table.index if numeric else np.arange(len(table))
        ax.plot(x, table[column], "-" if numeric else "o", label=str(column).replace("_", " ").capitalize())
    if not numeric:
        name_ticks(ax, list(table.index))
    ax.legend(frameon=False)
    return ax
