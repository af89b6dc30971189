"""What a learner returns. Pricing, diagnostics and reports need nothing else of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ogive.arrays import Array, Mask, Number, constant, dot, floats
from ogive.data.book import Book
from ogive.data.frames import as_dataset, is_frame
from ogive.data.rows import Roles, Rows, read_amount
from ogive.data.table import Dataset, Table
from ogive.distributions import Distribution, Empirical, Mixture
from ogive.distributions.base import joined
from ogive.errors import DataError
from ogive.families import DISPERSION, MEAN, Family, Likelihood
from ogive.families.base import WithError
from ogive.families.likelihood import Parameters
from ogive.predictors.base import Predictor, Tabular
from ogive.predictors.observed import informative, observed
from ogive.terms.offsets import offset_columns, offset_of, read_offset
from ogive.terms.spec import Formula

#: A date counts as a number of years. One further than this from 2000 is a spreadsheet's count of days.
_PLAUSIBLE_YEARS = 500


@dataclass(frozen=True)
class Recorded:
    """What a model predicts for the rows as they were recorded. `law` describes `outcome`, which is `y * multiple`."""

    law: Distribution
    table: Table
    rows: Rows
    outcome: Array
    multiple: Array


@dataclass(frozen=True)
class Inputs:
    """What the training data were like."""

    count: int
    #: None for a matrix.
    names: tuple[str, ...] | None
    #: The covariates that held dates, and those that held durations.
    dates: tuple[str, ...] = ()
    durations: tuple[str, ...] = ()

    def check(self, table: Table) -> None:
        for name in self.dates:
            if table.is_duration(name):
                raise DataError(f"Column '{name}' held dates in training, but holds durations. Give it as dates.")
            if table.dtype(name).kind in "iuf":
                years = ~(abs(table.numbers(name) - 2000) > _PLAUSIBLE_YEARS)
                table.require(name, years, "held dates in training, but holds a number", "Give it as a date.")
        for name in filter(table.is_date, self.durations):
            raise DataError(f"Column '{name}' held durations in training, but holds dates. Give durations, or days.")


@dataclass(frozen=True)
class Fitted(ABC):
    #: The name of the estimator that made it.
    learner: str
    roles: Roles
    formula: Formula
    #: It says which responses are possible, and which deviance judges the mean.
    family: Family
    inputs: Inputs
    base: Fitted | None

    @abstractmethod
    def rate(self, table: Table) -> Array:
        """The expected response per unit of exposure."""

    @abstractmethod
    def law(self, table: Table, exposure: Array, weights: Number = 1.0) -> Distribution:
        """Of the average of `weights` totals over a positive `exposure` or, for counts, of their sum."""

    @abstractmethod
    def draw(self, number: int, generator: np.random.Generator) -> Fitted:
        """One plausible fit. An ensemble's members take turns, by `number`; a fit with no known error stays."""

    @property
    @abstractmethod
    def knows_its_error(self) -> bool: ...

    @property
    @abstractmethod
    def kind_of_law(self) -> str: ...

    @property
    def parts(self) -> tuple[Fitted, ...]:
        """A blend's members, or else the fit itself."""
        return (self,)

    def tabular_layers(self) -> list[tuple[Fitted, Tabular]] | None:
        """From the lowest base up, or None if their sum is not additive on one scale."""
        return None

    @property
    def columns(self) -> list[str]:
        """The columns that a prediction reads."""
        exposure = [] if self.roles.exposure is None else [self.roles.exposure]
        below = [] if self.base is None else self.base.columns
        return list(dict.fromkeys([*self.formula.columns, *exposure, *offset_columns(self.roles), *below]))

    @property
    def has_start(self) -> bool:
        return self.base is not None or offset_of(self.roles) is not None

    @property
    def layers(self) -> list[Fitted]:
        """This fit, its base, and so on down."""
        return [self] if self.base is None else [self, *self.base.layers]

    @property
    def covariates(self) -> Formula:
        """The terms of this fit and of its bases."""
        return replace(self.formula, terms=tuple(term for layer in self.layers for term in layer.formula.terms))

    def describe(self) -> str:
        offset = offset_of(self.roles)
        named = {"exposure": self.roles.exposure, "weights": self.roles.weights, "offset": offset and offset.column}
        roles = "".join(f"; {role} {name}" for role, name in named.items() if name)
        base = "" if self.base is None else f"; on a {self.base.learner}"
        return f"{self.learner}: {self.formula.text}; {self.kind_of_law}{roles}{base}"

    # New data.

    def read(self, X: Any) -> Dataset:
        data = as_dataset(X)
        if not is_frame(X):
            if self.inputs.names is not None:
                raise DataError("The model was fitted on named columns, so it needs a frame with those names.")
            if len(data.names) != self.inputs.count:
                raise DataError(
                    f"X has {len(data.names)} features, but {self.learner} is expecting "
                    f"{self.inputs.count} features as input."
                )
        return data

    def exposed(self, table: Table) -> tuple[Table, Array]:
        """The exposure, and the table with another row's covariates in each row that has none."""
        exposure = read_amount(table, name := self.roles.exposure)
        if name is not None:
            self.family.check_exposure(table, name, exposure)
            if exposure.any() and not exposure.all():
                # With no exposure the answer is 0, even for a level that training never rated.
                table = table.take(np.where(exposure > 0, np.arange(len(table)), np.argmax(exposure > 0)))
        return table, exposure

    def expected(self, table: Table) -> Array:
        table, exposure = self.exposed(table)
        return self.rate(table) * exposure

    def exposed_law(self, table: Table) -> tuple[Distribution, Mask]:
        """The law over each row's exposure, or over 1 where it has none; and the rows that have some."""
        table, exposure = self.exposed(table)
        if self.roles.exposure is None:
            return self.law(table, exposure), np.ones(len(table), dtype=bool)
        return self.law(table, np.where(exposure > 0, exposure, 1.0)), exposure > 0

    def distribution(self, data: Dataset) -> Distribution:
        laws, marks = zip(*data.batches().stream(self.exposed_law), strict=True)
        law, exposed = joined(laws), np.concatenate(marks)
        return law if exposed.all() else _zero_unless(law, exposed)

    def observe(self, X: Any, y: Any = None, sample_weight: Any = None) -> Book:
        """The rows of new data that have exposure and weight, with their responses checked."""
        book = observed(self.read(X), self.roles, y, sample_weight, isinstance(X, pd.DataFrame))
        return informative(book, self.roles, self.family)

    def record(self, table: Table, rows: Rows) -> Recorded:
        outcome, multiple = rows.y, constant(len(rows), 1.0)
        if self.family.support.is_count and self.roles.weights is not None:
            outcome, multiple = np.round(rows.y * rows.weights), rows.weights
            whole = abs(rows.y * rows.weights - outcome) <= 1e-3 * (1 + rows.weights + rows.y)
            table.require(self.roles.response, whole, f"times '{self.roles.weights}' is not a count")
        elif self.family.support.is_count:
            remedy = "Fractional counts can be fitted, but only whole ones have a chance to score."
            table.require(self.roles.response, rows.y == np.round(rows.y), "is not a count", remedy)
        return Recorded(self.law(table, rows.exposure, rows.weights), table, rows, outcome, multiple)

    def log_likelihood(self, table: Table, rows: Rows) -> float:
        recorded = self.record(table, rows)
        return dot(rows.repeats, recorded.law.logpdf(recorded.outcome))


