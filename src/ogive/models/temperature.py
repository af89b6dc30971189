"""Temperature scaling of a binary model."""

import numpy as np
from scipy import optimize, special

from ogive.arrays import NUMPY, Array
from ogive.chunked import kept
from ogive.data.table import Table
from ogive.families import family_named
from ogive.models.balance import balancing_shift
from ogive.models.base import Model, Sample
from ogive.terms.automatic import Automatic
from ogive.terms.spec import Formula


class TemperatureScaled(Model):
    """A fitted binomial model with its logits divided by `temperature_`, which `fit` finds on held-out rows.

    A constant is added too, so that the predicted total is the observed one. With `balance=False` there is none.

    Examples
    --------
    >>> import ogive as og
    >>> book = og.datasets.simulate_motor(40_000).eval("claimed = claims > 0")
    >>> glm = og.GLM("claimed ~ s(age) + power", family="binomial").fit(book[:20_000])
    >>> round(TemperatureScaled(glm).fit(book[20_000:]).temperature_)
    1
    """

    formula = family = exposure = weights = offset = None
    random_state = None
    _streams = True

    def __init__(self, base: Model, *, balance: bool = True) -> None:
        self._keep(locals())

    balance: bool

    def _read_formula(self, automatic: Automatic) -> Formula:
        return Formula(self.roles_.response, (), text=f"{self.roles_.response} ~ 1")

    def _logits(self, table: Table) -> Array:
        assert self.base_ is not None
        return special.logit(self.base_._rate(table))

    def _fit(self, sample: Sample) -> None:
        if sample.family.ceiling != 1:
            raise ValueError(f"Temperature scaling is for binomial models, not {sample.family.name}.")
        self.family_ = family = family_named("binomial")
        rows, logits = sample.rows, kept(self._logits(sample.table))

        def shift(eta: Array) -> float:
            return balancing_shift(family, rows, eta) if self.balance else 0.0

        def deviance(log_temperature: float) -> float:
            eta = logits / np.exp(log_temperature)
            return family.deviance(rows, family.link.rate(NUMPY, eta + shift(eta)))

        found = optimize.minimize_scalar(deviance, bounds=(-3, 5), method="bounded", options={"xatol": 1e-7})
        self.temperature_ = float(np.exp(found.x))
        self._shift = shift(logits / self.temperature_)

    def _raw_rate(self, table: Table) -> Array:
        return self.family_.link.rate(NUMPY, self._logits(table) / self.temperature_ + self._shift)
