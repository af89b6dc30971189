"""Boosted trees for the mean and the dispersion of any family."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, Number, floats
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.errors import FitError
from ogive.families import Family
from ogive.models.balance import balancing_shift, standardised, starting_intercept
from ogive.models.base import Model, Sample
from ogive.models.flexible import Flexible
from ogive.models.folds import validation_mask
from ogive.models.trees.features import Features
from ogive.seeds import generator_of
from ogive.threads import usable_cores

#: Up to this many rows, five boosters each hold out a fifth, and are averaged. Above it, one holds out a part.
_BAGGED = 5_000
_DIRECTIONS = {"increasing": 1, "decreasing": -1, 1: 1, -1: -1, None: 0}


class BoostedTrees(Flexible):
    """Gradient-boosted trees for the mean and, if the family has one, the dispersion.

    The formula lists the inputs. Boosting stops when held-out rows stop improving, and the total is then balanced.

    Parameters not listed are those of `GLM`. A fit sets `rounds_` and `importances_`, for the mean and the dispersion.

    Parameters
    ----------
    monotone : dict, optional
        Such as ``{"bonus_malus": "increasing"}``. It constrains what the trees add to any base.
    learning_rate : float
    leaves : int, optional
        The most leaves in a tree. By default it grows with the data.
    rounds : int
        The most trees for each parameter.
    dispersion : {"trees", "constant"}

    Examples
    --------
    >>> import ogive as og
    >>> book = og.datasets.simulate_motor(20_000)
    >>> trees = BoostedTrees("claims ~ age + power + region", family="poisson", exposure="exposure").fit(book)
    >>> trees.importances_["mean"].idxmax()
    'age'
    """

    _can_be_monotone = True

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family | None = None,
        exposure: str | None = None,
        weights: str | None = None,
        offset: str | None = None,
        base: Model | None = None,
        monotone: Mapping[str, str | int] | None = None,
        learning_rate: float = 0.1,
        leaves: int | None = None,
        rounds: int = 3000,
        dispersion: str = "trees",
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    monotone: Mapping[str, str | int] | None
    learning_rate: float
    leaves: int | None
    rounds: int
    dispersion: str

    def _fit(self, sample: Sample) -> None:
        from ogive.models.trees.growing import Grower
        from ogive.models.trees.stages import Stages

        family, rows = sample.family.unfitted(), sample.rows
        if len(rows) < 2:
            raise FitError("Trees cannot be fitted to 1 sample.")
        self._features = features = Features.fit(sample.formula, sample.table, rows)
        self._shift = 0.0 if self.base_ is not None else starting_intercept(family, rows)
        rows = rows.but(offset=rows.offset + self._shift)
        standard, self._unit = standardised(family, rows)
        matrix, settings, splits = features.read(sample.table), self._settings(standard), self._splits(rows)
        factors = list(range(len(features.numbers), matrix.shape[1]))
        growers = [Grower(matrix, factors, *split, settings) for split in splits] if matrix.shape[1] else []
        self._bags = len(splits)
        boosting = Stages(growers, family, standard, self.rounds, self._constraints())
        boosting.run(self.dispersion == "trees" and family.dispersed)
        self._boosters = boosting.boosters
        self._shift += balancing_shift(family, rows, rows.offset + self._unit * boosting.fitted[0])
        # Residuals on the rows that grew the trees are too small, so the dispersion comes from the held-out ones.
        checked = np.concatenate([held_out for _, held_out in splits])
        checked = checked if boosting.boosters[0] and rows.y[checked].any() else np.arange(len(rows))
        change, log_spread = boosting.honest[:, checked]
        eta = sample.rows.offset[checked] + self._shift + self._unit * change
        self.family_ = family.fit_shape(rows.take(checked).but(spread=np.exp(log_spread)), family.link.rate(NUMPY, eta))
        self.dispersion_ = self.family_.dispersion
        self.rounds_ = {
            name: sum(b.num_trees() for b in each) // self._bags
            for name, each in zip(("mean", "dispersion"), self._boosters, strict=True)
        }
        gains = floats(
            [sum((b.feature_importance("gain") for b in each), np.zeros(matrix.shape[1])) for each in self._boosters]
        )
        shares = gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
        self.importances_ = pd.DataFrame(shares.T, [v.column for v in features.variables], ["mean", "dispersion"])
        self.importances_ = self.importances_.groupby(level=0, sort=False).sum()

    def _splits(self, rows: Rows) -> list[tuple[Codes, Codes]]:
        if len(rows) > _BAGGED:
            held = [validation_mask(rows, 0.15 if len(rows) < 100_000 else 0.1, self.random_state)]
        else:
            shuffled = generator_of(self.random_state).permutation(len(rows))
            fold = np.argsort(shuffled[np.argsort(rows.y[shuffled], kind="stable")]) % 5
            held = [fold == j for j in range(fold.max() + 1)]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]

    def _settings(self, rows: Rows) -> dict[str, Any]:
        if not 0 < self.learning_rate <= 1 or self.rounds < 0 or (self.leaves is not None and self.leaves < 2):
            raise ValueError("learning_rate is above 0 and at most 1, rounds is zero or more, and leaves is 2 or more.")
        if self.dispersion not in ("trees", "constant"):
            raise ValueError(f"dispersion is 'trees' or 'constant', not {self.dispersion!r}.")
        # Where most rows have no claim, it is the claims that measure how much the data can tell.
        size = len(rows) if self.family_.real else np.count_nonzero(rows.y)
        least = int(np.clip(len(rows) // 30, 1, 20))
        return {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves or int(np.clip(np.sqrt(size) / 6 if size < 10**5 else 63, 5, 63)),
            "min_data_in_leaf": least,
            "min_data_in_bin": min(3, least),
            "min_data_per_group": min(100, 2 * least),
            "min_sum_hessian_in_leaf": 0.1 * least,
            "lambda_l2": min(30, len(rows) / 50),
            "cat_l2": min(300, len(rows) / 50),
            "cat_smooth": min(300, len(rows) / 100),
            "max_cat_threshold": 16,
            "max_delta_step": 3.0,
            "feature_fraction_bynode": 0.6 if len(self._features.variables) > 2 else 1.0,
            "seed": int(generator_of(self.random_state).integers(2**31)),
        }

    def _constraints(self) -> list[int]:
        wanted, variables = dict(self.monotone or {}), self._features.variables
        numbers = [variable.column for variable, _, _ in self._features.numbers]
        if not set(wanted) <= set(numbers) or not all(direction in _DIRECTIONS for direction in wanted.values()):
            raise ValueError(
                f"monotone maps numbers of the formula ({', '.join(numbers)}) to 'increasing' or 'decreasing'."
            )
        return [
            _DIRECTIONS[wanted.get(v.column, v.option("monotone")) if j < len(numbers) else None]
            for j, v in enumerate(variables)
        ]

    def _added(self, table: Table, parameter: int) -> Array:
        matrix = self._features.read(table)

        def average(rows: Array) -> Array:
            each = (
                b.predict(rows, raw_score=True, num_threads=usable_cores() if len(rows) > 5000 else 1)
                for b in self._boosters[parameter]
                if len(rows)
            )
            return floats(sum(each, np.zeros(len(rows)))) / self._bags

        unseen = matrix == -np.inf
        total, new = average(np.where(unseen, 0, matrix)), unseen.any(axis=1)
        if new.any():
            total[new] = np.mean(
                [average(np.where(unseen[new], levels, matrix[new])) for levels in self._features.stand_ins], axis=0
            )
        return total

    def _raw_rate(self, table: Table) -> Array:
        return self.family_.link.rate(NUMPY, self._start(table) + self._shift + self._unit * self._added(table, 0))

    def _dispersion(self, table: Table) -> Number:
        return self.dispersion_ * (np.exp(self._added(table, 1)) if self._boosters[1] else 1.0)