@dataclass(frozen=True)
class Regression(Fitted):
    """A likelihood, and a predictor for the mean and for each other parameter that depends on the covariates."""

    likelihood: Likelihood
    predictors: Mapping[str, Predictor]

    def _parameters(self, table: Table, names: Sequence[str]) -> Parameters:
        self.inputs.check(table)
        start, zero = start_of(table, self.roles, self.family, self.base), constant(len(table), 0.0)
        with np.errstate(over="ignore"):
            etas = {name: self.predictors[name].predict(table, start if name == MEAN else zero) for name in names}
            parameters = self.likelihood.parameters(etas)
        fault = f"Covariates far outside the training data give no {self.family.name} rate"
        _require_rows(table, self.family.support.admits(parameters[MEAN]), fault)
        return parameters

    def rate(self, table: Table) -> Array:
        return floats(self._parameters(table, [name for name in self.predictors if name != DISPERSION])[MEAN])

    def parameters(self, table: Table) -> Parameters:
        return self._parameters(table, list(self.predictors))

    def law(self, table: Table, exposure: Array, weights: Number = 1.0) -> Distribution:
        return self.likelihood.distribution(self.parameters(table), exposure, weights)

    def relative_dispersion(self, table: Table) -> Array:
        """Each row's dispersion over the family's."""
        if DISPERSION not in self.predictors:
            return constant(len(table), 1.0)
        return np.exp(self.predictors[DISPERSION].predict(table, constant(len(table), 0.0))) / self.family.dispersion

    @property
    def has_family_law(self) -> bool:
        return isinstance(self.likelihood, Family | WithError)

    @property
    def kind_of_law(self) -> str:
        return self.likelihood.description

    @property
    def columns(self) -> list[str]:
        own = [name for predictor in self.predictors.values() for name in predictor.columns]
        return list(dict.fromkeys([*super().columns, *own]))

    def with_mean(self, predictor: Predictor) -> Self:
        return replace(self, predictors={**self.predictors, MEAN: predictor})

    @property
    def knows_its_error(self) -> bool:
        return self.predictors[MEAN].knows_its_error or (self.base is not None and self.base.knows_its_error)

    def draw(self, number: int, generator: np.random.Generator) -> Fitted:
        # A fit that knows its own error has already corrected its base's level. Another inherits the base's error.
        if self.predictors[MEAN].knows_its_error:
            return self.with_mean(self.predictors[MEAN].draw(generator))
        if self.base is not None and self.base.knows_its_error:
            return replace(self, base=self.base.draw(number, generator))
        return self

    def tabular_layers(self) -> list[tuple[Fitted, Tabular]] | None:
        below, mean = [] if self.base is None else self.base.tabular_layers(), self.predictors[MEAN]
        if (
            below is None
            or not isinstance(mean, Tabular)
            or any(own.family.link != self.family.link for own, _ in below)
        ):
            return None
        return [*below, (self, mean)]


