"""Scores of forecasts from many origins, by horizon."""

import numpy as np
import pandas as pd
from scipy import special

from ogive.arrays import Array
from ogive.distributions import Empirical
from ogive.distributions.shifted import Shifted
from ogive.forecast.paths import Step
from ogive.scoring import crps, pit_below, pit_range

COVERAGES = (0.5, 0.8, 0.95)


def score_step(step: Step, y: Array) -> dict[str, Array]:
    """The scores at each origin, whose paths lie side by side.

    The density and the cdf are averages of the laws that the paths drew from, which needs no smoothing.
    """
    paths = len(step.levels) // len(y)
    outcomes, (log_density, low, high) = np.repeat(y, paths), np.empty((3, len(step.levels)))
    for i, law in enumerate(step.laws):
        lane = slice(i, None, len(step.laws))
        moved = (
            law
            if isinstance(step.shift, float)
            else Shifted(law, step.shift[lane], np.broadcast_to(step.scale, len(outcomes))[lane])
        )
        log_density[lane] = moved.logpdf(outcomes[lane])
        low[lane], high[lane] = pit_range(moved, outcomes[lane])
    ends = [end.reshape(-1, paths).mean(axis=1) for end in (low, high)]
    sample = Empirical(step.levels.reshape(-1, paths))
    scores = {
        "log_score": np.log(paths) - special.logsumexp(log_density.reshape(-1, paths), axis=1),
        # Less what a finite sample adds to the score of the law that it was drawn from.
        "crps": crps(sample, y) - sample.half_mean_difference() / (paths - 1),
    }
    for level in COVERAGES:
        below = [pit_below(ends[0], ends[1], (1 + sign * level) / 2) for sign in (1, -1)]
        scores[f"coverage_{100 * level:g}"] = below[0] - below[1]
    return scores


def by_horizon(blocks: list[list[dict[str, Array]]]) -> pd.DataFrame:
    """The means over all origins, from each block's scores at each horizon."""
    rows = []
    for scores in zip(*blocks, strict=True):
        joined = {name: np.concatenate([each[name] for each in scores]) for name in scores[0]}
        rows.append({name: values.mean() for name, values in joined.items()} | {"origins": len(joined["crps"])})
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="horizon"))
