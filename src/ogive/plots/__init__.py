"""Figures, each drawn from the table of the same name in `ogive.diagnostics`, or from a model's own table.

Each takes that table and optional Matplotlib axes, and returns the axes.
"""

from ogive.plots.calibration import coverage, densities, layer_costs, pit_histogram, pp, qq, reliability
from ogive.plots.fitting import error_curve, history, path
from ogive.plots.rates import actual_vs_expected, double_lift, lift, partial_dependence
from ogive.plots.series import autocorrelation, fan, residuals

__all__ = [
    "actual_vs_expected",
    "autocorrelation",
    "coverage",
    "densities",
    "double_lift",
    "error_curve",
    "fan",
    "history",
    "layer_costs",
    "lift",
    "partial_dependence",
    "path",
    "pit_histogram",
    "pp",
    "qq",
    "reliability",
    "residuals",
]
