"""Penalised cubic splines, flat outside the training range."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ogive.arrays import Array, Mask, floats, sum_by
from ogive.data.book import Book, observations
from ogive.data.weighted import quantiles
from ogive.errors import DataError
from ogive.terms.block import Block
from ogive.terms.factors import ExactValues
from ogive.terms.numbers import FEW_VALUES, Basis, Numeric
from ogive.terms.shrinkage import Credible, Smoothness
from ogive.terms.spec import TermSpec, Variable

_DEFAULT_SIZE = 20


@dataclass(frozen=True)
class Spline(Basis):
    """B-splines, recombined into a straight line and wiggles whose roughness is their sum of squares.

    That makes smoothing a ridge penalty, so that one piece of code estimates smoothness and credibility.
    """

    knots: Array
    degree: int
    #: From the term's coefficients to those of the B-splines.
    mixing: Array

    name = "s"
    options = ("k", "monotone", "lam", "exact")
    record = "spline", "knots:vector degree:whole mixing:matrix"

    @classmethod
    def terms(cls, column: Variable, options: dict[str, Any]) -> list[TermSpec]:
        lam, exact = options.pop("lam", None), options.pop("exact", False)
        curve, values = column.under(cls, **options), column.under(ExactValues)
        terms = [TermSpec((curve,), Smoothness(curve.label, lam))]
        return [*terms, TermSpec((values,), Credible(values.label))] if exact else terms

    @classmethod
    def fit(cls, variable: Variable, book: Book, centred: bool) -> Self:
        values, totals, has_missing = Numeric(variable).distinct(book, observations)
        if len(values) < 2:
            raise DataError(f"Column '{variable.column}' has one value, so it cannot have a spline.")
        size = min(variable.option("k", _DEFAULT_SIZE), len(values))
        degree = min(3, size - 1)
        # Square roots keep a very common value from taking most of the knots.
        inner = np.unique(quantiles(values, np.sqrt(totals), np.linspace(0, 1, size - degree + 1)))
        knots = np.pad(inner, degree, mode="edge")
        codes, heights = _b_splines(values, knots, degree)
        means = sum_by(codes.ravel(), (heights * totals[:, None]).ravel()) / totals.sum()
        shapes = _line_and_wiggles(knots, degree, means)
        return cls(variable, has_missing, knots, degree, shapes - means @ shapes)

    def _names(self) -> list[str]:
        return [f"{self.variable.label}[{j}]" for j in ("linear", *range(1, self.mixing.shape[1]))]

    @property
    def wiggly(self) -> Mask:
        columns = np.arange(len(self.names))
        return np.isin(columns, range(1, self.mixing.shape[1]))

    @property
    def rises(self) -> Array | None:
        if (direction := self.variable.option("monotone")) is None:
            return None
        return np.diff(self.mixing, axis=0) * (1 if direction == "increasing" else -1)

    def _block_alone(self, x: Array) -> Block:
        if len(x) > 4 * FEW_VALUES and len(pd.unique(x[:: len(x) // (4 * FEW_VALUES)])) <= FEW_VALUES:
            codes, values = pd.factorize(x)
            if len(values) <= FEW_VALUES:
                rows = Block(*_b_splines(values, self.knots, self.degree), self.mixing).matrix().toarray()
                return Block(codes.astype(np.int32)[:, None], None, rows)
        return self._block(x)

    def _block(self, x: Array) -> Block:
        return Block(*_b_splines(x, self.knots, self.degree), self.mixing)


def _b_splines(x: Array, knots: Array, degree: int) -> tuple[np.ndarray, Array]:
    """For each x, which B-splines are not zero there, and their heights."""
    from scipy.interpolate import BSpline

    if not len(x):
        return np.zeros((0, degree + 1), dtype=np.int32), np.zeros((0, degree + 1))
    # After the clip nothing is extrapolated; the flag only skips a slow check.
    basis = BSpline.design_matrix(np.clip(x, knots[0], knots[-1]), knots, degree, extrapolate=True)
    return basis.indices.reshape(-1, degree + 1).astype(np.int32, copy=False), floats(basis.data).reshape(
        -1, degree + 1
    )


def _line_and_wiggles(knots: Array, degree: int, means: Array) -> Array:
    # The coefficients of a straight line are its heights at these points.
    points = np.convolve(knots[1:-1] - knots[0], np.ones(degree) / degree, mode="valid")
    line = points - means @ points
    line /= np.sqrt(means @ line**2)
    # Each change of slope is measured over the local gap between knots, so dense data can bend more.
    gaps = np.diff(points)
    bends = (
        np.diff(np.diff(np.eye(len(points)), axis=0) / gaps[:, None], axis=0) * np.sqrt(gaps[1:] * gaps[:-1])[:, None]
    )
    wiggles = np.linalg.pinv(bends, rcond=1e-14) if len(bends) else np.zeros((len(points), 0))
    return np.column_stack([line, wiggles - np.outer(line, (means * line) @ wiggles)])
