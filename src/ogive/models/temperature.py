"""Temperature scaling of a binary model."""

import numpy as np
from scipy import optimize

from ogive.data.book import Book
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Roles
from ogive.families import MEAN, Family, Support, family_named
from ogive.models.balance import balancing_shift
from ogive.models.base import Learner, Learnt, Model
from ogive.models.estimates import Estimate
from ogive.models.sample import Sample
from ogive.predictors import Fitted
from ogive.predictors.base import Tempered
from ogive.solvers.loss import rates
from ogive.terms.automatic import Automatic
from ogive.terms.spec import Formula


class TemperatureScaled(Learner):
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

    def __init__(self, base: Model, *, balance: bool = True) -> None:
        self._keep(locals())

    balance: bool

    temperature_ = Estimate[float](lambda model: model.fitted_.predictors[MEAN].temperature)

    def _choose_family(self, book: Book, roles: Roles, base: Fitted | None) -> Family:
        if (family := super()._choose_family(book, roles, base)).support is not Support.SUCCESSES:
            raise ValueError(f"Temperature scaling is for binomial models, not {family.name}.")
        return family_named("binomial")

    def _read_formula(self, automatic: Automatic, roles: Roles, base: Fitted | None) -> Formula:
        return Formula(roles.response, (), text=f"{roles.response} ~ 1")

    def learn(self, sample: Sample) -> Learnt:
        family, rows = sample.family, sample.book.rows

        def tempered(temperature: float) -> Tempered:
            scaled = rows.map(lambda own: own.offset / temperature)
            return Tempered(temperature, balancing_shift(family, rows, scaled) if self.balance else 0.0)

        def deviance(log_temperature: float) -> float:
            trial = tempered(float(np.exp(log_temperature)))
            eta = rows.map(lambda own: own.offset / trial.temperature + trial.intercept)
            return Outcomes(rows, rates(family, eta)).total(family.deviance)

        found = optimize.minimize_scalar(deviance, bounds=(-3, 5), method="bounded", options={"xatol": 1e-7})
        return Learnt(sample.fitted(family, {MEAN: tempered(float(np.exp(found.x)))}))
