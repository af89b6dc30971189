"""The rules that every model keeps: how data come in, and how a rate becomes a distribution."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from html import escape
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from ogive.arrays import Array, Mask, Number, dot, extent
from ogive.chunked import chunkwise, filled, gathered, is_chunked, kept, stream, total
from ogive.data.rows import Roles, Rows, read_amount, read_rows
from ogive.data.table import Table, as_column, as_table, is_frame, names_of
from ogive.distributions import Distribution, Empirical, Mixture
from ogive.distributions.base import joined
from ogive.errors import DataError, FitError, collecting_warnings, warn
from ogive.families import Family, family_named
from ogive.terms.automatic import Automatic, Caution
from ogive.terms.formula import offset_in, parse, split_formula
from ogive.terms.offsets import combined_offset, offset_columns, offset_name, read_offset, refuse_exposure_twice
from ogive.terms.spec import Formula

_REPEATS = "sample_weight"
#: Arguments that hold a model which, if it is fitted, is used as it is.
_FROZEN = {"base", "network"}
T = TypeVar("T")
M = TypeVar("M", bound="Model")


@dataclass(frozen=True)
class Sample:
    """The rows that carry information, checked and ready to learn from."""

    table: Table
    rows: Rows
    formula: Formula
    family: Family
    #: What a dot stands for.
    automatic: Automatic


@dataclass(frozen=True)
class Recorded:
    """What a model predicts for the rows as they were recorded. `law` describes `outcome`, which is `y * multiple`."""

    law: Distribution
    table: Table
    rows: Rows
    outcome: Array
    multiple: Array


def by_chunk(method: Callable[[M, Any], T]) -> Callable[[M, Any], T]:
    """For a method that gives an array or a frame by row: it runs on each chunk, and the results are joined."""

    @wraps(method)
    def run(self: M, X: Any) -> T:
        if (table := self._table(X)).is_in_memory:
            return method(self, table)
        parts: list[Any] = list(stream(run, self, table))
        return cast(T, pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts))

    return run


class Model(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn estimator whose prediction is a distribution."""

    formula: str | None
    family: str | Family | None
    exposure: str | None
    weights: str | None
    offset: str | None
    base: "Model | None"
    random_state: int | None

    #: The formula, with any automatic terms written out.
    formula_: str
    family_: Family
    roles_: Roles
    base_: "Model | None"
    _parsed: Formula
    #: Whether the predicted law is the family's own, rather than a mixture.
    _has_family_law = True
    #: Whether `_fit` takes chunked rows. If not, the columns that it uses are brought into memory.
    _streams = False
    #: Whether its automatic terms can fail to have a fit, and be shrunk instead.
    _falls_back = False
    #: The covariates that held dates in training.
    _dates: tuple[str, ...] = ()
    #: For a bootstrap refit, the fit to the rows as they are. Its variances and penalties are kept, since the noise
    #: of resampling would pass for real differences between levels.
    _original: Any = None

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a frame that holds the response, or to `X` and `y`. A `sample_weight` of 2 repeats a row."""
        # A fit that fails leaves the model as it was.
        fresh = type(self)(**self.get_params(deep=False))
        fresh._learn(X, y, sample_weight)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fresh.__dict__)
        return self

    @by_chunk
    def predict(self, X: Any) -> Array:
        """The expected response of each row, over its exposure."""
        table, exposure = self._exposed(X)
        return self._expected(table, np.where(exposure > 0, exposure, 1.0)) * (exposure > 0)

    @by_chunk
    def predict_rate(self, X: Any) -> Array:
        """The expected response per unit of exposure. It needs no exposure column."""
        return self._rate(X)

    def predict_distribution(self, X: Any) -> Distribution:
        """The law of one observation for each row, over its exposure."""
        laws, marks = zip(*stream(self._exposed_law, self._table(X)), strict=True)
        law, exposed = joined(laws), np.concatenate(marks)
        return law if exposed.all() else _zero_unless(law, exposed)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the recorded responses. Higher is better."""
        table, rows = self._informative(X, y, sample_weight)
        return total(self._log_likelihood, table, rows) / float(rows.repeats.sum())

    # What a model defines.

    @abstractmethod
    def _fit(self, sample: Sample) -> None: ...

    @abstractmethod
    def _raw_rate(self, table: Table) -> Array: ...

    def _dispersion(self, table: Table) -> Number:
        return self.family_.dispersion

    def _law(self, table: Table, exposure: Array, weights: Number) -> Distribution:
        return self.family_.law(self._rate(table), self._dispersion(table), exposure, weights)

    def _expected(self, table: Table, exposure: Array) -> Array:
        return self._rate(table) * exposure

    def _choose_family(self, table: Table, rows: Rows) -> Family:
        default = self.base_.family_ if self.base_ is not None else "normal"
        return family_named(default if self.family is None else self.family, getattr(self, "link", None))

    def _reserved(self) -> set[str]:
        """Columns that have a role in fitting, besides those in `roles_`."""
        return set()

    def _read_formula(self, automatic: Automatic) -> Formula:
        return parse(self.formula or "~ .", automatic)

    def _covariates(self) -> Formula:
        """The terms of this model and of its bases, for a network that is built on it."""
        below = () if self.base_ is None else self.base_._covariates().terms
        return replace(self._parsed, terms=self._parsed.terms + below)

    def _offsets(self) -> list[str | None]:
        return [self.roles_.offset, *([] if self.base_ is None else self.base_._offsets())]

    def _columns(self) -> list[str]:
        """The columns that a prediction reads."""
        roles = [name for name in (self.roles_.exposure, *offset_columns(self.roles_.offset)) if name is not None]
        parts = [part for part in (self.base_, *getattr(self, "members_", ())) if part is not None]
        return list(
            dict.fromkeys([*self._parsed.columns, *roles, *(name for part in parts for name in part._columns())])
        )

    def _described(self) -> str:
        shape = "".join(f", {name} {value:.4g}" for name, value in self.family_.shape.items())
        offset = self.roles_.offset and offset_name(self.roles_.offset)
        named = {"exposure": self.roles_.exposure, "weights": self.roles_.weights, "offset": offset}
        roles = "".join(f"; {role} {name}" for role, name in named.items() if name)
        base = "" if self.base_ is None else f"; on a {type(self.base_).__name__}"
        return (
            f"{type(self).__name__}: {self.formula_}; {self._kind_of_law()}{shape * self._has_family_law}{roles}{base}"
        )

    def _kind_of_law(self) -> str:
        return self.family_.name

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows what it learnt, and another its arguments."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_()  # type: ignore[no-any-return]
        html = self.summary()._repr_html_() if hasattr(self, "summary") else f"<p>{escape(self._described())}</p>"
        return {"text/plain": repr(self), "text/html": html}

    # Fitting.

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> None:
        self._fit_simplifying(self._prepare(X, y, sample_weight))

    def _fit_simplifying(self, sample: Sample) -> Sample:
        """Where automatic terms have no finite fit, more of them are shrunk. Returns the sample that was fitted."""
        if not self._falls_back or not sample.automatic.count:
            self._fit(sample)
            return sample
        for formula in sample.automatic.fallbacks(sample.formula, lambda: self._read_formula(sample.automatic)):
            self._adopt_formula(formula, sample.table)
            try:
                # The warnings of a fit that fails are not about the one that is kept.
                with collecting_warnings() as messages:
                    self._fit(sample := replace(sample, formula=formula))
            except FitError as error:
                failure = error
                continue
            if sample.automatic.caution is Caution.NO_TERMS:
                messages.append(f"The automatic terms have no finite fit, even shrunk, so this is {formula.text}.")
            for message in messages:
                warn(message)
            return sample
        raise failure

    def _adopt_formula(self, formula: Formula, table: Table) -> None:
        if self.roles_.response in formula.columns:
            raise DataError(f"Column '{self.roles_.response}' is both the response and a covariate.")
        self._parsed, self.formula_ = formula, formula.text
        self._dates = tuple(name for name in formula.columns if table.is_date(name))

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        given = as_table(X)
        if not len(given):
            raise DataError("The data have no rows.")
        if not given.is_in_memory and not self._takes_chunks(given):
            given, y, sample_weight = given.in_memory(), _in_memory(y), _in_memory(sample_weight)
        self.n_features_in_ = len(given.names)
        if is_frame(X):
            self.feature_names_in_ = np.array(given.names, dtype=object)
        self.roles_ = self._roles(given, y)
        table, rows = self._observed(given, X, y, sample_weight)
        self.base_ = self._fitted_base(table, rows, sample_weight is not None)
        refuse_exposure_twice(self.roles_.exposure, self._offsets())
        family = self._choose_family(table, rows)
        table, rows = self._checked(table, rows, family)
        if not family.real and not rows.y.any():
            raise FitError(f"Column '{self.roles_.response}' is 0 in every row, so there is no rate to estimate.")
        low, high = extent(rows.rate)
        if low == high and ((family.dispersed and family.scaled) or low == family.ceiling):
            count = f"{len(rows):,} sample{'s' * (len(rows) > 1)}"
            raise FitError(f"Column '{self.roles_.response}' is constant: all {count} are equal, at {low:g}.")
        taken = self.roles_.names | self._reserved() | given.reserved | {f"({_REPEATS})"} | names_of(y)
        for roles in (self.roles_, *([] if self.base_ is None else [self.base_.roles_])):
            taken |= {*roles.names, *offset_columns(roles.offset)}
        self._taken, automatic = taken, Automatic(table, rows, taken, family.counts, has_units=family.link.has_units)
        formula, self.family_ = self._read_formula(automatic), family
        self._adopt_formula(formula, table)
        if self.base_ is not None or self.roles_.offset is not None:
            rows = rows.but(offset=kept(self._start(table)))
        return Sample(table, rows, formula, family, automatic)

    def _takes_chunks(self, table: Table) -> bool:
        return self._streams

    def _roles(self, table: Table, y: Any) -> Roles:
        for role in ("exposure", "weights", "offset"):
            if not isinstance(getattr(self, role), str | None):
                raise TypeError(f"{role} is the name of a column, not a {type(getattr(self, role)).__name__}.")
        if self.base is not None and not isinstance(self.base, Model):
            raise TypeError("base is an ogive model. Put another model's prediction in a column, and use offset.")
        response, exposure, weights = self._declared()
        if response is None and y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Pass it, or name the response in the formula, as in 'claims ~ .'."
            )
        name = getattr(y, "name", None)
        unnamed = name if isinstance(name, str) and name else "(y)" if "y" in table.names else "y"
        return Roles(response or unnamed, exposure, weights, combined_offset(self.offset, offset_in(self.formula)))

    def _declared(self) -> tuple[str | None, str | None, str | None]:
        """The response, exposure and weights that the arguments name, or else the base's."""
        inherited: tuple[str | None, ...] = (None, None, None)
        if self.base is not None and self.base.__sklearn_is_fitted__():
            inherited = self.base.roles_.response, self.base.roles_.exposure, self.base.roles_.weights
        elif self.base is not None:
            inherited = self.base._declared()
        response = (None if self.formula is None else split_formula(self.formula)[0]) or inherited[0]
        if self.exposure is None and self.weights is None:
            return response, inherited[1], inherited[2]
        return response, self.exposure, self.weights

    def _observed(self, table: Table, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Rows]:
        indexed, repeats = isinstance(X, pd.DataFrame), None
        if y is not None:
            table = table.with_column(self.roles_.response, as_column(y, table, "y", indexed))
        if sample_weight is not None:
            repeats = f"({_REPEATS})"
            values = filled(table, sample_weight) if isinstance(sample_weight, int | float) else sample_weight
            table = table.with_column(repeats, as_column(values, table, _REPEATS, indexed))
        return table, read_rows(table, self.roles_, repeats)

    def _checked(self, table: Table, rows: Rows, family: Family) -> tuple[Table, Rows]:
        family.check(table, self.roles_, rows)
        if self.roles_.exposure is not None:
            family.check_exposure(table, self.roles_.exposure, rows.exposure)
        if rows.informative.all():
            return table, rows
        if not rows.informative.any():
            raise DataError("Every row has zero exposure or zero weight.")
        some = kept(np.flatnonzero(rows.informative))
        return table.take(some), rows.take(some)

    def _fitted_base(self, table: Table, rows: Rows, repeated: bool) -> "Model | None":
        if self.base is None:
            return None
        if self.base.__sklearn_is_fitted__():
            return copy.deepcopy(self.base)
        base: Model = clone(self.base)
        if base._declared()[1:] == (None, None) and "exposure" in base.get_params(deep=False):
            base.set_params(exposure=self.roles_.exposure, weights=self.roles_.weights)
        y = table.series(self.roles_.response)
        # A column with a role here is no automatic covariate there.
        shown = table.reserving(
            self._reserved() | self.roles_.names | {f"({_REPEATS})", *offset_columns(self.roles_.offset)}
        )
        return base.fit(shown, y, rows.repeats if repeated else None)

    # Predicting.

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _table(self, X: Any) -> Table:
        self._require_fitted()
        table = as_table(X)
        if not is_frame(X):
            if hasattr(self, "feature_names_in_"):
                raise DataError("The model was fitted on named columns, so it needs a frame with those names.")
            if len(table.names) != self.n_features_in_:
                raise DataError(
                    f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
        return table

    def _exposed(self, table: Table) -> tuple[Table, Array]:
        name = self.roles_.exposure
        exposure = read_amount(table, name)
        if name is not None:
            self.family_.check_exposure(table, name, exposure)
            if exposure.any() and not exposure.all():
                # With no exposure the answer is 0, even for a level that training never rated.
                table = table.take(np.where(exposure > 0, np.arange(len(table)), np.argmax(exposure > 0)))
        return table, exposure

    def _exposed_law(self, given: Table) -> tuple[Distribution, Mask]:
        table, exposure = self._exposed(given)
        if self.roles_.exposure is None:
            return self._law(table, exposure, 1.0), np.ones(len(table), dtype=bool)
        return self._law(table, np.where(exposure > 0, exposure, 1.0), 1.0), exposure > 0

    @chunkwise
    def _start(self, table: Table) -> Array:
        """The offset plus the base's prediction, on the link scale."""
        for name in [name for name in self._dates if table.dtype(name).kind in "iuf"]:
            # A date counts as a number of years, so a spreadsheet's count of days would pass for the far future.
            years = ~(abs(table.numbers(name) - 2000) > 500)
            table.require(name, years, "held dates in training, but holds a number", "Give it as a date.")
        offset = read_offset(table, self.roles_.offset)
        if self.base_ is None:
            return offset
        with np.errstate(all="ignore"):
            start = self.family_.link.predictor(self.base_._rate(table))
        _require_rows(table, np.isfinite(start), f"The base predicts a rate that has no {self.family_.link.name}")
        return offset + start

    @chunkwise
    def _rate(self, table: Table) -> Array:
        with np.errstate(over="ignore"):
            rate = self._raw_rate(table)
        possible = np.isfinite(rate) if self.family_.real else (rate > 0) & (rate < self.family_.ceiling)
        _require_rows(table, possible, f"Covariates far outside the training data give no {self.family_.name} rate")
        return rate

    def _informative(self, X: Any, y: Any = None, sample_weight: Any = None) -> tuple[Table, Rows]:
        """The rows of new data that have exposure and weight, with their responses checked."""
        return self._checked(*self._observed(self._table(X), X, y, sample_weight), self.family_)

    def _recorded(self, X: Any, y: Any = None, sample_weight: Any = None) -> Recorded:
        table, rows = self._informative(X, y, sample_weight)
        return self._record(table.in_memory(), rows.in_memory() if is_chunked(rows) else rows)

    def _log_likelihood(self, table: Table, rows: Rows) -> float:
        recorded = self._record(table, rows)
        return dot(rows.repeats, recorded.law.logpdf(recorded.outcome))

    def _record(self, table: Table, rows: Rows) -> Recorded:
        outcome, multiple = rows.y, filled(rows, 1.0)
        if self.family_.counts and self.roles_.weights is not None:
            outcome, multiple = np.round(rows.y * rows.weights), rows.weights
            whole = abs(rows.y * rows.weights - outcome) <= 1e-3 * (1 + rows.weights + rows.y)
            table.require(self.roles_.response, whole, f"times '{self.roles_.weights}' is not a count")
        elif self.family_.counts:
            remedy = "Fractional counts can be fitted, but only whole ones have a chance to score."
            table.require(self.roles_.response, rows.y == np.round(rows.y), "is not a count", remedy)
        return Recorded(self._law(table, rows.exposure, rows.weights), table, rows, outcome, multiple)

    # scikit-learn's protocol.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "family_")

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        for name in _FROZEN & set(self._get_param_names()):
            if isinstance(frozen := getattr(self, name), Model) and frozen.__sklearn_is_fitted__():
                setattr(twin, name, copy.deepcopy(frozen))
        return twin

    def set_params(self, **params: Any) -> Self:
        for key in params:
            name, nested, _ = key.partition("__")
            part = params.get(name, getattr(self, name, None))
            if nested and name in _FROZEN and isinstance(part, Model) and part.__sklearn_is_fitted__():
                raise ValueError(f"{key} would have no effect: a fitted {name} is frozen. Pass an unfitted one.")
        return super().set_params(**params)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # `score` is a log-likelihood, so it cannot be held to a threshold meant for R squared.
        tags.regressor_tags.poor_score = True
        return tags


def _zero_unless(law: Distribution, exposed: Mask) -> Distribution:
    """The law of 0 in the rows with no exposure. A mixture keeps its components and their weights."""
    if isinstance(law, Mixture):
        return Mixture([_zero_unless(component, exposed) for component in law.components], law.weights)
    return Mixture([law, Empirical([0.0])], np.column_stack([exposed, ~exposed]))


def _in_memory(column: Any) -> Any:
    return pd.Series(gathered(column), name=column.name) if is_chunked(column) else column


def _require_rows(table: Table, good: np.ndarray, fault: str) -> None:
    if not good.all():
        rows = ", ".join(str(label) for label in table.index[~good][:5])
        raise DataError(f"{fault} in {np.count_nonzero(~good):,} of the rows (first: {rows}).")


def variance_table(aleatoric: Array, epistemic: Array, table: Table) -> pd.DataFrame:
    return pd.DataFrame({"aleatoric": aleatoric, "epistemic": epistemic, "total": aleatoric + epistemic}, table.index)
