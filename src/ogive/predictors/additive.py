"""Terms with coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ogive.arrays import Array, Codes, Mask, floats
from ogive.data.levels import label
from ogive.data.table import Table
from ogive.families import Link
from ogive.predictors.base import Effect, Tabular
from ogive.solvers.covariance import Covariance
from ogive.terms.block import Matrix
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.numbers import Linear
from ogive.terms.spec import Variable
from ogive.terms.term import Term
from ogive.terms.units import to_user_units
from ogive.terms.volumes import Columns, Volumes, columns_of
from ogive.threads import ranges


@dataclass(frozen=True)
class Posterior:
    """The error of the coefficients: `scale` times the covariance."""

    covariance: Covariance
    scale: float
    #: Each penalty's `lam`, in an objective that is a mean over so many observations.
    strengths: Mapping[str, float]
    observations: float

    def variances(self, combinations: Matrix) -> Array:
        return self.scale * self.covariance.variances(combinations)

    def prior_variance(self, penalty: str) -> float:
        return self.scale / (self.observations * self.strengths[penalty])


@dataclass(frozen=True)
class Additive(Tabular):
    matrix: ModelMatrix
    #: For the matrix's own columns, in which numbers are centred and scaled.
    coefficients: Array
    volumes: Volumes = field(default_factory=lambda: Volumes({}, {}))
    #: The columns that others explain entirely. Their coefficients are 0.
    aliased: Codes = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    posterior: Posterior | None = None
    #: The Z of each level, by credibility term.
    credibility: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.coefficients) != self.matrix.width:
            raise ValueError(f"{len(self.coefficients)} coefficients do not fit {self.matrix.width} columns")

    def predict(self, table: Table, start: Array) -> Array:
        return self.matrix.times(table, self.coefficients) + start

    @property
    def columns(self) -> list[str]:
        return [name for term in self.matrix.terms for name in term.spec.columns]

    @cached_property
    def estimates(self) -> "pd.Series[float]":
        """The coefficients in the units of the data's columns, by name, without the aliased ones."""
        every = pd.Series(to_user_units(self.matrix) @ self.coefficients, self.matrix.names(), name="estimate")
        return every.iloc[np.delete(np.arange(len(every)), self.aliased)]

    def shifted(self, shift: float) -> Self:
        """With this added to the intercept."""
        return replace(self, coefficients=self.coefficients + shift * np.eye(1, len(self.coefficients))[0])

    def slope_unit(self, term: str) -> float:
        """What the number of a slope was divided by."""
        bases = [basis for own in self.matrix.terms if own.spec.label == term for basis in own.bases]
        return float(np.prod([basis.scale for basis in bases if isinstance(basis, Linear)]))

    @property
    def knows_its_error(self) -> bool:
        return self.posterior is not None

    def draw(self, generator: np.random.Generator) -> Self:
        if self.posterior is None:
            return self
        error = self.posterior.scale**0.5 * self.posterior.covariance.sample(generator)
        return replace(self, coefficients=self.coefficients + error)

    def error_variance(self, table: Table) -> Array:
        """Of each row's prediction. A new level's effect is a fresh draw from the prior."""
        if (posterior := self.posterior) is None:
            return np.full(len(table), np.nan)
        runs = ranges(0, len(table), 100_000)
        error = np.concatenate([posterior.variances(self.matrix.matrix(table.take(run))) for run in runs])
        for term in self.matrix.terms:
            shrinkage, is_ridge = term.spec.shrinkage, term.spec.is_wholly_shrunk and not term.spec.has_lasso
            if term.cells and shrinkage and is_ridge and posterior.strengths[shrinkage.label]:
                sizes = (term.block(table).full_values() ** 2).sum(axis=1)
                error += (term.cells.codes(table, True) < 0) * sizes * posterior.prior_variance(shrinkage.label)
        return error

    def _terms(self, key: Columns) -> list[tuple[Term, slice]]:
        return [(term, span) for term, span in self.matrix.placed() if columns_of(term.spec) == key]

    def variables(self) -> dict[Columns, list[Variable]]:
        found: dict[Columns, list[Variable]] = {}
        for term in self.matrix.terms:
            found.setdefault(columns_of(term.spec), []).extend(term.spec.variables)
        return found

    def constant(self, link: Link) -> float:
        return float(self.coefficients[0]) if self.matrix.intercept else 0.0

    def effect(self, key: Columns, rows: Table, link: Link) -> Effect:
        z = None
        for term, _ in self._terms(key):
            if term.cells and term.spec.label in self.credibility and not self.volumes.axes[key[0]].is_number:
                z = np.append(self.credibility[term.spec.label], 0)[term.cells.codes(rows, True)]
        return Effect(floats(sum(term.times(rows, self.coefficients[span]) for term, span in self._terms(key))), z)

    def effect_variance(self, key: Columns, rows: Table, base: int | None, link: Link) -> Array:
        # A lasso's estimates have no valid standard error.
        if self.posterior is None or any(term.spec.has_lasso for term, _ in self._terms(key)):
            return np.full(len(rows), np.nan)
        everything = sparse.eye_array(len(self.coefficients), format="csr")
        design: Any = sum(term.block(rows).matrix() @ everything[span] for term, span in self._terms(key))
        return self.posterior.variances(design if base is None else design - design[np.full(len(rows), base)])

    def takes_new_levels(self, key: Columns) -> bool:
        return all(
            term.spec.is_wholly_shrunk and term.cells and all(factor.reads_levels for factor in term.cells.factors)
            for term, _ in self._terms(key)
        )

    def base_levels(self) -> dict[str, str]:
        factors = [factor for term in self.matrix.terms if term.cells for factor in term.cells.factors]
        return {own.variable.column: label(own.levels[own.base]) for own in factors if own.reads_levels}

    def can_rate(self, key: Columns, rows: Table) -> Mask:
        good = super().can_rate(key, rows)
        for term, _ in self._terms(key):
            if term.cells is not None and not term.spec.is_wholly_shrunk:
                good[good] = term.cells.codes(rows.take(np.flatnonzero(good)), True) >= 0
        return good
