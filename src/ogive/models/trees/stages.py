"""Boosts the mean, then the log dispersion, each from the family's own derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ogive.arrays import NUMPY, Array, Codes
from ogive.data.rows import Rows
from ogive.families import Family
from ogive.models.trees.growing import Derivatives, Grower, Grown
from ogive.solvers.loss import DispersionLoss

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
            if len(self.boosters[1]) == before or not self.family.coupled:
                return
            self._reshape()
            self._grow(0, self._mean)

    def _reshape(self) -> None:
        if self.family.dispersed:
            change, log_spread = self.honest
            rows, self.mu = (
                self.rows.but(spread=np.exp(log_spread)),
                self.family.link.rate(NUMPY, self.rows.offset + change),
            )
            self.family = self.family.fit_shape(rows, self.mu)

    def _grow(self, parameter: int, grow: Callable[[Grower, Array], Grown]) -> None:
        for grower, added in zip(self.growers, self.added, strict=False):
            grown = grow(grower, added)
            if grown.booster is not None:
                self.boosters[parameter].append(grown.booster)
                added[parameter, grower.parts[0]] += grown.training
                added[parameter, grower.parts[1]] += grown.held_out

    def _mean(self, grower: Grower, added: Array) -> Grown:
        family, whole = self.family, self.rows.but(offset=self.rows.offset + added[0], spread=np.exp(added[1]))
        if family.lightgbm_objective is not None:
            return grower.native(family.lightgbm_objective, whole, self.rounds, _PATIENCE, **self.constraints)
        # LightGBM's thresholds on curvature then count rows or, for counts and zeros, about claims.
        information = family.derivatives(whole, whole.offset, expected=True)[2]
        scale = (
            1.0
            if family.counts
            else float(information.sum()) / float(whole.repeats[(whole.y != 0) | family.real].sum())
        )

        def on(part: Codes) -> Derivatives:
            rows = whole.take(part)

            def derivatives(eta: Array) -> tuple[float, Array, Array]:
                loss, slope, curvature = family.derivatives(rows, rows.offset + eta, expected=True)
                return loss, slope / scale, curvature / scale

            return derivatives

        return grower.custom(on(grower.parts[0]), on(grower.parts[1]), self.rounds, _PATIENCE, **self.constraints)

    def _dispersion(self, grower: Grower, added: Array) -> Grown:
        def on(part: Codes) -> Derivatives:
            rows, mu, family = self.rows.take(part).but(spread=np.exp(added[1, part])), self.mu[part], self.family
            # Each part starts from its own level, so that the trees learn only how the dispersion varies.
            family = family.fit_dispersion(rows, mu) if rows.y.any() and family.scaled else family
            loss, start = DispersionLoss(family, rows, mu), np.log(family.dispersion) + added[1, part]
            fisher = loss.derivatives(slice(None), start)[2].sum() / rows.repeats.sum() * rows.repeats

            def derivatives(eta: Array) -> tuple[float, Array, Array]:
                value, slope, curvature = loss.derivatives(slice(None), start + eta)
                return value, slope, (curvature + fisher) / 2

            return derivatives

        leaves = min(grower.settings["num_leaves"], 12)
        return grower.custom(on(grower.parts[0]), on(grower.parts[1]), self.rounds, _PATIENCE, num_leaves=leaves)
