"""The look that the figures share."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

#: Okabe and Ito's colours, which stay apart under colour blindness, then two more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999", "#882255", "#117733")
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#888888"


def text(value: object) -> str:
    """A user's text, kept from being read as mathematics."""
    return re.sub(r"[\x00-\x1f]", " ", str(value)).replace("$", r"\$")


def axes(ax: Axes | None, title: str, x: object, y: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6, 4), layout="constrained")[1]
    ax.set(title=text(title), xlabel=text(x), ylabel=y)
    ax.set_prop_cycle(color=COLOURS)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def diagonal(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], color=GREY, linestyle="--", linewidth=1, zorder=0)


def name_ticks(ax: Axes, names: Sequence[object]) -> None:
    shown = range(0, len(names), -(-len(names) // 30))
    long = len(shown) * (max(len(str(names[i])) for i in shown) + 1) > 42
    rotation = 0 if not long else 90 if len(shown) > 16 else 50
    ax.set_xticks(
        shown,
        [text(_short(names[i])) for i in shown],
        rotation=rotation,
        fontsize="small" if long else "medium",
        ha="right" if long else "center",
        va="center" if rotation == 90 else "top",
        rotation_mode="anchor",
    )


def _short(name: object) -> str:
    return str(name) if len(str(name)) <= 22 else f"{str(name)[:21]}…"


def plain_numbers(value: float, _: object) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def volume_bars(ax: Axes, x: Any, volume: Any) -> None:
    """Bars along the foot of the axes, on a scale of their own."""
    bars, gaps = ax.twinx(), np.diff(x)
    half = 0.4 * (np.minimum(np.append(gaps, gaps[-1]), np.append(gaps[0], gaps)) if len(gaps) else 1)
    heights = np.column_stack([volume, np.zeros(len(x))]).ravel()[:-1]
    edges = np.column_stack([x - half, x + half]).ravel()
    bars.fill_between(edges, np.append(heights, 0), step="post", color="#DDDDDD", linewidth=0)
    bars.locator_params("y", nbins=4)
    bars.set(ylim=(0, 3 * max(np.max(volume), 1e-300)), ylabel="Volume (bars)", zorder=ax.get_zorder() - 1)
    bars.yaxis.set_major_formatter(plain_numbers)
    bars.spines["top"].set_visible(False)
    ax.patch.set_visible(False)
