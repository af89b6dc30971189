"""Hachemeister's regression credibility: each group's line is shrunk to the collective's."""

from dataclasses import dataclass

import numpy as np

from ogive.arrays import Array, Codes, floats, moments, sum_by
from ogive.chunked import pick
from ogive.errors import FitError
from ogive.models.credibility.hierarchy import within_variance


@dataclass(frozen=True)
class Lines:
    """Lines in (x - centre) / scale. The last line, error and Z are the collective's, for new groups."""

    centre: float
    scale: float
    coefficients: Array
    errors: Array
    z: Array
    between: Array
    within: float
    #: Each group's average row, (1, x).
    middles: Array

    def rows(self, x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), (x - self.centre) / self.scale])

    def at(self, groups: Codes, rows: Array) -> tuple[Array, Array]:
        """The estimate and its mean squared error."""
        return np.einsum("ij,ij->i", rows, self.coefficients[groups]), np.einsum(
            "ij,ijk,ik->i", rows, self.errors[groups], rows
        )


def fit_lines(groups: Codes, x: Array, y: Array, volume: Array, repeats: Array, within: float | None) -> Lines:
    centre, scale = moments(x, volume)
    x = (x - centre) / (scale or 1.0)
    sums = np.array([sum_by(groups, volume * x**power) for power in range(3)])
    gram = sums[[[0, 1], [1, 2]]].transpose(2, 0, 1)
    moment = np.column_stack([sum_by(groups, volume * y * x**power) for power in range(2)])
    sloped = np.linalg.det(gram) > 1e-10 * sums[0] ** 2
    own = np.einsum("gjk,gk->gj", np.linalg.pinv(gram, rcond=1e-11, hermitian=True), moment)
    freedom = float(repeats.sum()) - len(own) - int(sloped.sum())
    if sloped.sum() < 3 or (within is None and freedom <= 0):
        raise FitError(
            "Regression credibility needs three groups that each have two values of the slope, and rows to spare."
        )
    within = within or within_variance(y - pick(own[:, 0], groups) - x * pick(own[:, 1], groups), volume, freedom, y)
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
    return Lines(centre, scale, np.vstack([lines, collective]), errors, z, floats(between), within, middles)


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
