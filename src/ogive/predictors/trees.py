"""Boosted trees, and a formula's columns as the matrix that they read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.arrays import Array, floats, sum_by
from ogive.data.book import Book, repeats
from ogive.data.table import Table
from ogive.data.weighted import quantiles
from ogive.predictors.base import Predictor
from ogive.terms.factors import ExactValues, Levels
from ogive.terms.inputs import input_columns
from ogive.terms.numbers import Numeric
from ogive.terms.spec import Formula, Variable
from ogive.threads import usable_cores

#: A new level gets the average prediction over this many training levels, chosen in proportion to volume.
_STAND_INS = 32
_WORTH_THREADS = 5000


@dataclass(frozen=True)
class Features:
    numbers: tuple[Numeric, ...]
    have_missing: tuple[bool, ...]
    factors: tuple[Levels, ...]
    take_new_levels: tuple[bool, ...]
    #: A row for each stand-in, holding a code in each factor's column.
    stand_ins: Array

    @classmethod
    def fit(cls, formula: Formula, book: Book) -> Features:
        variables, lenient = input_columns(formula, book.data)
        numbers = tuple(Numeric.of(variable, book.data) for variable in variables)
        have_missing = tuple(number.observed(book, repeats)[1] for number in numbers)
        # A number with few values is also offered as a factor, since single values can stand out from the curve.
        lenient |= {variable: True for variable in formula.variables if variable.is_a(ExactValues)}
        factors, (table, rows) = tuple(Levels.fit(variable, book) for variable in lenient), book.in_memory()
        stand_ins = np.zeros((_STAND_INS, len(numbers) + len(factors)))
        shares = (np.arange(_STAND_INS) + 0.5) / _STAND_INS
        for j, factor in enumerate(factors, len(numbers)):
            volumes = sum_by(factor.codes(table, False), rows.volume)
            stand_ins[:, j] = quantiles(np.arange(float(len(volumes))), volumes, shares)
        return cls(numbers, have_missing, factors, tuple(lenient.values()), stand_ins)

    @property
    def variables(self) -> list[Variable]:
        return [number.variable for number in self.numbers] + [factor.variable for factor in self.factors]

    def read(self, table: Table) -> Array:
        """Numbers, then codes. An unseen level is minus infinity."""
        out = np.empty((len(table), self.stand_ins.shape[1]), order="F")
        for j, (number, has_missing) in enumerate(zip(self.numbers, self.have_missing, strict=True)):
            out[:, j] = number.read(table)
            if not has_missing:
                number.require_known(table, np.isnan(out[:, j]))
        for j, (factor, allow) in enumerate(zip(self.factors, self.take_new_levels, strict=True), len(self.numbers)):
            codes = factor.codes(table, allow)
            out[:, j] = np.where(codes < 0, -np.inf, codes)
        return out


@dataclass(frozen=True)
class Trees(Predictor):
    """The intercept, plus `unit` times the sum of LightGBM's boosters over the number of bags that grew them."""

    features: Features
    boosters: tuple[Any, ...]
    bags: int
    intercept: float
    unit: float = 1.0

    def predict(self, table: Table, start: Array) -> Array:
        matrix = self.features.read(table)
        unseen = matrix == -np.inf
        total, new = self._average(np.where(unseen, 0, matrix)), unseen.any(axis=1)
        if new.any():
            each = [self._average(np.where(unseen[new], levels, matrix[new])) for levels in self.features.stand_ins]
            total[new] = np.mean(each, axis=0)
        return start + self.intercept + self.unit * total

    def _average(self, rows: Array) -> Array:
        threads = usable_cores() if len(rows) > _WORTH_THREADS else 1
        each = (booster.predict(rows, raw_score=True, num_threads=threads) for booster in self.boosters if len(rows))
        return floats(sum(each, np.zeros(len(rows)))) / self.bags
