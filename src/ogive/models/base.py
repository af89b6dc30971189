"""The estimator that every model is: its arguments go in, and it holds a `Fitted`."""

import copy
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from ogive.arrays import Array
from ogive.data.book import Book
from ogive.data.frames import OwnColumn, as_dataset, is_frame, names_of
from ogive.data.rows import Roles
from ogive.data.table import Dataset
from ogive.distributions import Distribution
from ogive.errors import DataError
from ogive.families import Family, family_named
from ogive.models.estimates import Estimate
from ogive.models.sample import Sample, require_variation
from ogive.predictors import Fitted, Recorded, Regression
from ogive.predictors.fitted import Inputs
from ogive.predictors.observed import REPEATS, informative, observed
from ogive.sources import concatenated
from ogive.terms.automatic import Automatic
from ogive.terms.formula import offset_in, parse, split_formula
from ogive.terms.offsets import offset_columns, refuse_exposure_twice
from ogive.terms.spec import Formula

#: Arguments that hold a model which, if it is fitted, is used as it is.
_FROZEN = {"base", "network"}


@dataclass(frozen=True)
class Learnt:
    """All that an estimator holds besides its arguments."""

    fitted: Fitted
    #: What its kind of learner reports about the fit.
    report: Any = None
    #: The estimators that hold the fit's base and members.
    base: Model | None = None
    members: tuple[Model, ...] = ()


