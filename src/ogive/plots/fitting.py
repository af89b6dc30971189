"""Figures of how a fit came about."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from ogive.plots.style import GREY, RED, axes, text

_MEASURES = ("lam", "tau", "step", "training_error", "validation_error", "validation_se", "Intercept")


def _along(table: pd.DataFrame, ax: Axes | None, title: str, y: str) -> tuple[Axes, "pd.Series[float]"]:
    """Axes on which shrinkage eases from left to right."""
    name = next(name for name in ("tau", "lam", "step") if name in table.columns[:2])
    ax = axes(ax, title, name, y)
    if name != "step":
        ax.set_xscale("log")
    ax.xaxis.set_inverted(name == "lam")
    return ax, table[name]


def path(table: pd.DataFrame, ax: Axes | None = None, coefficients: Sequence[str] | None = None) -> Axes:
    """Coefficients along a model's `path()`: by default, the ten that move most."""
    ax, x = _along(table, ax, "Coefficient paths", "Coefficient")
    every = table.drop(columns=list(_MEASURES), errors="ignore")
    for name in (every.max() - every.min()).nlargest(10).index if coefficients is None else coefficients:
        ax.plot(x, table[name], label=f" {text(name)}")
    ax.legend(frameon=False, fontsize="x-small", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def error_curve(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Training and validation error along a model's `path()`, with the lowest validation error marked."""
    ax, x = _along(table, ax, "Error along the path", "Mean deviance")
    ax.plot(x, table["training_error"], label="Training")
    if "validation_error" in table:
        error = table["validation_error"]
        ax.plot(x, error, label="Validation")
        ax.axvline(float(x.iloc[int(error.argmin())]), color=GREY, linestyle="--", linewidth=1)
        if "validation_se" in table:
            ax.fill_between(
                x, error - table["validation_se"], error + table["validation_se"], color=RED, alpha=0.15, linewidth=0
            )
    ax.legend(frameon=False)
    return ax


def history(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A network's `history_`, with the best epoch marked."""
    ax = axes(ax, "Training history", "Epoch", "Mean loss")
    ax.plot(table.index, table["training_loss"], label="Training")
    if table["validation_loss"].notna().any():
        ax.plot(table.index, table["validation_loss"], label="Validation")
        ax.axvline(int(table["validation_loss"].argmin()), color=GREY, linestyle="--", linewidth=1)
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False)
    return ax
