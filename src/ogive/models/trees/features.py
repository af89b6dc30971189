"""A formula's columns as the matrix that LightGBM reads."""

from dataclasses import dataclass

import numpy as np

from ogive.arrays import Array, sum_by
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.models.flexible import input_columns
from ogive.quantiles import quantiles
from ogive.terms.factors import Levels
from ogive.terms.numbers import Steps, observed, read_numbers, require_known
from ogive.terms.spec import Formula, Variable

#: A new level gets the average prediction over this many training levels, chosen in proportion to volume.
STAND_INS = 32


@dataclass(frozen=True)
class Features:
    #: Each number, what ranks its levels if it is an ordered factor, and whether it may be missing.
    numbers: tuple[tuple[Variable, Steps | None, bool], ...]
    #: Each factor, and whether it accepts unseen levels.
    factors: tuple[tuple[Levels, bool], ...]
    stand_ins: Array

    @classmethod
    def fit(cls, formula: Formula, table: Table, rows: Rows) -> "Features":
        variables, lenient = input_columns(formula, table)
        numbers = []
        for variable in variables:
            ranks = Steps.fit(variable, table, rows.repeats) if variable.function == "fused" else None
            numbers.append((variable, ranks, observed(variable, _read(variable, ranks, table), rows.repeats)[2]))
        # A number with few values is also offered as a factor, since single values can stand out from the curve.
        lenient |= {v: True for term in formula.terms for v in term.variables if v.function == "exact"}
        factors = tuple((Levels.fit(variable, table, rows.volume), allow) for variable, allow in lenient.items())
        stand_ins = np.zeros((STAND_INS, len(numbers) + len(factors)))
        for j, (factor, _) in enumerate(factors, len(numbers)):
            volumes = sum_by(factor.codes(table, False), rows.volume)
            stand_ins[:, j] = quantiles(
                np.arange(float(len(volumes))), volumes, (np.arange(STAND_INS) + 0.5) / STAND_INS
            )
        return cls(tuple(numbers), factors, stand_ins)

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable, _, _ in self.numbers] + [factor.variable for factor, _ in self.factors]

    def read(self, table: Table) -> Array:
        """Numbers, then codes. An unseen level is minus infinity."""
        out = np.empty((len(table), self.stand_ins.shape[1]), order="F")
        for j, (variable, ranks, may_be_missing) in enumerate(self.numbers):
            out[:, j] = _read(variable, ranks, table)
            if not may_be_missing:
                require_known(variable, table, np.isnan(out[:, j]))
        for j, (factor, allow) in enumerate(self.factors, len(self.numbers)):
            codes = factor.codes(table, allow)
            out[:, j] = np.where(codes < 0, -np.inf, codes)
        return out


def _read(variable: Variable, ranks: Steps | None, table: Table) -> Array:
    return read_numbers(variable, table) if ranks is None else ranks.read(table)
