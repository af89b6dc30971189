"""Tables that show where a model is right and wrong. `ogive.plots` draws them."""

from ogive.diagnostics.binary import calibration_error, reliability
from ogive.diagnostics.calibration import coverage, densities, layer_costs, pit_histogram, pp, qq
from ogive.diagnostics.effects import actual_vs_expected, partial_dependence
from ogive.diagnostics.ranking import double_lift, lift
from ogive.diagnostics.serial import autocorrelation, residual_tests, residuals

__all__ = [
    "actual_vs_expected",
    "autocorrelation",
    "calibration_error",
    "coverage",
    "densities",
    "double_lift",
    "layer_costs",
    "lift",
    "partial_dependence",
    "pit_histogram",
    "pp",
    "qq",
    "reliability",
    "residual_tests",
    "residuals",
]
