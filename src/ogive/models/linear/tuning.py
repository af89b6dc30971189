"""Paths along one penalty's strength, and the choice of strengths by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.arrays import Array, Codes, floats
from ogive.data.book import Book
from ogive.data.outcomes import observations_in
from ogive.data.rows import Rows
from ogive.errors import FitError
from ogive.families import Family
from ogive.jobs import side_by_side
from ogive.models.folds import Split
from ogive.models.linear.half_claims import Grouping, with_half_claims
from ogive.models.linear.penalised import Penalised
from ogive.penalties import Penalty, Quadratic
from ogive.solvers.design import Design
from ogive.solvers.loss import Deviance
from ogive.solvers.newton import Newton, Point, total_loss
from ogive.sources import Source
from ogive.terms.spec import Shrinkage

_POINTS = 100
#: Along a path, the linear predictor is found to within this.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Curve:
    lams: Array
    #: The mean held-out deviance, and its standard error over the folds.
    error: Array
    standard_error: Array


class Tuner:
    """Refits the model on all of its rows or on folds of them, with the other strengths held."""

    def __init__(
        self, model: Penalised, family: Family, book: Book, groupings: Sequence[Grouping], splits: Sequence[Split]
    ) -> None:
        self.model, self.family, self.book, self.groupings, self.splits = model, family, book, groupings, splits
        self.curves: dict[Shrinkage, Curve] = {}

    def choose(self, one_standard_error: bool) -> None:
        """Set each missing lam in turn. With several, a coarse round comes first, so that each sees the others."""
        model, shrinkages = self.model, self.model.to_tune
        model.lams |= dict.fromkeys(shrinkages, np.inf)
        grids = {shrinkage: self.grid(shrinkage) for shrinkage in shrinkages}
        model.lams |= {shrinkage: float(grid[_POINTS // 2]) for shrinkage, grid in grids.items()}
        for shrinkage in shrinkages if len(shrinkages) > 1 else []:
            curve = self.cross_validate(shrinkage, grids[shrinkage][::5])
            model.lams[shrinkage] = float(curve.lams[curve.error.argmin()])
        for shrinkage in shrinkages:
            lams = grids[shrinkage]
            curve = self.cross_validate(shrinkage, lams)
            # Still falling at the end, by more than noise in the search: the best value lies further on.
            if curve.error.argmin() == _POINTS - 1 and curve.error[-10] > curve.error[-1] * (1 + 1e-4):
                curve = self.cross_validate(shrinkage, np.geomspace(lams[0], lams[-1] / 100, _POINTS))
            best = int(curve.error.argmin())
            limit = curve.error[best] + one_standard_error * curve.standard_error[best]
            model.lams[shrinkage], self.curves[shrinkage] = float(curve.lams[np.argmax(curve.error <= limit)]), curve

    def grid(self, shrinkage: Shrinkage) -> Array:
        """From a strength that removes the term to one that leaves it nearly free."""
        newton = self._newton(self.model.design, self.book.rows, self.groupings, shrinkage)
        columns, count = self.model.columns[shrinkage], self.model.count
        if shrinkage.l1_ratio:
            gradient = newton.minimise(self._penalty(shrinkage, np.inf, 1.0)).gradient[columns]
            top = max(2 * float(abs(gradient).max()) / (count * shrinkage.l1_ratio), 1e-150) * (1 + 1e-9)
            return np.geomspace(top, top * 1e-3 * shrinkage.l1_ratio, _POINTS)
        information = newton.gram().diagonal()[columns] / count
        return np.geomspace(100 * information.max(), 1e-3 * np.median(information[information > 0]), _POINTS)

    def cross_validate(self, shrinkage: Shrinkage, lams: Array) -> Curve:
        def fold(split: Split) -> tuple[list[float], float]:
            design, rows = self._taken(split[1].keep())
            loss, points = Deviance(self.family, rows), self.walk(shrinkage, lams, split[0].keep())
            return [2 * total_loss(design, loss, point.beta) for point in points], observations_in(rows)

        folds = side_by_side(fold, self.splits, self.book.data.rows_in_memory)
        deviances, counts = map(floats, zip(*folds, strict=True))
        error = deviances.sum(axis=0) / counts.sum()
        if not np.isfinite(error).any():
            raise FitError(f"Cross-validation gives no finite deviance for {shrinkage.label}. Give lam=.")
        with np.errstate(invalid="ignore"):
            variance = (counts / counts.sum()) @ (deviances / counts[:, None] - error) ** 2
        return Curve(lams, error, floats(np.sqrt(variance / (len(counts) - 1))))

    def _taken(self, subset: Source[Codes]) -> tuple[Source[Design], Source[Rows]]:
        return (self.model.design & subset).map(Design.take).keep(), (self.book.rows & subset).map(Rows.take)

    def walk(self, shrinkage: Shrinkage, lams: Array, subset: Source[Codes] | None = None) -> Iterator[Point]:
        design, rows, groupings = self.model.design, self.book.rows, self.groupings
        if subset is not None:
            (design, rows), groupings = self._taken(subset), [own.take(subset) for own in groupings]
        newton, share = self._newton(design, rows, groupings, shrinkage), observations_in(rows) / self.model.count
        # A fold can be separable where the whole is not. A faint ridge keeps its fit finite.
        faint = Quadratic(np.full(len(self.model.beta), 0 if subset is None else 1e-10 * newton.mass))
        for lam in lams:
            penalty = self._penalty(shrinkage, float(lam), share)
            yield newton.minimise(replace(penalty, quadratic=penalty.quadratic + faint), _TOLERANCE)

    def _newton(
        self, design: Source[Design], rows: Source[Rows], groupings: Sequence[Grouping], shrinkage: Shrinkage
    ) -> Newton:
        beta = np.where(self._penalty(shrinkage, np.inf, 1.0).quadratic.pinned, 0.0, self.model.beta)
        loss = Deviance(self.family, with_half_claims(self.family, rows, groupings)[0])
        return Newton(design, loss, self.model.feasible(beta))

    def _penalty(self, shrinkage: Shrinkage, lam: float, share: float) -> Penalty:
        # A tuned penalty is per row, so it scales with the fold. A prior variance does not.
        lams = self.model.lams | {shrinkage: lam}
        return self.model.penalty({s: value * (share if s.is_tuned else 1) for s, value in lams.items()})
