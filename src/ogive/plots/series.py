"""Figures of forecasts, and of a forecaster's residuals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ogive.forecast import Forecast
from ogive.plots.style import BLUE, GREY, RED, axes, text


def _times(index: "pd.Index[Any]", ax: Axes) -> "pd.Index[Any]":
    if index.dtype.kind in "iuf":
        return index
    from matplotlib import dates

    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


def fan(forecast: Forecast, history: Any = None, ax: Axes | None = None) -> Axes:
    """The median and the 50%, 80% and 95% intervals, after the latest stretch of `history` if that is given."""
    ax = axes(ax, "Forecast", forecast.index.name or "Step", text(forecast.name))
    x = _times(forecast.index, ax)
    if history is not None:
        past = pd.Series(history)
        past = (past if past.index.dtype.kind in "iuf" else past.sort_index()).iloc[-max(3 * len(x), 60) :]
        if past.index.dtype.kind != forecast.index.dtype.kind or past.index.dtype.kind in "iu":
            past.index = (
                x[0] - (x[-1] - x[0]) / max(len(x) - 1, 1) * np.arange(len(past), 0, -1) if len(x) > 1 else past.index
            )
        ax.plot(_times(past.index, ax), past.to_numpy(), color="black", linewidth=0.8, label="Past")
    for level, shade in ((0.95, "#D1E6F1"), (0.8, "#9CC8E1"), (0.5, "#5CA5CE")):
        lower, upper = forecast.interval(level)
        if len(x) > 1:
            ax.fill_between(x, lower, upper, color=shade, linewidth=0, label=f"{level:.0%} interval")
        else:
            ax.vlines(x, lower, upper, color=shade, linewidth=10, label=f"{level:.0%} interval")
    ax.plot(x, forecast.quantile(0.5), color="#003A5C", marker="o" if len(x) == 1 else "", label="Median")
    ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=5, fontsize="small")
    return ax


def residuals(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Under a right model the cloud is even, with 95% of it between the lines."""
    ax = axes(ax, "Residuals against time", table.index.name or "Step", "Quantile residual")
    ax.plot(_times(table.index, ax), table["residual"], ".", markersize=2 if len(table) > 500 else 5, rasterized=True)
    for height in (-1.96, 1.96):
        ax.axhline(height, color=GREY, linestyle="--", linewidth=1)
    return ax


def autocorrelation(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Correlated squares mean that the variance changes in a way that the model misses."""
    ax = axes(ax, "Autocorrelation", "Lag", "Correlation")
    ax.bar(table.index - 0.2, table["residual"], 0.4, color=BLUE, label="Residuals")
    ax.bar(table.index + 0.2, table["square"], 0.4, color=RED, label="Their squares")
    reach = 2 * table["standard_error"].iloc[0]
    ax.axhspan(-reach, reach, color=GREY, alpha=0.25, linewidth=0, zorder=0)
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False)
    return ax
