"""Ways to split rows for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, Mask
from ogive.data.book import Book
from ogive.data.rows import Rows, read_complete
from ogive.data.sampling import scattered
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.seeds import generator_of
from ogive.sources import InMemory, Source

Split = tuple[Source[Codes], Source[Codes]]
#: Beyond this many rows, each draws its own fold, which needs no list of them all.
_SHUFFLED = 1_000_000


@dataclass(frozen=True)
class Folds:
    """`k` folds, drawn at random unless a column is named.

    With `groups`, rows that share a value stay in one fold. With `time`, the periods are cut into k + 1 runs, and
    each run after the first is predicted from all the runs before it.

    Examples
    --------
    >>> Folds(5, groups="policy")
    Folds(k=5, groups='policy', time=None)
    """

    k: int = 5
    groups: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or self.k < 2:
            raise ValueError(f"The number of folds must be a whole number, 2 or more, not {self.k!r}.")
        if self.groups is not None and self.time is not None:
            raise ValueError("Folds take groups or time, not both.")

    @property
    def columns(self) -> set[str]:
        return {name for name in (self.groups, self.time) if name is not None}

    def split(self, book: Book, random_state: int | None) -> list[Split]:
        """The training and the held-out rows of each fold. Only a scikit-learn splitter looks at the response."""
        if self.time is not None:
            run, count = _runs_in_time(book.data, self.time, self.k + 1)
            splits = [(_where(run, np.less, j), _where(run, np.equal, j)) for j in range(1, count)]
        else:
            fold, count = _random_folds(book.data, self.groups, self.k, random_state)
            splits = [(_where(fold, np.not_equal, j), _where(fold, np.equal, j)) for j in range(count)]
        if len(splits) < 2:
            raise DataError(f"Too few values of {self.groups or self.time or 'the rows'!r} to make two folds.")
        return splits


def _where(fold: Source[Codes], test: np.ufunc, j: int) -> Source[Codes]:
    return fold.map(lambda own: np.flatnonzero(test(own, j)))


def _runs_in_time(data: Dataset, name: str, most: int) -> tuple[Source[Codes], int]:
    times = data.batches([name]).map(lambda table: read_complete(table, name, 0.0))
    periods = times.reduce(np.unique, np.union1d)
    count = min(most, len(periods))
    return times.map(lambda own: np.searchsorted(periods, own) * count // len(periods)), count


def _random_folds(data: Dataset, groups: str | None, k: int, seed: int | None) -> tuple[Source[Codes], int]:
    units, count = data.positions(), len(data)
    if groups is not None:
        units = data.batches(factors=[groups]).map(lambda table: table.factor(groups).codes)
        count = len(data.levels(groups))
    if count > _SHUFFLED:
        return units.map(lambda own: (scattered(own, seed) * k).astype(np.int64)).keep(), k
    return units.map((generator_of(seed).permutation(count) % k).take), min(k, count)


def validation_mask(rows: Rows, share: float, random_state: int | None) -> Mask:
    """A random share of the rows, spread evenly over the sizes of the response so that it has its share of claims."""
    if not 0 < share < 1:
        raise ValueError(f"The share of rows for validation is between 0 and 1, not {share!r}.")
    generator = generator_of(random_state)
    shuffled = generator.permutation(len(rows))
    order = shuffled[np.argsort(rows.y[shuffled], kind="stable")]
    # One row from each run of 1 / share.
    count = min(max(round(share * len(rows)), 1), len(rows) - 1)
    edges = np.arange(count + 1) * len(rows) // max(count, 1)
    held = np.zeros(len(rows), dtype=bool)
    held[order[generator.integers(edges[:-1], edges[1:])]] = True
    return held


def training_cover(
    table: Table, usable: Mask, columns: Sequence[str], factors: Sequence[str], random_state: int | None
) -> Mask:
    """Rows that must train: one for each level of these factors, and one in which each of these columns is missing."""
    order = generator_of(random_state).permutation(np.flatnonzero(usable))
    needed = np.zeros(len(table), dtype=bool)
    for name in columns:
        keys = table.factor(name).codes if name in factors else table.column(name).isna().to_numpy()
        needed[order[np.unique(keys[order], return_index=True)[1]]] = True
    return needed


@dataclass(frozen=True)
class _Given(Folds):
    """A scikit-learn splitter, or a list of training and held-out positions."""

    splitter: Any = None

    def split(self, book: Book, random_state: int | None) -> list[Split]:
        if book.data.rows_in_memory is None:
            raise ValueError("With Parquet or Dask data, cv is a number or an og.Folds.")
        listed = not hasattr(self.splitter, "split")
        pairs = self.splitter if listed else self._drawn(book.in_memory()[1].y)
        splits = [(np.asarray(training), np.asarray(held_out)) for training, held_out in pairs]
        if len(splits) < 2 or (listed and max(part.max() for split in splits for part in split) != len(book.data) - 1):
            raise DataError("Give two or more folds, with positions among the rows that have exposure and weight.")
        return [(InMemory(training), InMemory(held_out)) for training, held_out in splits]

    def _drawn(self, y: Array) -> list[Any]:
        try:
            return list(self.splitter.split(np.empty((len(y), 1)), y))
        except ValueError as error:
            raise DataError(
                f"{type(self.splitter).__name__} cannot split these rows: {error} To keep groups together, name "
                "their column, as in cv=og.Folds(5, groups='policy')."
            ) from None


def as_folds(cv: Any) -> Folds:
    if isinstance(cv, list | tuple) or hasattr(cv, "get_n_splits"):
        return _Given(splitter=cv)
    return cv if isinstance(cv, Folds) else Folds(cv)
