"""No price of zero: a level with no claims has no finite estimate, so it is given half a claim."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import Codes, sum_by
from ogive.chunked import pick
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.errors import listing, warn
from ogive.families import Family
from ogive.terms.block import Block, first_codes
from ogive.terms.numbers import Linear, Steps
from ogive.terms.predictor import LinearPredictor


@dataclass(frozen=True)
class Grouping:
    """Groups of rows whose rates the model can move freely."""

    codes: Codes
    names: Callable[[], list[str]]

    def take(self, rows: Codes) -> "Grouping":
        return Grouping(self.codes[rows], self.names)


def free_groupings(family: Family, predictor: LinearPredictor, blocks: Sequence[Block], table: Table) -> list[Grouping]:
    """Unpenalised factors, numbers that take two values, and the rows in which a number is missing."""
    found: list[Grouping] = []
    if not family.has_zero:
        return found
    for term, block in zip(predictor.terms, blocks[predictor.intercept :], strict=True):
        shrinkage = term.spec.shrinkage
        if term.allows_unseen and shrinkage is not None and shrinkage.lam != 0:
            continue
        if term.cells is not None and not term.bases:
            found.append(Grouping(first_codes(block), term.cells.names))
        elif term.cells is None and len(term.bases) == 1 and not isinstance(basis := term.bases[0], Steps):
            name, own = basis.variable.column, basis.variable.within(table)
            x, values = own.numbers(name), own.few_values(name, 3) if isinstance(basis, Linear) else None
            if values is not None and len(values) == 2 + basis.has_missing:
                found.append(Grouping(own.distinct(name)[0], [f"{name} = {value:g}" for value in values].copy))
            elif basis.has_missing:
                found.append(Grouping(np.isnan(x).astype(np.int32), [f"{name} given", f"{name} missing"].copy))
    return found


def warn_of_half_claims(family: Family, levels: list[str]) -> None:
    if levels:
        fault = "no claims" if family.ceiling == np.inf else "no claims, or nothing else,"
        warn(f"These levels have {fault} and were each moved by half a claim: {listing(levels, 20)}.")


def with_half_claims(family: Family, rows: Rows, groupings: Sequence[Grouping]) -> tuple[Rows, list[str]]:
    """The rows with half a claim spread over each group that has none, and those groups' names.

    Where every trial is a success, half a success is taken away instead.
    """
    named: list[str] = []
    for grouping in groupings:
        for edge, sign in ((0.0, 1), (family.ceiling, -1))[: 1 + int(np.isfinite(family.ceiling))]:
            away = sum_by(grouping.codes, (rows.rate != edge).astype(float))
            if away.all():
                continue
            volumes = sum_by(grouping.codes, rows.volume)
            stuck = (away == 0) & (volumes > 0)
            nudge = np.minimum(family.half_claim(rows) / np.where(stuck, volumes, np.inf), family.ceiling / 2)
            rows = rows.but(y=rows.y + sign * pick(nudge, grouping.codes) * rows.exposure)
            names = grouping.names()
            named += [names[i] for i in np.flatnonzero(stuck)]
    return rows, named
