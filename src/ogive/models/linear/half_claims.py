"""No price of zero: a level with no claims has no finite estimate, so it is given half a claim."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import Array, Codes, dot, padded_sum, sum_by
from ogive.data.rows import Rows
from ogive.data.table import Dataset
from ogive.errors import listing, warn
from ogive.families import Family, Support
from ogive.sources import Source
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.numbers import Basis, Linear, Steps
from ogive.terms.term import Cells, columns_read


@dataclass(frozen=True)
class Grouping:
    """Groups of rows whose rates the model can move freely."""

    codes: Source[Codes]
    names: Callable[[], list[str]]

    def take(self, rows: Source[Codes]) -> Grouping:
        return Grouping((self.codes & rows).map(np.take), self.names)


def cell_codes(cells: Cells, data: Dataset) -> Source[Codes]:
    return data.batches(*columns_read(cells.factors)).map(lambda table: cells.codes(table, False)).keep()


def free_groupings(family: Family, matrix: ModelMatrix, data: Dataset) -> list[Grouping]:
    """Unpenalised factors, numbers that take two values, and the rows in which a number is missing."""
    found: list[Grouping] = []
    for term in matrix.terms if family.support.has_zero else ():
        shrinkage = term.spec.shrinkage
        if shrinkage is not None and shrinkage.shrinks_all and shrinkage.lam != 0:
            continue
        if term.cells is not None and not term.bases:
            found.append(Grouping(cell_codes(term.cells, data), term.cells.names))
        elif term.cells is None and len(term.bases) == 1 and not isinstance(term.bases[0], Steps):
            found += _groupings_of_a_number(term.bases[0], term.bases[0].variable.within(data))
    return found


def _groupings_of_a_number(basis: Basis, data: Dataset) -> list[Grouping]:
    name = basis.variable.column
    x, values = data.batches([name]).map(lambda table: table.numbers(name)), None
    if isinstance(basis, Linear):
        values = data.few_values(name, 3)
    if values is not None and len(values) == 2 + basis.has_missing:
        return [Grouping(x.map(values.searchsorted), [f"{name} = {value:g}" for value in values].copy)]
    if basis.has_missing:
        return [Grouping(x.map(lambda own: np.isnan(own).astype(np.int32)), [f"{name} given", f"{name} missing"].copy)]
    return []


def warn_of_half_claims(family: Family, levels: list[str]) -> None:
    if levels:
        fault = "no claims, or nothing else," if family.support is Support.SUCCESSES else "no claims"
        warn(f"These levels have {fault} and were each moved by half a claim: {listing(levels, 20)}.")


def with_half_claims(
    family: Family, rows: Source[Rows], groupings: Sequence[Grouping]
) -> tuple[Source[Rows], list[str]]:
    """The rows with half a claim spread over each group that has none, and those groups' names.

    Where every trial is a success, half a success is taken away instead.
    """
    named: list[str] = []
    for grouping in groupings:
        for edge in (0.0, 1.0) if family.support is Support.SUCCESSES else (0.0,):
            rows, stuck = _moved_off(edge, family.support, rows, grouping.codes)
            named += np.array(grouping.names(), dtype=object)[stuck].tolist() if len(stuck) else []
    return rows, named


def _moved_off(edge: float, support: Support, rows: Source[Rows], codes: Source[Codes]) -> tuple[Source[Rows], Codes]:
    away = (rows & codes).reduce(lambda own, groups: sum_by(groups, (own.rate != edge).astype(float)), padded_sum)
    if away.all():
        return rows, np.zeros(0, dtype=np.intp)
    volumes = (rows & codes).reduce(lambda own, groups: sum_by(groups, own.volume), padded_sum)
    stuck, half = (away == 0) & (volumes > 0), 0.5
    if support is Support.TOTALS:
        amount, claims = rows.reduce(lambda own: (dot(own.volume, own.rate), float(own.repeats[own.y > 0].sum())))
        half = 0.5 * amount / claims
    nudge: Array = np.minimum(half / np.where(stuck, volumes, np.inf), support.highest_rate / 2) * (-1 if edge else 1)
    return (rows & codes).map(lambda own, groups: own.but(y=own.y + nudge[groups] * own.exposure)), np.flatnonzero(
        stuck
    )