class Model(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn estimator whose prediction is a distribution."""

    formula: str | None
    family: str | Family | None
    exposure: str | None
    weights: str | None
    offset: str | None
    base: Model | None
    random_state: int | None

    _learnt: Learnt

    fitted_ = Estimate[Fitted](lambda model: model.learnt.fitted)
    #: The formula, with any automatic terms written out.
    formula_ = Estimate[str](lambda model: model.fitted_.formula.text)
    family_ = Estimate[Family](lambda model: model.fitted_.family)
    roles_ = Estimate[Roles](lambda model: model.fitted_.roles)
    base_ = Estimate["Model | None"](lambda model: None if model.learnt.base is None else model.learnt.base.detached())
    n_features_in_ = Estimate[int](lambda model: model.fitted_.inputs.count)

    @Estimate
    def dispersion_(self) -> float:
        if not (isinstance(self.fitted_, Regression) and self.fitted_.has_family_law):
            raise AttributeError(f"A {type(self).__name__} predicts a mixture, which has no one dispersion.")
        return self.family_.dispersion

    @Estimate
    def feature_names_in_(self) -> np.ndarray:
        if self.fitted_.inputs.names is None:
            raise AttributeError("The training data had no column names.")
        return np.array(self.fitted_.inputs.names, dtype=object)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a frame that holds the response, or to `X` and `y`. A `sample_weight` of 2 repeats a row."""
        self._learnt = self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """The expected response of each row, over its exposure."""
        return concatenated(self.fitted_.read(X).batches().map(self.fitted_.expected))

    def predict_rate(self, X: Any) -> Array:
        """The expected response per unit of exposure. It needs no exposure column."""
        return concatenated(self.fitted_.read(X).batches().map(self.fitted_.rate))

    def predict_distribution(self, X: Any) -> Distribution:
        """The law of one observation for each row, over its exposure."""
        return self.fitted_.distribution(self.fitted_.read(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the recorded responses. Higher is better."""
        book = self.fitted_.observe(X, y, sample_weight)
        return book.total(self.fitted_.log_likelihood) / book.count

    # For the rest of ogive.

    @property
    def learnt(self) -> Learnt:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._learnt

    def holding(self, learnt: Learnt, **arguments: Any) -> Self:
        """A new estimator with this fit, and these arguments changed."""
        twin = type(self)(**self.get_params(deep=False) | arguments)
        twin.__dict__.update(_learnt=learnt)
        return twin

    def detached(self) -> Self:
        """A copy to hand out, so that a part of a model cannot be refitted behind that model's back."""
        return self.holding(self.learnt)

    def recorded(self, X: Any, y: Any = None, sample_weight: Any = None) -> Recorded:
        """The predictions for the rows that have exposure and weight, beside their responses."""
        return self.fitted_.record(*self.fitted_.observe(X, y, sample_weight).in_memory())

    def declared_roles(self) -> tuple[str | None, str | None, str | None]:
        """The response, exposure and weights that the arguments name, or else the base's."""
        inherited: tuple[str | None, ...] = (None, None, None)
        if self.base is not None and self.base.__sklearn_is_fitted__():
            inherited = self.base.roles_.response, self.base.roles_.exposure, self.base.roles_.weights
        elif self.base is not None:
            inherited = self.base.declared_roles()
        response = (None if self.formula is None else split_formula(self.formula)[0]) or inherited[0]
        if self.exposure is None and self.weights is None:
            return response, inherited[1], inherited[2]
        return response, self.exposure, self.weights

    def roles_in(self, data: Dataset, y: Any) -> Roles:
        for role in ("exposure", "weights", "offset"):
            if not isinstance(getattr(self, role), str | None):
                raise TypeError(f"{role} is the name of a column, not a {type(getattr(self, role)).__name__}.")
        if self.base is not None and not isinstance(self.base, Model):
            raise TypeError("base is an ogive model. Put another model's prediction in a column, and use offset.")
        response, exposure, weights = self.declared_roles()
        if response is None and y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Pass it, or name the response in the formula, as in 'claims ~ .'."
            )
        name = getattr(y, "name", None)
        if not (isinstance(name, str) and name):
            name = "(y)" if "y" in data.names else "y"
        return Roles(response or name, exposure, weights, self.offset, offset_in(self.formula))

    @abstractmethod
    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Learnt: ...

    # scikit-learn's protocol.

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows what it learnt, and another its arguments."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_()  # type: ignore[no-any-return]
        html = self.summary()._repr_html_() if hasattr(self, "summary") else f"<p>{escape(self.fitted_.describe())}</p>"
        return {"text/plain": repr(self), "text/html": html}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learnt")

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


class Learner(Model):
    """A model that learns from rows, and not from other models."""

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Learnt:
        sample, base = self.prepare(X, y, sample_weight)
        return replace(self.learn(sample), base=base)

    @abstractmethod
    def learn(self, sample: Sample) -> Learnt: ...

    def prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, Model | None]:
        """The sample, and the estimator that holds its base."""
        data = as_dataset(X)
        if not len(data):
            raise DataError("The data have no rows.")
        data = data if self._streams(data) else data.in_memory()
        inputs, roles = Inputs(len(data.names), tuple(data.names) if is_frame(X) else None), self.roles_in(data, y)
        book = observed(data, roles, y, sample_weight, isinstance(X, pd.DataFrame))
        taken = {*roles.names, *offset_columns(roles), *self._reserved(), REPEATS}
        base = self._fitted_base(book.data.reserving(taken), roles, sample_weight is not None)
        below = None if base is None else base.fitted_
        refuse_exposure_twice(roles.exposure, [roles, *(() if below is None else (own.roles for own in below.layers))])
        family = self._choose_family(book, roles, below)
        require_variation(book := informative(book, roles, family), roles, family)
        taken |= data.reserved | names_of(y)
        if below is not None:
            taken |= {*below.roles.names, *offset_columns(below.roles)}
        automatic = Automatic(book, taken, family.support.is_count, has_units=family.link.has_units)
        formula = self._read_formula(automatic, roles, below)
        return Sample(type(self).__name__, book, roles, formula, family, inputs, below, automatic).with_start(), base

    def _fitted_base(self, data: Dataset, roles: Roles, is_repeated: bool) -> Model | None:
        if self.base is None or self.base.__sklearn_is_fitted__():
            return copy.deepcopy(self.base)
        base: Model = clone(self.base)
        if base.declared_roles()[1:] == (None, None) and "exposure" in base.get_params(deep=False):
            base.set_params(exposure=roles.exposure, weights=roles.weights)
        return base.fit(data, OwnColumn(roles.response), OwnColumn(REPEATS) if is_repeated else None)

    # What a learner may change.

    def _streams(self, data: Dataset) -> bool:
        """Whether `learn` takes these rows in batches. If not, the columns that it uses are brought into memory."""
        return True

    def _reserved(self) -> set[str]:
        """Columns that have a role in fitting, besides the response, exposure, weights and offset."""
        return set()

    def _choose_family(self, book: Book, roles: Roles, base: Fitted | None) -> Family:
        default = "normal" if base is None else base.family
        return family_named(default if self.family is None else self.family, getattr(self, "link", None))

    def _read_formula(self, automatic: Automatic, roles: Roles, base: Fitted | None) -> Formula:
        return parse(self.formula or "~ .", automatic)

    def for_refits(self, sample: Sample) -> Sample:
        """The sample that this model was fitted to, with what a bootstrap refit keeps of the fit."""
        return sample


@dataclass(eq=False, repr=False)
class FormulaLearner(Learner):
    """The arguments that the learners share."""

    formula: str | None = None
    _: KW_ONLY
    family: str | Family | None = None
    exposure: str | None = None
    weights: str | None = None
    offset: str | None = None
    base: Model | None = None
    random_state: int | None = 0
