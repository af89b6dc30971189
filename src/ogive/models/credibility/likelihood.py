"""The variances of a hierarchy by REML, from the same solver as a GLM's cred() terms."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ogive.arrays import constant
from ogive.data.outcomes import mean_rate
from ogive.data.rows import Rows
from ogive.families import family_named
from ogive.models.credibility.experience import Experience, Observed
from ogive.penalties import Quadratic
from ogive.solvers.design import Design
from ogive.solvers.loss import Deviance
from ogive.solvers.newton import Newton
from ogive.solvers.reml import estimate_strengths
from ogive.terms.block import Block
from ogive.threads import single_threaded_blas


def reml_variances(
    experience: Experience, mean: float | None, chosen: Sequence[float] | None
) -> tuple[Sequence[float], float]:
    """The variance at each depth, unless those are `chosen`, and that within the lowest levels."""
    sizes, within = experience.sizes, experience.within

    def as_rows(own: Observed) -> Rows:
        return Rows.plain(own.y).but(
            weights=own.volume / own.repeats, repeats=own.repeats, offset=constant(len(own.y), mean or 0.0)
        )

    def as_design(own: Observed) -> Design:
        tiers = [
            Block(codes[:, None], None, sparse.eye_array(size, format="csr"))
            for codes, size in zip(own.codes, sizes, strict=True)
        ]
        return Design([Block(None, constant(len(own.y), 1.0)[:, None], np.ones((1, 1))), *tiers], [len(tiers)])

    rows, width = experience.batches.map(as_rows), 1 + sum(sizes)
    intercept, *depths = np.split(np.arange(width), np.cumsum([1, *sizes[:-1]]))
    fixed, known, beta = Quadratic.zero(width), Quadratic.zero(width), np.zeros(width)
    if mean is None:
        beta[0] = mean_rate(rows)
    else:
        fixed = fixed.pinning(intercept)
    for columns, variance in zip(depths, chosen or (), strict=False):
        fixed, known = (fixed, known.with_ridge(columns, 1 / variance)) if variance else (fixed.pinning(columns), known)
    loss = Deviance(family_named("normal").with_dispersion(within or 1.0), rows, dispersion_is_given=within is not None)
    with single_threaded_blas():
        newton = Newton(experience.batches.map(as_design).keep(), loss, beta)
        found = estimate_strengths(newton, fixed, known, [] if chosen else [Quadratic.on(width, own) for own in depths])
    return chosen or np.where(found.vanished, 0.0, found.scale / np.exp(found.log_lam)).tolist(), found.scale
