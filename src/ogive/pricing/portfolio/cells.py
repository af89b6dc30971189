"""A book's claim sizes, pooled into a few thousand cells of nearly equal laws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.distributions import Distribution, Empirical, Mixture, Normal
from ogive.pricing.policies import Policies, mean_payment, mean_square

#: The finest width of a cell in the logs of the mean, the standard deviation, the deductible and the limit.
_WIDTH = 0.004
_MOST_CELLS = 8_000
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD], np.uint64
)


@dataclass(frozen=True)
class Cells:
    """Laws of one kind. There is an entry for each cell and group of policies."""

    #: Any law of the kind.
    kind: Distribution
    #: The width of a cell has been doubled this many times.
    level: int
    #: A row for each of the four coordinates of the cell, then one for the group.
    keys: Codes
    #: Rows: the expected number of claims, and sums of payments and of their squares; then that number times the
    #: deductible, the limit and each parameter.
    sums: Array

    def __add__(self, other: Cells) -> Cells:
        level = max(self.level, other.level)
        keys = np.hstack([cells.keys_at(level) for cells in (self, other)])
        return Cells(self.kind, level, keys, np.hstack([self.sums, other.sums])).pooled()

    def keys_at(self, level: int) -> Codes:
        return np.vstack([self.keys[:4] >> (level - self.level), self.keys[4:]])

    def cells_at(self, level: int, step: int = 1) -> Any:
        return _hashed(self.keys[:4, ::step] >> (level - self.level))

    def pooled(self) -> Cells:
        level = self.level
        # A sample rules out most of the levels that are too fine.
        for step in (self.keys.shape[1] // (4 * _MOST_CELLS) + 1, 1):
            while len(pd.unique(self.cells_at(level, step))) > _MOST_CELLS:
                level += 1
        keys = self.keys_at(level)
        codes, distinct = pd.factorize(_hashed(keys))
        some = np.empty(len(distinct), dtype=np.intp)
        some[codes] = np.arange(len(codes))
        return Cells(self.kind[:1], level, keys[:, some], np.array([sum_by(codes, row) for row in self.sums]))

    @cached_property
    def _distinct(self) -> tuple[Codes, Any]:
        return pd.factorize(self.cells_at(self.level))

    @property
    def cell(self) -> Codes:
        """Each entry's cell."""
        return np.asarray(self._distinct[0])

    def cells_of(self, rows: Cells) -> Codes:
        """The cell of each entry of some of the rows that were pooled here."""
        return np.asarray(pd.Index(self._distinct[1]).get_indexer(pd.Index(rows.cells_at(self.level))))

    @cached_property
    def _typical(self) -> tuple[Distribution, Array, Array, Array]:
        """Each cell's average law, deductible and limit, and the stretch that gives its payment the right spread."""
        claims, paid, squares, *totals = (sum_by(self.cell, row) for row in self.sums)
        deductible, limit, *parameters = (total / claims for total in totals)
        law = self.kind.with_parameter_values(parameters)
        with np.errstate(all="ignore"):
            stretch = squares / paid * law.layer(deductible, limit) / mean_square(law, deductible, limit)
        return law, deductible, limit, np.where(np.isfinite(stretch) & (stretch > 0), stretch, 1.0)

    def above(self, amounts: Array) -> Array:
        """The stop-loss and the survival function of each cell's payment, relative to its mean, at each amount."""
        law, deductible, limit, stretch = self._typical
        bounded, amounts = np.isfinite(limit), amounts[:, None] / stretch
        with np.errstate(all="ignore"):
            cut = np.where(bounded, law.stop_loss(deductible + np.where(bounded, limit, 0)), 0)
            at = deductible + np.minimum(amounts, limit)
            # With one cell, a law takes the column of amounts for a row.
            excess, survival = law.stop_loss(at).reshape(at.shape), law.sf(at).reshape(at.shape)
            both = np.stack([np.maximum(excess - cut, 0), survival / stretch])
            return floats(both * (amounts < limit) / np.maximum(law.stop_loss(deductible) - cut, 1e-300))


def _hashed(keys: Codes) -> Any:
    total = np.zeros(keys.shape[1], dtype=np.uint64)
    for row, mixer in zip(keys, _MIXERS, strict=False):
        total = (total ^ (total >> np.uint64(29))) + row.astype(np.uint64) * mixer
    return total


def _plain_laws(sizes: Distribution) -> Iterator[tuple[Array, Distribution]]:
    for weight, law in sizes.leaves() if isinstance(sizes, Mixture) else [(np.ones(1), sizes)]:
        if not isinstance(law, Empirical):
            yield weight, law
            continue
        for values, masses in zip(law.values.T, law.weights.T, strict=True):
            # A fixed amount pools as a normal law of no width.
            yield weight * masses, Normal(values * np.ones(len(sizes)), 1e-13 * abs(values) + 1e-150)


def entries(policies: Policies, groups: Codes) -> Iterator[tuple[Codes, Cells]]:
    """For each component of the claim sizes: the rows in which it pays anything, and an entry for each."""
    for weight, law in _plain_laws(policies.sizes):
        claims = weight * policies.count
        paid = claims * mean_payment(law, policies.deductible, policies.limit)
        rows = np.flatnonzero(paid > 1e-15 * policies.premium + 1e-250)
        terms = policies.deductible, policies.limit
        with np.errstate(divide="ignore"):
            logs = [np.log(abs(x)).clip(-700, 700) for x in (law.mean(), law.std(), *terms)]
        keys = np.array([*(np.floor(x / _WIDTH) for x in logs), groups], dtype=np.int32)
        parameters = law.parameter_values()
        with np.errstate(invalid="ignore"):
            sums = np.array(
                [claims, paid, claims * mean_square(law, *terms), *(claims * x for x in (*terms, *parameters))]
            )
        if len(rows) < len(paid):
            keys, sums = keys[:, rows], sums[:, rows]
        if len(rows):
            yield rows, Cells(law, 0, keys, sums)


def pool(parts: Iterator[Cells]) -> dict[type, Cells]:
    pooled: dict[type, Cells] = {}
    for cells in parts:
        kind, cells = type(cells.kind), cells.pooled()
        pooled[kind] = pooled[kind] + cells if kind in pooled else cells
    return pooled
