"""A linear predictor with its penalties, and the search for its coefficients under any loss."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ogive.arrays import Array, Codes
from ogive.errors import FitError, listing, warn
from ogive.solvers.covariance import Covariance
from ogive.solvers.design import design_of
from ogive.solvers.gram import PINNED, Factorisation, Gram
from ogive.solvers.loss import Loss
from ogive.solvers.newton import Newton, Penalty, Point, Unbounded
from ogive.solvers.nonsmooth import Cone
from ogive.solvers.reml import estimate_strengths
from ogive.terms.block import Block
from ogive.terms.predictor import LinearPredictor
from ogive.terms.spec import Shrinkage
from ogive.terms.splines import Spline

#: A factor with at least this many levels is worth eliminating.
_MANY_LEVELS = 100


class Penalised:
    """Every penalty's strength is a `lam`, in the objective mean deviance + lam x penalty."""

    def __init__(self, predictor: LinearPredictor, blocks: Sequence[Block], count: float, start: float) -> None:
        self.predictor, self.count = predictor, count
        self.design = design_of(blocks, _largest_factor(predictor))
        self.columns = predictor.penalised()
        self.cones = tuple(_cones(predictor))
        self.lams = {shrinkage: shrinkage.lam for shrinkage in self.columns if shrinkage.lam is not None}
        self.lams |= {shrinkage: np.inf for shrinkage in self.columns if shrinkage.tau == 0}
        self.given = set(self.lams)
        self.beta = np.zeros(predictor.width)
        self.beta[_constant_columns(predictor)] = start
        self.aliased: Codes | None = None
        self._log_lams: dict[Shrinkage, float] = {}

    def hold(self, lams: Mapping[str, float]) -> None:
        """Treat these strengths, by name, as given."""
        self.lams |= {shrinkage: lams[shrinkage.name] for shrinkage in self.columns if shrinkage.name in lams}
        self.given = set(self.lams)

    @property
    def to_tune(self) -> list[Shrinkage]:
        return [shrinkage for shrinkage in self.columns if shrinkage.kind == "tuned" and shrinkage not in self.given]

    @property
    def smooth(self) -> bool:
        """Whether REML can find every strength in the very model that is fitted."""
        return not self.cones and not any(shrinkage.l1_ratio for shrinkage in self.columns)

    def penalty(self, lams: Mapping[Shrinkage, float], cones: bool = True) -> Penalty:
        ridge, lasso = np.zeros(len(self.beta)), np.zeros(len(self.beta))
        for shrinkage, lam in lams.items():
            columns, share = self.columns[shrinkage], shrinkage.l1_ratio
            if lam == np.inf:
                ridge[columns] = PINNED
            else:
                ridge[columns], lasso[columns] = self.count * lam * (1 - share), self.count * lam * share / 2
        if self.aliased is not None:
            ridge[self.aliased] = PINNED
        if not cones or not self.cones:
            return Penalty(ridge, lasso)
        # Pinning would swamp the change of variables that a cone needs, so a stiff ridge stands in.
        for cone in self.cones:
            ridge[cone.columns] = np.minimum(ridge[cone.columns], self._stiff)
        return Penalty(ridge, lasso, self.cones)

    def newton(self, loss: Loss) -> Newton:
        newton = Newton(self.design, loss, self.beta, expected=self.aliased is None)
        if self.aliased is None:
            self._find_aliases(newton.gram())
            self._stiff = 1e5 * newton.mass
        return newton

    def _find_aliases(self, gram: Gram) -> None:
        diagonal, ridge = gram.diagonal(), np.zeros(len(self.beta))
        for shrinkage, columns in self.columns.items():
            ridge[columns] = (diagonal[columns] + 1e-300) * (shrinkage.lam != 0)
        self.aliased = Factorisation(gram, ridge).aliased(diagonal + ridge)
        if len(self.aliased):
            names = np.array(self.predictor.names(), dtype=object)[self.aliased].tolist()
            warn(f"Dropped as aliased, since other columns explain them entirely: {listing(names, 20)}.")

    def estimate(self, loss: Loss, stand_in: bool) -> Point:
        """Find the variances and the coefficients. With `stand_in`, each lasso and untuned ridge acts as a variance."""
        fixed = {s: lam for s, lam in self.lams.items() if (s in self.given or s.kind == "tuned") and not s.l1_ratio}
        fixed |= {s: 0.0 for s in self.columns if s.lam == 0}
        with_tau = [s for s in self.columns if s.tau and s not in self.given]
        free = [s for s in self.columns if s not in fixed and not s.tau and (stand_in or s.kind != "tuned")]
        newton = self.newton(loss)
        ridge = self.penalty(fixed, cones=False).ridge
        if free or with_tau:
            known = np.zeros(len(ridge))
            for shrinkage in with_tau:
                known[self.columns[shrinkage]] = 1 / (shrinkage.tau or 1.0) ** 2
            warm = np.array([self._log_lams[s] for s in free]) if self._log_lams else None
            with self._explained():
                found = estimate_strengths(newton, ridge, known, [self.columns[s] for s in free], warm)
            self._log_lams, ridge = dict(zip(free, found.log_lam, strict=True)), found.ridge
            for shrinkage in [s for s in free + with_tau if s.kind != "tuned"]:
                self.lams[shrinkage] = float(ridge[self.columns[shrinkage][0]]) / self.count
            for shrinkage in [s for s, gone in zip(free, found.vanished, strict=True) if gone and s.kind != "tuned"]:
                self.lams[shrinkage] = np.inf
        return self._finish(newton, Penalty(ridge))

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
        for cone in self.cones:
            beta[cone.columns] *= (cone.rises @ beta[cone.columns]).min() > -1e-12 * abs(beta[cone.columns]).max()
        return beta

    def _finish(self, newton: Newton, penalty: Penalty) -> Point:
        with self._explained():
            point = newton.minimise(penalty)
        self.beta = np.where(self.penalty(self.lams).ridge == PINNED, 0.0, point.beta)
        self.last = newton
        return point

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Unbounded as error:
            names = [name for name in np.array(self.predictor.names())[error.columns] if name != "Intercept"]
            raise FitError(
                f"Perfect separation: {listing(names)} can split off rows that all have no claim, or all have one, "
                "so the estimates are infinite. Remove the term, band it, or shrink it with ridge()."
            ) from None

    def posterior(self, gram: Gram | None) -> tuple[Covariance, Array]:
        """The covariance for a dispersion of 1, and each column's effective degrees of freedom.

        Under a lasso, these treat the columns that it kept as if they had been chosen beforehand.
        """
        penalty = self.penalty(self.lams, cones=False)
        ridge = penalty.ridge
        if gram is None:
            gram = self.last.gram(np.inf)
        if not penalty.smooth:
            assert penalty.lasso is not None
            kinked = np.where(self.beta == 0, PINNED, 1e-8 * gram.diagonal())
            ridge = ridge + np.where(penalty.lasso > 0, kinked, 0)
        same = gram is self.last.gram(np.inf)
        covariance = (self.last.factorise(ridge, np.inf) if same else Factorisation(gram, ridge)).inverse
        return covariance, np.where(ridge >= PINNED, 0, 1 - ridge * covariance.diagonal)


