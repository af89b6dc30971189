"""Simulated paths, and what is read from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.arrays import Array, floats
from ogive.data.levels import free_name
from ogive.distributions import Empirical
from ogive.forecast.calendar import show

QUANTILES = (0.005, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.995)


@dataclass(frozen=True, repr=False)
class Forecast:
    """What `Autoregression.simulate` returns. Each method gives one value per step ahead.

    Examples
    --------
    >>> forecast = Forecast(np.array([[1.0, 2.0], [3.0, 6.0]]), pd.Index([2025, 2026]), "claims")
    >>> forecast.mean(), forecast.total.mean()
    (array([2., 4.]), array([6.]))
    """

    #: A row per path and a column per step, in the units of the series.
    paths: Array
    #: The dates that continue the series.
    index: "pd.Index[Any]"
    name: str

    @cached_property
    def distribution(self) -> Empirical:
        """The law at each step ahead."""
        return Empirical(self.paths.T)

    @cached_property
    def total(self) -> Empirical:
        """The law of the sum over all the steps."""
        return Empirical(self.paths.sum(axis=1))

    def mean(self) -> Array:
        return floats(self.paths.mean(axis=0))

    def var(self) -> Array:
        return floats(self.paths.var(axis=0))

    def std(self) -> Array:
        return np.sqrt(self.var())

    def quantile(self, p: ArrayLike) -> Array:
        """One quantile or, with a list, a row for each."""
        return floats(np.quantile(self.paths, floats(p), axis=0, method="inverted_cdf"))

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper ends of the central interval."""
        if not 0 <= confidence <= 1:
            raise ValueError(f"confidence is between 0 and 1, not {confidence!r}.")
        lower, upper = self.quantile(np.round([(1 - confidence) / 2, (1 + confidence) / 2], 14))
        return lower, upper

    def table(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """The mean, standard deviation and quantiles, by date."""
        columns = dict(zip((f"quantile_{p:g}" for p in quantiles), self.quantile(quantiles), strict=True))
        return pd.DataFrame({"mean": self.mean(), "std": self.std(), **columns}, self.index)

    def with_dates(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table by date, with the dates as its first column, in text."""
        dates = table.index if table.index.dtype.kind in "iu" else pd.Index([show(date) for date in table.index])
        return table.set_axis(dates.rename(free_name(str(self.index.name or "step"), table.columns))).reset_index()

    def outline(self) -> pd.DataFrame:
        """The mean, the median and the 95% interval at a dozen or so steps."""
        table = (
            self.table((0.025, 0.5, 0.975)).drop(columns="std").set_axis(["mean", "2.5%", "median", "97.5%"], axis=1)
        )
        rows = np.linspace(0, len(table) - 1, len(table) if len(table) <= 24 else 11).round().astype(int)
        return self.with_dates(table.iloc[rows])

    def __repr__(self) -> str:
        return f"<Forecast of {self.name}: {len(self.paths):,} paths of {len(self.index):,} steps>"

    def _repr_html_(self) -> str:
        return self.outline().to_html(index=False, float_format=lambda v: f"{v:.6g}")
