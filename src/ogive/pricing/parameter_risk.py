"""The risk that the fitted models are wrong for every policy at once."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from ogive.arrays import Array, constant, dot, floats
from ogive.data.table import Table
from ogive.errors import warn
from ogive.predictors import Fitted
from ogive.pricing.policies import Policies, mean_payment
from ogive.seeds import generator_of

DRAWS = 600
#: Each draw prices about this many policies, chosen in proportion to their premiums.
_SAMPLE = 20_000


def require_known_error(frequency: Fitted, severity: Fitted) -> None:
    unknown = [name for name, model in (("frequency", frequency), ("severity", severity)) if not model.knows_its_error]
    if len(unknown) == 2:
        raise ValueError("Neither model knows its own error, so there is no parameter risk to add. Use an Ensemble.")
    if unknown:
        warn(f"Parameter risk leaves out the {unknown[0]} model, which does not know its own error. An Ensemble would.")


def drawn_pairs(frequency: Fitted, severity: Fitted, count: int, seed: int) -> Iterator[tuple[Fitted, Fitted]]:
    generator = generator_of(seed)
    for i, j in enumerate(generator.permutation(count)):
        yield frequency.draw(i, generator), severity.draw(int(j), generator)


def drawn_totals(
    frequency: Fitted, severity: Fitted, table: Table, policies: Policies, seed: int, share: float = 1.0
) -> Array:
    """The book's expected total under each draw. The same seed gives every chunk of a book the same draws."""
    premium = policies.premium
    if not premium.any():
        return np.zeros(DRAWS)
    chance = 1.0 * (premium > 0)
    if len(premium) > share * _SAMPLE:
        chance = np.minimum(premium * max(share * _SAMPLE, 200) / premium.sum(), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    table, exposure = frequency.exposed(table.take(np.flatnonzero(policies.exposed)[rows]))
    terms, one = (policies.deductible[rows], policies.limit[rows]), constant(len(rows), 1.0)
    # An ensemble's members, and a fit with no known error, come round again.
    counts = _remembering(frequency, lambda own: own.rate(table) * exposure / chance[rows])
    payments = _remembering(severity, lambda own: mean_payment(own.law(table, one), *terms))
    return floats([dot(counts(a), payments(b)) for a, b in drawn_pairs(frequency, severity, DRAWS, seed)])


def _remembering(fitted: Fitted, work: Callable[[Fitted], Array]) -> Callable[[Fitted], Array]:
    known = {id(own): cache(partial(work, own)) for own in (fitted, *fitted.parts)}
    return lambda drawn: known[id(drawn)]() if id(drawn) in known else work(drawn)
