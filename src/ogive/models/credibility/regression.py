"""Hachemeister's regression credibility: each group's line is shrunk to the collective's."""

import numpy as np

from ogive.arrays import Array, floats
from ogive.data.weighted import Weighted
from ogive.errors import FitError
from ogive.families import Link
from ogive.models.credibility.experience import Experience, Observed
from ogive.predictors.credible import Lines, Tier
from ogive.terms.term import Cells
from ogive.terms.volumes import Volumes


def fit_lines(
    experience: Experience, groups: Cells, slope: str, volumes: Volumes, prior_link: Link | None
) -> tuple[Lines, Tier, Array, tuple[float, float, float]]:
    """The lines; each group at its own average x, and its observed mean; and the variances of the intercept, of the
    slope, and within groups.
    """
    centre, scale = Weighted(experience.batches.map(lambda rows: (rows.x, rows.volume))).moments()

    def x(rows: Observed) -> Array:
        return (rows.x - centre) / (scale or 1.0)

    sums = experience.sums(
        lambda _: 1.0, x, lambda rows: x(rows) ** 2, lambda rows: rows.y, lambda rows: rows.y * x(rows)
    )
    gram, moment, within = sums[[[0, 1], [1, 2]]].transpose(2, 0, 1), sums[3:].T, experience.within
    sloped = np.linalg.det(gram) > 1e-10 * sums[0] ** 2
    own = np.einsum("gjk,gk->gj", np.linalg.pinv(gram, rcond=1e-11, hermitian=True), moment)
    freedom = experience.count - len(own) - int(sloped.sum())
    if sloped.sum() < 3 or (within is None and freedom <= 0):
        raise FitError(
            "Regression credibility needs three groups that each have two values of the slope, and rows to spare."
        )
    within = within or experience.within_variance(
        lambda rows: own[rows.codes[0], 0] + x(rows) * own[rows.codes[0], 1], freedom
    )
    between = _between(own[sloped], within * np.linalg.inv(gram[sloped]))
    # In this form a group with a single period needs no line of its own.
    damping = np.linalg.inv(within * np.eye(2) + gram @ between)
    precision, pull = damping @ gram, np.einsum("gjk,gk->gj", damping, moment)
    collective_error = np.linalg.inv(precision.sum(axis=0))
    collective = collective_error @ pull.sum(axis=0)
    lines = collective + (pull - precision @ collective) @ between
    z = np.concatenate([between @ precision, np.zeros((1, 2, 2))])
    rest = np.eye(2) - z
    errors = rest @ between + rest @ collective_error @ rest.transpose(0, 2, 1)
    middles = (sums[:2] / sums[0]).T
    credibility = np.einsum("gj,gj->g", middles, z[:-1, :, 0])
    fitted = Lines(
        volumes, prior_link, groups, slope, centre, scale, np.vstack([lines, collective]), errors, credibility
    )
    tier = Tier(between[0, 0], credibility, middles @ collective, *fitted.at(np.arange(len(middles)), middles))
    return fitted, tier, sums[3] / sums[0], (float(between[0, 0]), float(between[1, 1]) / scale**2, within)


def _between(own: Array, noise: Array) -> Array:
    """The covariance of the true lines, by Hachemeister's iteration from full credibility."""
    size = np.sqrt(own.var(axis=0) + noise.mean(axis=0).diagonal())
    z, collective, between = np.eye(2), own.mean(axis=0), np.zeros((2, 2))
    for _ in range(20_000):
        gaps = (own - collective)[:, :, None]
        raw = (z @ gaps @ gaps.transpose(0, 2, 1)).sum(axis=0) / (len(own) - 1) / np.outer(size, size)
        values, vectors = np.linalg.eigh((raw + raw.T) / 2)
        before, between = between, vectors * np.maximum(values, 0) @ vectors.T * np.outer(size, size)
        precision = np.linalg.inv(between + noise + 1e-14 * np.diag(size**2))
        z = between @ precision
        collective = np.linalg.solve(precision.sum(axis=0), np.einsum("gjk,gk->j", precision, own))
        if abs((between - before) / np.outer(size, size)).max() < 1e-8:
            return floats(between)
    raise FitError("Hachemeister's iteration did not converge. Use GLM with cred(g, slope=x).")
