"""Runs LightGBM on one split of the rows, under any of ogive's losses. The only module that imports it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, floats
from ogive.data.rows import Rows
from ogive.threads import usable_cores

try:
    import lightgbm
except OSError as error:
    raise ImportError(
        f"Trees need LightGBM, which cannot load its OpenMP library ({error}). Install that: brew install libomp on "
        "macOS, or the package libgomp1 on Debian and Ubuntu."
    ) from error

#: From a linear predictor to the total loss, and each row's slope and curvature.
Derivatives = Callable[[Array], tuple[float, Array, Array]]


@dataclass(frozen=True)
class Grown:
    #: None if no tree helped.
    booster: Any
    #: What the trees add, for the training and for the held-out rows.
    training: Array
    held_out: Array


class Grower:
    def __init__(
        self, matrix: Array, factors: list[int], training: Codes, held_out: Codes, settings: dict[str, Any]
    ) -> None:
        self.settings = settings | {
            "verbosity": -1,
            "deterministic": True,
            "force_row_wise": True,
            "feature_pre_filter": False,
        }
        # On a small table, threads only wait for each other.
        self.settings["num_threads"] = usable_cores() if matrix.size > 100_000 else 1
        self.parts = training, held_out
        # Bins come from all the rows, so that a level which is only held out still has one.
        whole = lightgbm.Dataset(
            matrix, np.zeros(len(matrix)), categorical_feature=factors, params=self.settings
        ).construct()
        self.sets = [whole.subset(part).construct() for part in self.parts]  # type: ignore[arg-type]
        self.usable = any(whole.feature_num_bin(j) > 1 for j in range(matrix.shape[1]))

    def custom(self, training: Derivatives, held_out: Derivatives, rounds: int, patience: int, **changes: Any) -> Grown:
        booster = self._booster(objective="none", metric="None", **changes)

        def measure() -> float:
            return held_out(self._scores(booster, 1))[0]

        return self._grow(
            booster, lambda: booster.update(fobj=lambda eta, _: training(eta)[1:]), measure, rounds, patience
        )

    def native(self, objective: str, rows: Rows, rounds: int, patience: int, **changes: Any) -> Grown:
        """With LightGBM's own code for the loss. It takes rates, weighted by volume, and starts from the offset."""
        for dataset, part in zip(self.sets, self.parts, strict=True):
            dataset.set_label(rows.rate[part]).set_weight(rows.volume[part]).set_init_score(rows.offset[part])
        # LightGBM otherwise doubles the Poisson curvature.
        booster = self._booster(objective=objective, poisson_max_delta_step=1e-9, **changes)
        grown = self._grow(booster, booster.update, lambda: float(booster.eval_valid()[0][2]), rounds, patience)
        return Grown(
            grown.booster, grown.training - rows.offset[self.parts[0]], grown.held_out - rows.offset[self.parts[1]]
        )

    def _booster(self, **changes: Any) -> Any:
        booster = lightgbm.Booster(self.settings | changes, self.sets[0])
        return booster.add_valid(self.sets[1], "held_out")

    def _scores(self, booster: Any, index: int) -> Array:
        seen: list[Array] = []

        def keep(scores: Array, _: object) -> list[Any]:
            seen.append(scores)
            return []

        (booster.eval_valid if index else booster.eval_train)(keep)
        # A native objective reports its scores on the scale of the mean.
        return floats(seen[0]) if booster.params["objective"] == "none" else np.log(seen[0])

    def _grow(
        self, booster: Any, update: Callable[[], bool], measure: Callable[[], float], rounds: int, patience: int
    ) -> Grown:
        best, best_round, done = measure(), 0, 0
        while self.usable and done < rounds and done - best_round < patience:
            update()
            done += 1
            if (loss := measure()) < best - 1e-9 * abs(best):
                best, best_round, kept = loss, done, booster.current_iteration()
        for _ in range(booster.current_iteration() - (kept if best_round else 0)):
            booster.rollback_one_iter()
        training, held_out = (self._scores(booster, index).copy() for index in (0, 1))
        # The booster that trained holds a score for every row, so only its trees are kept.
        return Grown(read_trees(booster.model_to_string()) if best_round else None, training, held_out)


def read_trees(text: str) -> Any:
    return lightgbm.Booster(model_str=text)
