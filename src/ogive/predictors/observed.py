"""From data with a response to checked rows, for fitting and for scoring alike."""

from typing import Any

import numpy as np

from ogive.arrays import constant
from ogive.data.book import Book
from ogive.data.frames import with_vector
from ogive.data.rows import Roles, Rows, read_rows
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.families import Family

#: The column in which a `sample_weight` is put.
REPEATS = "(sample_weight)"


def observed(data: Dataset, roles: Roles, y: Any, sample_weight: Any, indexed: bool) -> Book:
    """`indexed` says that the data have an index, which a separate vector must share."""
    if y is not None:
        data = with_vector(data, roles.response, y, "y", indexed)
    if isinstance(sample_weight, int | float):
        data = data.computing(REPEATS, lambda part: constant(len(part), sample_weight))
    elif sample_weight is not None:
        data = with_vector(data, REPEATS, sample_weight, "sample_weight", indexed)
    repeats = None if sample_weight is None else REPEATS
    return Book(data, data.batches().map(lambda part: read_rows(part, roles, repeats)).keep())


def informative(book: Book, roles: Roles, family: Family) -> Book:
    """The rows that have exposure and weight, once the family has checked them."""

    def checked(table: Table, rows: Rows) -> int:
        family.check(table, roles, rows)
        if roles.exposure is not None:
            family.check_exposure(table, roles.exposure, rows.exposure)
        return int(np.count_nonzero(rows.informative))

    if not (count := book.total(checked)) and len(book.data):
        raise DataError("Every row has zero exposure or zero weight.")
    return book if count == len(book.data) else book.informative()
