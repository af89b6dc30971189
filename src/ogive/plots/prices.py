"""Figures of rating tables, credibility and portfolio risk."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ogive.distributions import Distribution
from ogive.plots.style import BLUE, GREY, RED, axes, name_ticks, plain_numbers, volume_bars


def relativities(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One rating table, indexed by its levels or values, over bars of volume."""
    table = table if table.index.name is not None else table.set_index(table.columns[0])
    figure = "relativity" if "relativity" in table else "effect"
    ax = axes(ax, "Relativities", table.index.name, figure.capitalize())
    ax.axhline(float(figure == "relativity"), color=GREY, linestyle="--", linewidth=1)
    if table.index.dtype.kind == "f" and len(table) > 12 and not table.index.hasnans:
        x = table.index.to_numpy()
        if x[0] > 0 and x[-1] - x[-2] > 20 * (x[1] - x[0]):
            ax.set_xscale("log")
        else:
            ax.locator_params("x", nbins=6)
        ax.fill_between(x, table["lower"], table["upper"], color=BLUE, alpha=0.25, linewidth=0)
        ax.plot(x, table[figure], color=BLUE)
    else:
        x = np.arange(len(table))
        ax.vlines(x, table["lower"], table["upper"], color=BLUE)
        ax.plot(x, table[figure], "o", color=BLUE, markersize=4)
        bands = table.get(f"{table.index.name} band", table.index)
        name_ticks(
            ax, ["(missing)" if pd.isna(name) else f"{name:g}" if isinstance(name, float) else name for name in bands]
        )
    # A thin level's wide interval must not flatten the rest.
    low, high = table[figure].min(), table[figure].max()
    room = max(high - low, 0.1 * abs(high), 1e-9)
    ax.set_ylim(max(ax.get_ylim()[0], low - room), min(ax.get_ylim()[1], high + room))
    volume_bars(ax, x, table["volume"])
    return ax


def shrinkage(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From a credibility table: thin levels scatter widely, and their estimates stay near the complement."""
    ax = axes(ax, "Shrinkage", "Volume", "Rate")
    style = {"markersize": 2.5 if len(table) > 100 else 5, "rasterized": len(table) > 1000}
    ax.plot(table["volume"], table["observed"], "x", color=RED, label="Observed", alpha=0.7, **style)  # type: ignore[arg-type]
    ax.plot(table["volume"], table["estimate"], "o", color=BLUE, label="Estimate", **style)  # type: ignore[arg-type]
    ax.legend(frameon=False)
    return _by_volume(table, ax)


def credibility_factors(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From a credibility table: Z against volume."""
    ax = axes(ax, "Credibility", "Volume", "Z")
    ax.plot(table["volume"], table["Z"], "o", markersize=3, rasterized=len(table) > 1000)
    ax.set_ylim(0, 1.02)
    return _by_volume(table, ax)


def _by_volume(table: pd.DataFrame, ax: Axes) -> Axes:
    if table["volume"].max() > 30 * table["volume"].min():
        ax.set_xscale("log")
    return ax


def exceedance(law: Distribution, level: float = 0.995, ax: Axes | None = None) -> Axes:
    """The chance that a book's total passes each amount, with its mean and its value at risk."""
    ax = axes(ax, "The chance of a larger total", "Total claims", "Chance")
    paying = float(law.sf(0)[0])
    low, high = law.ppf([1 - 0.999 * paying, 1 - min((1 - level) / 10, paying / 100)])
    x = np.linspace(low, high, 400)
    ax.semilogy(x, np.maximum(law.sf(x), 1e-9))
    ax.axvline(law.mean()[0], color=GREY, linestyle="--", label="Mean")
    ax.axvline(law.ppf(level)[0], color=RED, linestyle=":", label=f"VaR at {100 * level:g}%")
    ax.locator_params("x", nbins=5)
    ax.xaxis.set_major_formatter(plain_numbers)
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    ax.legend(frameon=False)
    return ax