def _largest_factor(predictor: LinearPredictor) -> list[int]:
    """The blocks to eliminate first: a factor's, and its slope's if that is a credibility term too."""
    terms = predictor.terms
    able = [
        i
        for i, term in enumerate(terms)
        if not term.bases and term.width >= _MANY_LEVELS and not (term.spec.shrinkage and term.spec.shrinkage.l1_ratio)
    ]
    if not able or (len(terms) == 1 and not predictor.intercept):
        return []
    largest = max(able, key=lambda i: terms[i].width)
    slopes = [
        i
        for i, term in enumerate(terms)
        if term.spec.variables[:-1] == terms[largest].spec.variables
        and term.bases
        and term.width == terms[largest].width
        and all(t.spec.shrinkage and t.spec.shrinkage.kind == "cred" for t in (term, terms[largest]))
    ]
    return [i + predictor.intercept for i in [largest, *slopes[:1]]]


def _cones(predictor: LinearPredictor) -> list[Cone]:
    firsts = [
        (term.bases[0], span.start) for term, span in zip(predictor.terms, predictor.spans, strict=True) if term.bases
    ]
    rising = [(basis.rises, start) for basis, start in firsts if isinstance(basis, Spline)]
    return [Cone(start + np.arange(len(rises)), rises) for rises, start in rising if rises is not None]


def _constant_columns(predictor: LinearPredictor) -> slice:
    """Columns that sum to 1 in every row, if there are any."""
    if predictor.intercept:
        return slice(0, 1)
    pairs = zip(predictor.terms, predictor.spans, strict=True)
    return next((span for term, span in pairs if not term.bases and not term.spec.shrinkage), slice(0, 0))
