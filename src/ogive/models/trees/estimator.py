"""Boosted trees for the mean and the dispersion of any family."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Codes, floats
from ogive.data.outcomes import Outcomes, gathered
from ogive.data.rows import Rows
from ogive.data.table import Dataset
from ogive.errors import FitError
from ogive.families import DISPERSION, MEAN, Family
from ogive.models.balance import balancing_shift, standardised, starting_intercept
from ogive.models.base import Learnt
from ogive.models.estimates import Estimate
from ogive.models.flexible import Flexible
from ogive.models.folds import validation_mask
from ogive.models.sample import Sample
from ogive.predictors.trees import Features, Trees
from ogive.seeds import generator_of
from ogive.sources import InMemory

#: Up to this many rows, five boosters each hold out a fifth, and are averaged. Above it, one holds out a part.
_BAGGED = 5_000
_DIRECTIONS = {"increasing": 1, "decreasing": -1, 1: 1, -1: -1, None: 0}


@dataclass(frozen=True)
class Growth:
    """What `BoostedTrees` reports, for the mean and for the dispersion."""

    rounds: Mapping[str, int]
    importances: pd.DataFrame

    @classmethod
    def of(cls, features: Features, boosters: tuple[list[Any], list[Any]], bags: int) -> Growth:
        names, none = [MEAN, DISPERSION], np.zeros(len(features.variables))
        rounds = {
            name: sum(own.num_trees() for own in each) // bags for name, each in zip(names, boosters, strict=True)
        }
        gains = floats([sum((own.feature_importance("gain") for own in each), none) for each in boosters])
        shares = gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
        importances = pd.DataFrame(shares.T, [variable.column for variable in features.variables], names)
        return cls(rounds, importances.groupby(level=0, sort=False).sum())


@dataclass(eq=False, repr=False, kw_only=True)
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

    monotone: Mapping[str, str | int] | None = None
    learning_rate: float = 0.1
    leaves: int | None = None
    rounds: int = 3000
    dispersion: str = "trees"

    rounds_ = Estimate[dict[str, int]](lambda model: dict(model.learnt.report.rounds))
    importances_ = Estimate[pd.DataFrame](lambda model: model.learnt.report.importances.copy())

    def _streams(self, data: Dataset) -> bool:
        return False

    def learn(self, sample: Sample) -> Learnt:
        from ogive.models.trees.growing import Grower
        from ogive.models.trees.stages import Stages

        family, (table, given) = sample.family.unfitted(), sample.book.in_memory()
        if len(given) < 2:
            raise FitError("Trees cannot be fitted to 1 sample.")
        features = Features.fit(sample.formula, sample.book)
        intercept = 0.0 if sample.base is not None else starting_intercept(family, sample.book.rows)
        rows = given.but(offset=given.offset + intercept)
        standard, unit = standardised(family, InMemory(rows))
        matrix, settings, splits = features.read(table), self._settings(rows, family, features), self._splits(rows)
        factors = list(range(len(features.numbers), matrix.shape[1]))
        growers = [Grower(matrix, factors, *split, settings) for split in splits] if matrix.shape[1] else []
        stages = Stages(growers, family, gathered(standard), self.rounds, self._constraints(features))
        stages.run(self.dispersion == "trees" and family.has_dispersion)
        intercept += balancing_shift(family, InMemory(rows), InMemory(rows.offset + unit * stages.fitted[0]))
        # Residuals on the rows that grew the trees are too small, so the dispersion comes from the held-out ones.
        checked = np.concatenate([held_out for _, held_out in splits])
        if not (stages.boosters[0] and rows.y[checked].any()):
            checked = np.arange(len(rows))
        change, log_relative = stages.honest[:, checked]
        mu = family.link.rate(NUMPY, given.offset[checked] + intercept + unit * change)
        family = family.fit_shape(Outcomes.of(rows.take(checked).but(relative_dispersion=np.exp(log_relative)), mu))
        predictors = {MEAN: Trees(features, tuple(stages.boosters[0]), len(splits), intercept, unit)}
        if stages.boosters[1]:
            predictors[DISPERSION] = Trees(
                features, tuple(stages.boosters[1]), len(splits), float(np.log(family.dispersion))
            )
        return Learnt(sample.fitted(family, predictors), Growth.of(features, stages.boosters, len(splits)))

    def _splits(self, rows: Rows) -> list[tuple[Codes, Codes]]:
        if len(rows) > _BAGGED:
            held = [validation_mask(rows, 0.15 if len(rows) < 100_000 else 0.1, self.random_state)]
        else:
            shuffled = generator_of(self.random_state).permutation(len(rows))
            fold = np.argsort(shuffled[np.argsort(rows.y[shuffled], kind="stable")]) % 5
            held = [fold == j for j in range(fold.max() + 1)]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]

    def _settings(self, rows: Rows, family: Family, features: Features) -> dict[str, Any]:
        if not 0 < self.learning_rate <= 1 or self.rounds < 0 or (self.leaves is not None and self.leaves < 2):
            raise ValueError("learning_rate is above 0 and at most 1, rounds is zero or more, and leaves is 2 or more.")
        if self.dispersion not in ("trees", "constant"):
            raise ValueError(f"dispersion is 'trees' or 'constant', not {self.dispersion!r}.")
        # Where most rows have no claim, it is the claims that measure how much the data can tell.
        size = np.count_nonzero(family.support.claims(rows.y))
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
            "feature_fraction_bynode": 0.6 if len(features.variables) > 2 else 1.0,
            "seed": int(generator_of(self.random_state).integers(2**31)),
        }

    def _constraints(self, features: Features) -> list[int]:
        wanted, variables = dict(self.monotone or {}), features.variables
        numbers = [number.variable.column for number in features.numbers]
        if not set(wanted) <= set(numbers) or not all(direction in _DIRECTIONS for direction in wanted.values()):
            raise ValueError(
                f"monotone maps numbers of the formula ({', '.join(numbers)}) to 'increasing' or 'decreasing'."
            )
        return [
            _DIRECTIONS[wanted.get(v.column, v.option("monotone")) if j < len(numbers) else None]
            for j, v in enumerate(variables)
        ]
