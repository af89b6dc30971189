"""Stochastic forecasts of a series, from any model of its next value."""

from ogive.forecast.autoregression import Autoregression
from ogive.forecast.result import Forecast

__all__ = ["Autoregression", "Forecast"]
