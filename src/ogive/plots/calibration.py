"""Figures of the predicted distributions. Bars and bands span two standard errors each way."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ogive.plots.style import BLUE, GREY, RED, axes, diagonal, name_ticks, text


def pit_histogram(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A hump means that the predictions are too wide, and a U that they are too narrow."""
    ax = axes(ax, "PIT histogram", "Predicted probability below the response", "Density")
    ax.bar(
        table["lower"], table["density"], table["upper"] - table["lower"], align="edge", color=BLUE, edgecolor="white"
    )
    reach = 2 * table["standard_error"].iloc[0]
    ax.axhspan(1 - reach, 1 + reach, color=GREY, alpha=0.35, linewidth=0, zorder=2)
    return ax


def pp(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Shows errors in the body of the distribution."""
    ax = axes(ax, "P-P plot", "Predicted probability", "Observed share")
    ax.plot(table["predicted"], table["observed"])
    diagonal(ax, 0, 1)
    return ax


def qq(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Shows errors in the tails."""
    ax = axes(ax, "Q-Q plot", "Standard normal quantile", "Quantile residual")
    ax.plot(table["normal"], table["residual"], ".", markersize=4)
    diagonal(ax, table["normal"].min(), table["normal"].max())
    return ax


def coverage(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Observed less nominal coverage, by interval."""
    ax = axes(ax, "Coverage", "Central interval", "Observed less nominal, % points")
    gaps = 100 * (table["observed"] - table.index)
    ax.errorbar(np.arange(len(table)), gaps, 200 * table["standard_error"], fmt="o", capsize=3)
    ax.axhline(0, color=GREY, linestyle="--", linewidth=1)
    name_ticks(ax, [f"{100 * level:g}%" for level in table.index])
    return ax


def layer_costs(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Observed against predicted cost, by layer."""
    ax = axes(ax, "Layer costs", "Layer's attachment", "Cost per row")
    x = np.arange(len(table))
    ax.bar(x - 0.2, table["observed"], 0.4, yerr=2 * table["standard_error"], capsize=3, color=BLUE, label="Observed")
    ax.bar(x + 0.2, table["predicted"], 0.4, color=RED, label="Predicted")
    name_ticks(ax, [f"{edge:,.0f}" if abs(edge) >= 100 else f"{edge:.3g}" for edge in table["attachment"]])
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def densities(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A curve per row. Masses are points, on an axis of their own if there are curves too."""
    ax = axes(ax, "Predicted distributions", "Response", "Probability" if table["atom"].all() else "Density")
    masses = ax.twinx() if table["atom"].any() and not table["atom"].all() else ax
    for name, row in table.groupby("row", sort=False):
        smooth, atoms = row[~row["atom"]], row[row["atom"]]
        colour = ax.plot(smooth["y"], smooth["density"], label=f"Row {text(name)}")[0].get_color()
        masses.plot(atoms["y"], atoms["density"], "o", color=colour)
    if masses is not ax:
        masses.set(
            ylabel="Probability of an exact amount (points)", ylim=(0, 1.1 * table["density"][table["atom"]].max())
        )
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def reliability(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Actual against predicted chances."""
    ax = axes(ax, "Reliability", "Predicted chance", "Actual share")
    ax.errorbar(table["expected"], table["actual"], 2 * table["standard_error"], fmt="o", capsize=3)
    diagonal(ax, table["expected"].min(), table["expected"].max())
    return ax
