"""The look that the figures share."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

#: Okabe and Ito's colours, which stay apart under colour blindness, then two more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999", "#882255", "#117733")
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#888888"


def text(value: object) -> str:
    """A user's text, kept from being read as mathematics."""
    return str(value).replace("$", r"\$")


def axes(ax: Axes | None, title: str, x: object, y: str) -> Axes:
    ax = plt.subplots(figsize=(6, 4), layout="constrained")[1] if ax is None else ax
    ax.set(title=text(title), xlabel=text(x), ylabel=y)
    ax.set_prop_cycle(color=COLOURS)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def diagonal(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], color=GREY, linestyle="--", linewidth=1, zorder=0)


def name_ticks(ax: Axes, names: Sequence[object]) -> None:
    shown = range(0, len(names), -(-len(names) // 25))
    long = sum(len(str(names[i])) + 2 for i in shown) > 50
    ax.set_xticks(
        shown,
        [text(names[i]) for i in shown],
        rotation=60 * long,
        ha="right" if long else "center",
        rotation_mode="anchor",
    )
