"""Classical credibility's estimates, with their errors."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, floats
from ogive.data.rows import read_complete
from ogive.data.table import Table
from ogive.families import Link, Support
from ogive.predictors.base import Effect, Tabular
from ogive.terms.spec import TermSpec, Variable
from ogive.terms.term import Cells
from ogive.terms.volumes import Columns, Volumes, columns_of


@dataclass(frozen=True)
class Tier:
    """The nodes at one depth."""

    variance: float
    z: Array
    complement: Array
    estimate: Array
    #: The mean squared error of the estimate.
    error: Array


def on_prior(link: Link, prior: Array, estimate: Array, error: Array) -> tuple[Array, Array]:
    """From estimates relative to a prior rate, and their squared errors, to those of the rate."""
    return (estimate + prior, error) if link.has_units else (estimate * prior, error * prior**2)


@dataclass(frozen=True)
class Credible(Tabular):
    """It predicts two rows: the rates themselves, and their mean squared errors."""

    volumes: Volumes
    #: The link of the offset or base, if there is one. The estimates are then differences from it, or ratios to it.
    prior_link: Link | None

    @property
    @abstractmethod
    def collective(self) -> float: ...

    @abstractmethod
    def _estimates(self, table: Table) -> tuple[Array, Array]: ...

    def predict(self, table: Table, start: Array) -> Array:
        link, own = self.prior_link, self._estimates(table)
        return np.stack(own if link is None else on_prior(link, link.rate(NUMPY, start), *own))

    @property
    def knows_its_error(self) -> bool:
        return True

    @property
    def has_any_link(self) -> bool:
        return self.prior_link is None

    def constant(self, link: Link) -> float:
        return float(link.predictor(np.array(self.collective)))

    def takes_new_levels(self, key: Columns) -> bool:
        return True


def _table_of(cells: Cells, *others: Variable) -> dict[Columns, list[Variable]]:
    variables = [*(factor.variable for factor in cells.factors), *others]
    return {columns_of(TermSpec(tuple(variables))): variables}


def parents_of(groups: Sequence[Cells]) -> list[Codes]:
    """For each depth, the parent of each of its nodes."""
    parents: list[Codes] = [np.zeros(len(groups[0]), dtype=np.intp)]
    for upper, lower in pairwise(groups):
        shared = [[own.variable for own in lower.factors].index(factor.variable) for factor in upper.factors]
        nodes, wanted = (pd.MultiIndex.from_arrays(list(own.T)) for own in (upper.levels, lower.levels[:, shared]))
        parents.append(nodes.get_indexer(wanted))
    return parents


@dataclass(frozen=True)
class Hierarchy(Credible):
    #: From the top down.
    groups: tuple[Cells, ...]
    tiers: tuple[Tier, ...]
    #: The collective mean, and its squared error.
    mean: float
    mean_error: float
    support: Support

    @property
    def collective(self) -> float:
        return self.mean

    def _estimates(self, table: Table) -> tuple[Array, Array]:
        """A new level inherits its parent's estimate, and its error plus the variance between levels."""
        estimate, error = np.full(len(table), float(self.mean)), np.full(len(table), self.mean_error)
        for cells, tier in zip(self.groups, self.tiers, strict=True):
            codes = cells.codes(table, True)
            estimate = np.where(codes < 0, estimate, tier.estimate[codes])
            error = np.where(codes < 0, error + tier.variance, tier.error[codes])
        return estimate, error

    def draw(self, generator: np.random.Generator) -> Self:
        """From the top down: a level shares its parent's error to the extent that it leans on the parent."""
        error, tiers = generator.normal(0, self.mean_error**0.5, 1), []
        mean, is_ratio = self.mean + float(error[0]), self.prior_link is not None and not self.prior_link.has_units
        for parents, tier in zip(parents_of(self.groups), self.tiers, strict=True):
            error = (1 - tier.z) * error[parents] + generator.normal(0, np.sqrt((1 - tier.z) * tier.variance))
            estimate = tier.estimate + error
            if self.support is not Support.REAL:
                highest = np.inf if is_ratio else self.support.highest_rate * (1 - 1e-9)
                estimate = np.clip(estimate, 1e-6 * tier.estimate, highest)
            tiers.append(replace(tier, estimate=estimate, error=0 * tier.error))
        return replace(self, tiers=tuple(tiers), mean=mean, mean_error=0.0)

    def variables(self) -> dict[Columns, list[Variable]]:
        return {key: own for cells in self.groups for key, own in _table_of(cells).items()}

    def _tier(self, key: Columns, rows: Table) -> tuple[Tier, Codes]:
        depth = next(i for i, cells in enumerate(self.groups) if key in _table_of(cells))
        return self.tiers[depth], self.groups[depth].codes(rows, True)

    def effect(self, key: Columns, rows: Table, link: Link) -> Effect:
        tier, codes = self._tier(key, rows)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = link.predictor(tier.estimate) - link.predictor(tier.complement)
        return Effect(np.append(values, 0)[codes], np.append(tier.z, 0)[codes])

    def effect_variance(self, key: Columns, rows: Table, base: int | None, link: Link) -> Array:
        tier, codes = self._tier(key, rows)
        return floats(np.append((1 - tier.z) * tier.variance / link.slope(tier.estimate) ** 2, np.nan)[codes])


@dataclass(frozen=True)
class Lines(Credible):
    """A line in (x - centre) / scale for each group. The last line and error are the collective's, for new groups."""

    groups: Cells
    slope: str
    centre: float
    scale: float
    coefficients: Array
    errors: Array
    #: The credibility of each group's own average.
    z: Array

    @property
    def collective(self) -> float:
        return float(self.coefficients[-1, 0])

    def _estimates(self, table: Table) -> tuple[Array, Array]:
        x = (read_complete(table, self.slope, 0.0) - self.centre) / self.scale
        return self.at(self.groups.codes(table, True), np.column_stack([np.ones(len(x)), x]))

    def at(self, groups: Codes, rows: Array) -> tuple[Array, Array]:
        """The estimate and its mean squared error, at rows of (1, x)."""
        estimate = np.einsum("ij,ij->i", rows, self.coefficients[groups])
        return estimate, np.einsum("ij,ijk,ik->i", rows, self.errors[groups], rows)

    def draw(self, generator: np.random.Generator) -> Self:
        values, vectors = np.linalg.eigh(self.errors)
        noise = np.einsum("gjk,gk->gj", vectors, np.sqrt(values.clip(0)) * generator.normal(size=values.shape))
        return replace(self, coefficients=self.coefficients + noise, errors=0 * self.errors)

    def variables(self) -> dict[Columns, list[Variable]]:
        return _table_of(self.groups, Variable(self.slope))

    def effect(self, key: Columns, rows: Table, link: Link) -> Effect:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = link.predictor(self._estimates(rows)[0]) - self.constant(link)
        return Effect(values, np.append(self.z, 0)[self.groups.codes(rows, True)])

    def effect_variance(self, key: Columns, rows: Table, base: int | None, link: Link) -> Array:
        return np.full(len(rows), np.nan)
