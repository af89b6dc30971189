"""The variances of a hierarchy by REML, from the same solver as a GLM's cred() terms."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, dot
from ogive.chunked import each, filled
from ogive.data.rows import Rows
from ogive.families import family_named
from ogive.solvers.design import design_of
from ogive.solvers.gram import PINNED
from ogive.solvers.loss import Deviance
from ogive.solvers.newton import Newton
from ogive.solvers.reml import estimate_strengths
from ogive.terms.block import Block
from ogive.threads import single_threaded_blas


def reml_variances(
    codes: Sequence[Codes],
    y: Array,
    volume: Array,
    repeats: Array,
    mean: float | None,
    within: float | None,
    chosen: Sequence[float | None],
) -> tuple[list[float | None], float]:
    """The variance at each depth and within the lowest levels, keeping those that are given."""
    one = filled(y, 1.0)
    rows = Rows(y, one, volume / repeats, repeats, filled(y, mean or 0.0), one)
    sizes = [int(own.max()) + 1 for own in codes]
    tiers = [
        each(Block, own[:, None], None, sparse.eye_array(size, format="csr"))
        for own, size in zip(codes, sizes, strict=True)
    ]
    design = design_of([each(Block, None, one[:, None], np.ones((1, 1))), *tiers], [len(tiers)])
    sets = np.split(np.arange(1 + sum(sizes)), np.cumsum([1, *sizes[:-1]]))[1:]
    fixed, known, beta = np.zeros((3, 1 + sum(sizes)))
    fixed[0], beta[0] = (0.0, dot(y, volume) / volume.sum()) if mean is None else (PINNED, 0.0)
    for columns, variance in zip(sets, chosen, strict=True):
        if variance is not None:
            fixed[columns], known[columns] = (0.0, 1 / variance) if variance else (PINNED, 0.0)
    loss = Deviance(family_named("normal").with_dispersion(within or 1.0), rows, known=within is not None)
    with single_threaded_blas():
        found = estimate_strengths(
            Newton(design, loss, beta), fixed, known, [] if known.any() or None not in chosen else sets
        )
    estimates = np.where(found.vanished, 0.0, found.scale / np.exp(found.log_lam))
    return (estimates.tolist() if len(estimates) else list(chosen)), found.scale
