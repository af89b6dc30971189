"""A linear predictor with its penalties, and the search for its coefficients under any loss."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from ogive.arrays import Array, Codes
from ogive.data.table import Dataset
from ogive.errors import FitError, listing, warn
from ogive.penalties import L1, Penalty, Quadratic
from ogive.solvers.covariance import Covariance
from ogive.solvers.design import Design
from ogive.solvers.gram import Gram
from ogive.solvers.loss import Loss
from ogive.solvers.newton import Newton, Point, Unbounded
from ogive.solvers.reml import estimate_strengths
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.shrinkage import is_credible
from ogive.terms.spec import Shrinkage
from ogive.terms.term import Term, columns_read

#: A factor with at least this many levels is worth eliminating.
_MANY_LEVELS = 100
#: Pinning would swamp the change of variables that a monotone curve needs, so a ridge of this many times the rows'
#: information stands in.
_STIFF = 1e5


class Penalised:
    """Every penalty's strength is a `lam`, in the objective mean deviance + lam x penalty."""

    def __init__(self, matrix: ModelMatrix, data: Dataset, count: float, start: float) -> None:
        self.matrix, self.count, self.columns, self.bounds = matrix, count, matrix.penalised(), matrix.bounds()
        grouped = _largest_factor(matrix)
        tables = data.batches(*columns_read([c for t in matrix.terms for c in t.codings]))
        self.design = tables.map(lambda table: Design(matrix.blocks(table), grouped)).keep()
        #: Each penalty's quadratic part, at a strength of 1.
        self.shapes = {s: Quadratic.on(matrix.width, own, s.matrix(len(own))) for s, own in self.columns.items()}
        self.lams = {shrinkage: shrinkage.lam for shrinkage in self.columns if shrinkage.lam is not None}
        self.lams |= {shrinkage: np.inf for shrinkage in self.columns if shrinkage.tau == 0}
        self.given = set(self.lams)
        self.beta = np.zeros(matrix.width)
        self.beta[_constant_columns(matrix)] = start
        self.aliased: Codes | None = None
        self._log_lams: dict[Shrinkage, float] = {}

    def hold(self, lams: Mapping[str, float]) -> None:
        """Treat these strengths, by name, as given."""
        self.lams |= {shrinkage: lams[shrinkage.label] for shrinkage in self.columns if shrinkage.label in lams}
        self.given = set(self.lams)

    @property
    def to_tune(self) -> list[Shrinkage]:
        return [shrinkage for shrinkage in self.columns if shrinkage.is_tuned and shrinkage not in self.given]

    @property
    def is_smooth(self) -> bool:
        """Whether REML can find every strength in the very model that is fitted."""
        return not self.bounds and not any(shrinkage.l1_ratio for shrinkage in self.columns)

    def penalty(self, lams: Mapping[Shrinkage, float], bounded: bool = True) -> Penalty:
        quadratic, weights = Quadratic.zero(len(self.beta)), np.zeros(len(self.beta))
        for shrinkage, lam in lams.items():
            if lam == np.inf:
                quadratic = quadratic.pinning(self.columns[shrinkage])
            else:
                quadratic += self.shapes[shrinkage] * (self.count * lam * (1 - shrinkage.l1_ratio))
                weights[self.columns[shrinkage]] = self.count * lam * shrinkage.l1_ratio / 2
        if self.aliased is not None:
            quadratic = quadratic.pinning(self.aliased)
        bounds = self.bounds if bounded else ()
        for own in bounds:
            quadratic = quadratic.with_ridge(own.columns, np.minimum(quadratic.diagonal[own.columns], self._stiff))
        return Penalty(quadratic, L1(weights) if weights.any() else None, bounds)

    def newton(self, loss: Loss) -> Newton:
        newton = Newton(self.design, loss, self.beta, expected=self.aliased is None)
        if self.aliased is None:
            self._find_aliases(newton.gram())
            self._stiff = _STIFF * newton.mass
        return newton

    def _find_aliases(self, gram: Gram) -> None:
        diagonal, ridge = gram.diagonal(), np.zeros(len(self.beta))
        for shrinkage, columns in self.columns.items():
            ridge[columns] = (diagonal[columns] + 1e-300) * (shrinkage.lam != 0)
        self.aliased = gram.factorise(Quadratic(ridge)).aliased(diagonal + ridge)
        if len(self.aliased):
            names = np.array(self.matrix.names(), dtype=object)[self.aliased].tolist()
            warn(f"Dropped as aliased, since other columns explain them entirely: {listing(names, 20)}.")

    def estimate(self, loss: Loss, stand_in: bool) -> Point:
        """Find the variances and the coefficients. With `stand_in`, each lasso and untuned ridge acts as a variance."""
        fixed = {s: lam for s, lam in self.lams.items() if (s in self.given or s.is_tuned) and not s.l1_ratio}
        fixed |= {s: 0.0 for s in self.columns if s.lam == 0}
        with_tau = [s for s in self.columns if s.tau and s not in self.given]
        free = [s for s in self.columns if s not in fixed and not s.tau and (stand_in or not s.is_tuned)]
        newton = self.newton(loss)
        total = self.penalty(fixed, bounded=False).quadratic
        if free or with_tau:
            precisions = {s: 1 / (s.tau or 1.0) ** 2 for s in with_tau}
            known = sum((self.shapes[s] * own for s, own in precisions.items()), Quadratic.zero(len(self.beta)))
            warm = np.array([self._log_lams[s] for s in free]) if self._log_lams else None
            with self._explained():
                found = estimate_strengths(newton, total, known, [self.shapes[s] for s in free], warm)
            self._log_lams, total = dict(zip(free, found.log_lam, strict=True)), found.total
            strengths = dict(zip(free, np.where(found.vanished, np.inf, np.exp(found.log_lam)), strict=True))
            strengths |= {s: found.prior_scale * own for s, own in precisions.items()}
            self.lams |= {s: float(own) / self.count for s, own in strengths.items() if not s.is_tuned}
        return self._finish(newton, Penalty(total))

    def minimise(self, loss: Loss) -> Point:
        """Find the coefficients at the strengths now held."""
        self.beta = self.feasible(self.beta)
        return self._finish(self.newton(loss), self.penalty(self.lams))

    def forget(self) -> None:
        """Free the last search's rows."""
        del self.last

    def feasible(self, beta: Array) -> Array:
        """The coefficients, with any spline that breaks its monotonicity set flat."""
        beta = beta.copy()
        for own in self.bounds:
            if not own.hold(beta):
                beta[own.columns] = 0
        return beta

    def _finish(self, newton: Newton, penalty: Penalty) -> Point:
        with self._explained():
            point = newton.minimise(penalty)
        self.beta = np.where(self.penalty(self.lams).quadratic.pinned, 0.0, point.beta)
        self.last = newton
        return point

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Unbounded as error:
            names = [name for name in np.array(self.matrix.names())[error.columns] if name != "Intercept"]
            raise FitError(
                f"Perfect separation: {listing(names)} can split off rows that all have no claim, or all have one, "
                "so the estimates are infinite. Remove the term, band it, or shrink it with ridge()."
            ) from None

    def posterior(self, gram: Gram | None) -> tuple[Covariance, Array]:
        """The covariance for a dispersion of 1, and each column's effective degrees of freedom.

        Under a lasso, these treat the columns that it kept as if they had been chosen beforehand.
        """
        penalty, last = self.penalty(self.lams, bounded=False), self.last.gram(np.inf)
        quadratic, gram = penalty.quadratic, gram or last
        if penalty.l1 is not None:
            # A trace of ridge tells apart the kept columns that are collinear.
            kinked = penalty.l1.weights > 0
            quadratic = (quadratic + Quadratic(1e-8 * gram.diagonal() * kinked)).pinning(kinked & (self.beta == 0))
        factorisation = self.last.factorise(quadratic, np.inf) if gram is last else gram.factorise(quadratic)
        return factorisation.covariance(), np.where(quadratic.pinned, 0, 1 - factorisation.absorbed(quadratic))


def _largest_factor(matrix: ModelMatrix) -> list[int]:
    """The blocks to eliminate first: a factor's, and its slope's if that is a credibility term too."""
    terms = matrix.terms
    able = [i for i, term in enumerate(terms) if _can_be_eliminated(term)]
    if not able or (len(terms) == 1 and not matrix.intercept):
        return []
    largest = max(able, key=lambda i: terms[i].width)
    slopes = [
        i
        for i, term in enumerate(terms)
        if term.spec.variables[:-1] == terms[largest].spec.variables
        and term.bases
        and term.width == terms[largest].width
        and is_credible(term.spec)
        and is_credible(terms[largest].spec)
    ]
    return [i + matrix.intercept for i in [largest, *slopes[:1]]]


def _can_be_eliminated(term: Term) -> bool:
    if term.bases or term.width < _MANY_LEVELS or term.spec.has_lasso:
        return False
    return term.spec.shrinkage is None or term.spec.shrinkage.matrix(term.width) is None


def _constant_columns(matrix: ModelMatrix) -> slice:
    """Columns that sum to 1 in every row, if there are any."""
    if matrix.intercept:
        return slice(0, 1)
    return next((span for term, span in matrix.placed() if not term.bases and not term.spec.shrinkage), slice(0, 0))
