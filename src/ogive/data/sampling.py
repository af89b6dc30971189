"""Random rows that are the same however the data are cut into chunks."""

import numpy as np

from ogive.arrays import Array, Codes, Mask
from ogive.data.table import Dataset, Table
from ogive.seeds import generator_of
from ogive.sources import Source


def scattered(rows: Codes, seed: int | None) -> Array:
    """A uniform number for each position, the same however the rows are cut into chunks."""
    # SplitMix64's mixing function.
    x = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + generator_of(seed).integers(2**63, dtype=np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return (x >> np.uint64(11)) / 2.0**53


def random_rows(data: Dataset, about: float, seed: int | None) -> Source[Mask]:
    """Marks about this many of the rows."""
    share = about / len(data)
    return data.positions().map(lambda rows: scattered(rows, seed) < share)


def sample_rows(data: Dataset, about: int, seed: int | None) -> Table:
    """About this many rows at random, or all if there are no more, in memory."""
    if len(data) > about:
        data = data.subset(random_rows(data, about, seed).map(np.flatnonzero))
    return data.in_memory()
