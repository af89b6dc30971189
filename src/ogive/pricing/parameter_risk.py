"""The risk that the fitted models are wrong for every policy at once."""

from collections.abc import Iterator

import numpy as np

from ogive.arrays import Array, dot, floats
from ogive.chunked import filled
from ogive.data.table import Table
from ogive.errors import warn
from ogive.models import Model
from ogive.models.draws import draw, knows_its_error
from ogive.pricing.policies import Policies, mean_payment
from ogive.seeds import generator_of

DRAWS = 600
#: Each draw prices about this many policies, chosen in proportion to their premiums.
_SAMPLE = 20_000


def require_known_error(frequency: Model, severity: Model) -> None:
    unknown = [name for name, model in (("frequency", frequency), ("severity", severity)) if not knows_its_error(model)]
    if len(unknown) == 2:
        raise ValueError("Neither model knows its own error, so there is no parameter risk to add. Use an Ensemble.")
    if unknown:
        warn(f"Parameter risk leaves out the {unknown[0]} model, which does not know its own error. An Ensemble would.")


def drawn_pairs(frequency: Model, severity: Model, count: int, seed: int) -> Iterator[tuple[Model, Model]]:
    generator = generator_of(seed)
    for i, j in enumerate(generator.permutation(count)):
        yield draw(frequency, i, generator), draw(severity, int(j), generator)


def drawn_totals(
    frequency: Model, severity: Model, table: Table, policies: Policies, seed: int, share: float = 1.0
) -> Array:
    """The book's expected total under each draw. The same seed gives every chunk of a book the same draws."""
    premium = policies.premium
    if not premium.any():
        return np.zeros(DRAWS)
    chance = (
        np.minimum(premium * max(share * _SAMPLE, 200) / premium.sum(), 1)
        if len(premium) > share * _SAMPLE
        else 1.0 * (premium > 0)
    )
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    table, exposure = frequency._exposed(table.take(np.flatnonzero(policies.exposed)[rows]))
    terms, one = (policies.deductible[rows], policies.limit[rows]), filled(rows, 1.0)
    # An ensemble's members, and a model with no known error, come round again.
    counts: dict[int, Array] = {id(model): np.zeros(0) for model in [frequency, *getattr(frequency, "members_", [])]}
    payments: dict[int, Array] = {id(model): np.zeros(0) for model in [severity, *getattr(severity, "members_", [])]}
    totals = []
    for a, b in drawn_pairs(frequency, severity, DRAWS, seed):
        count, payment = counts.get(id(a), np.zeros(0)), payments.get(id(b), np.zeros(0))
        count = count if len(count) else a._rate(table) * exposure / chance[rows]
        payment = payment if len(payment) else mean_payment(b._law(table, one, 1.0), *terms)
        counts |= {id(a): count} if id(a) in counts else {}
        payments |= {id(b): payment} if id(b) in payments else {}
        totals.append(dot(count, payment))
    return floats(totals)
