"""From a command's arguments to a table and its columns' roles."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from ogive.data.cells import Spelling
from ogive.data.rows import Roles
from ogive.data.table import Dataset
from ogive.files.reading import find_column, read_file

#: A command's arguments, under the names that `app` gives them.
Arguments = SimpleNamespace


def read(given: Arguments, wanted: Iterable[str | None], amounts: Iterable[str | None] = ()) -> Dataset:
    """The file, whose header is known by the `wanted` columns. `amounts` must not take in a row of totals."""
    spelling = Spelling(given.encoding, given.decimal, given.dates, given.sheet, not given.no_totals)
    return read_file(given.file, spelling, list(filter(None, wanted)), list(filter(None, amounts)))


def read_with_roles(given: Arguments) -> tuple[Dataset, Roles]:
    roles = given.target, given.exposure, given.weights
    table = read(given, roles, roles)
    response, exposure, weights = (find_column(table, name) for name in roles)
    return table, Roles(str(response), exposure, weights)


def how_it_ran(given: Arguments) -> dict[str, str]:
    return {"Command": shlex.join(["ogive", *sys.argv[1:]])} | (
        {"Seed": str(given.seed)} if hasattr(given, "seed") else {}
    )


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask. Install it with: pip install "dask[dataframe,distributed]"') from None
    import joblib

    with Client(address, timeout=10), joblib.parallel_config("dask"):  # type: ignore[no-untyped-call]
        yield
