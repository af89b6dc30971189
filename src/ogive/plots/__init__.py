"""Figures, each drawn from the table of the same name in `ogive.diagnostics`, or from a model's own table.

Each takes that table and optional Matplotlib axes, and returns the axes.
"""

from ogive.plots.calibration import coverage, densities, layer_costs, pit_histogram, pp, qq, reliability
from ogive.plots.fitting import error_curve, history, path
from ogive.plots.prices import credibility_factors, exceedance, relativities, shrinkage
from ogive.plots.rates import actual_vs_expected, double_lift, lift, partial_dependence
from ogive.plots.series import autocorrelation, fan, residuals

__all__ = [
    "actual_vs_expected",
    "autocorrelation",
    "coverage",
    "credibility_factors",
    "densities",
    "double_lift",
    "error_curve",
    "exceedance",
    "fan",
    "history",
    "layer_costs",
    "lift",
    "partial_dependence",
    "path",
    "pit_histogram",
    "pp",
    "qq",
    "relativities",
    "reliability",
    "residuals",
    "shrinkage",
]