@dataclass(frozen=True)
class Blend(Fitted):
    """A mixture of fits: equally likely refits of one model, or different models with their `shares`."""

    members: tuple[Fitted, ...]
    shares: Array | None

    @classmethod
    def of(cls, learner: str, members: Sequence[Fitted], shares: Array | None = None) -> Blend:
        first = members[0]
        return cls(learner, first.roles, first.formula, first.family, first.inputs, first.base, tuple(members), shares)

    @property
    def parts(self) -> tuple[Fitted, ...]:
        return self.members

    def rate(self, table: Table) -> Array:
        shares = np.full(len(self.members), 1 / len(self.members)) if self.shares is None else self.shares
        return floats(sum(share * member.rate(table) for share, member in zip(shares, self.members, strict=True)))

    def law(self, table: Table, exposure: Array, weights: Number = 1.0) -> Mixture:
        return Mixture([member.law(table, exposure, weights) for member in self.members], self.shares)

    @property
    def kind_of_law(self) -> str:
        if self.shares is None:
            return f"{len(self.members)} members, each {self.members[0].kind_of_law}"
        return ", ".join(f"{share:.0%} {own.learner}" for share, own in zip(self.shares, self.members, strict=True))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.columns))

    @property
    def knows_its_error(self) -> bool:
        return self.shares is None or any(member.knows_its_error for member in self.members)

    def draw(self, number: int, generator: np.random.Generator) -> Fitted:
        if self.shares is None:
            return self.members[number % len(self.members)]
        drawn = tuple(member.draw(number, generator) for member in self.members)
        return replace(self, members=drawn) if self.knows_its_error else self


def start_of(table: Table, roles: Roles, family: Family, base: Fitted | None) -> Array:
    """The offset plus the base's prediction, on the link scale."""
    offset = read_offset(table, roles)
    if base is None:
        return offset
    with np.errstate(all="ignore"):
        start = family.link.predictor(base.rate(table))
    _require_rows(table, np.isfinite(start), f"The base predicts a rate that has no {family.link.name}")
    return offset + start


def variance_table(data: Dataset, variances: Callable[[Table], tuple[Array, Array]]) -> pd.DataFrame:
    """From each row's aleatoric and epistemic variance."""

    def frame(table: Table) -> pd.DataFrame:
        aleatoric, epistemic = variances(table)
        return pd.DataFrame(
            {"aleatoric": aleatoric, "epistemic": epistemic, "total": aleatoric + epistemic}, table.index
        )

    return pd.concat(data.batches().stream(frame))


def _zero_unless(law: Distribution, exposed: Mask) -> Distribution:
    """The law of 0 in the rows with no exposure. A mixture keeps its components and their weights."""
    if isinstance(law, Mixture):
        return Mixture([_zero_unless(component, exposed) for component in law.components], law.weights)
    return Mixture([law, Empirical([0.0])], np.column_stack([exposed, ~exposed]))


def _require_rows(table: Table, good: Mask, fault: str) -> None:
    if not good.all():
        rows = ", ".join(str(label) for label in table.index[~good][:5])
        raise DataError(f"{fault} in {np.count_nonzero(~good):,} of the rows (first: {rows}).")
