"""Boosts the mean, then the log dispersion, each from the family's own derivatives."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ogive.arrays import NUMPY, Array, Codes
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Rows
from ogive.families import DISPERSION, MEAN, Family
from ogive.models.trees.growing import Derivatives, Grower, Grown

#: Boosting stops after this many rounds without a better held-out loss.
_PATIENCE = 20


class Stages:
    """Arrays here have a row for the mean's predictor and one for the log dispersion, and a column per row of data."""

    def __init__(self, growers: Sequence[Grower], family: Family, rows: Rows, rounds: int, monotone: list[int]) -> None:
        self.growers, self.family, self.rows, self.rounds = growers, family, rows, rounds
        self.constraints = {"monotone_constraints": monotone} if any(monotone) else {}
        self.boosters: tuple[list[Any], list[Any]] = [], []
        self.added = np.zeros((max(len(growers), 1), 2, len(rows)))

    @property
    def fitted(self) -> Array:
        """The average over the splits, which is what the model predicts."""
        return np.asarray(self.added.mean(axis=0))

    @property
    def honest(self) -> Array:
        """For each row, what a booster that held it out adds, if any did."""
        out = self.fitted
        for grower, added in zip(self.growers, self.added, strict=False):
            out[:, grower.parts[1]] = added[:, grower.parts[1]]
        return out

    def run(self, dispersion: bool) -> None:
        self._reshape()
        self._grow(0, self._mean)
        for _ in range(3 * dispersion):
            self._reshape()
            before = len(self.boosters[1])
            self._grow(1, self._dispersion)
            # Where the dispersion changes the mean's loss, the two take turns.
            if len(self.boosters[1]) == before or not self.family.shape_moves_mean:
                return
            self._reshape()
            self._grow(0, self._mean)

    def _reshape(self) -> None:
        if self.family.has_dispersion:
            change, log_relative = self.honest
            rows = self.rows.but(relative_dispersion=np.exp(log_relative))
            self.mu = self.family.link.rate(NUMPY, self.rows.offset + change)
            self.family = self.family.fit_shape(Outcomes.of(rows, self.mu))

    def _grow(self, parameter: int, grow: Callable[[Grower, Array], Grown]) -> None:
        for grower, added in zip(self.growers, self.added, strict=False):
            grown = grow(grower, added)
            if grown.booster is not None:
                self.boosters[parameter].append(grown.booster)
                added[parameter, grower.parts[0]] += grown.training
                added[parameter, grower.parts[1]] += grown.held_out

    def _mean(self, grower: Grower, added: Array) -> Grown:
        family = self.family
        whole = self.rows.but(offset=self.rows.offset + added[0], relative_dispersion=np.exp(added[1]))
        if family.lightgbm_objective is not None:
            return grower.native(family.lightgbm_objective, whole, self.rounds, _PATIENCE, **self.constraints)
        # LightGBM's thresholds on curvature then count rows or, for counts and zeros, about claims.
        information = family.derivatives(whole, whole.offset, expected=True).curvature
        claims = float(whole.repeats[family.support.claims(whole.y)].sum())
        scale = 1.0 if family.support.is_count else float(information.sum()) / claims

        def on(part: Codes) -> Derivatives:
            rows = whole.take(part)

            def derivatives(eta: Array) -> tuple[float, Array, Array]:
                loss, slope, curvature = family.derivatives(rows, rows.offset + eta, expected=True)
                return loss, slope / scale, curvature / scale

            return derivatives

        return grower.custom(on(grower.parts[0]), on(grower.parts[1]), self.rounds, _PATIENCE, **self.constraints)

    def _dispersion(self, grower: Grower, added: Array) -> Grown:
        def on(part: Codes) -> Derivatives:
            rows = self.rows.take(part).but(relative_dispersion=np.exp(added[1, part]))
            mu = self.mu[part]
            family = self.family
            # Each part starts from its own level, so that the trees learn only how the dispersion varies.
            family = (
                family.fit_dispersion(Outcomes.of(rows, mu)) if rows.y.any() and family.dispersion_is_scale else family
            )
            loss = partial(family.derivatives_in, DISPERSION, rows, {MEAN: mu})
            start = np.log(family.dispersion) + added[1, part]
            fisher = loss(start).curvature.sum() / rows.repeats.sum() * rows.repeats

            def derivatives(eta: Array) -> tuple[float, Array, Array]:
                value, slope, curvature = loss(start + eta)
                return value, slope, (curvature + fisher) / 2

            return derivatives

        leaves = min(grower.settings["num_leaves"], 12)
        return grower.custom(on(grower.parts[0]), on(grower.parts[1]), self.rounds, _PATIENCE, num_leaves=leaves)
