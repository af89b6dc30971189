"""The table of levels that every credibility model gives."""

from collections.abc import Mapping

import pandas as pd

from ogive.arrays import Array
from ogive.data.levels import Level, label
from ogive.terms.term import Cells


def level_names(cells: Cells) -> list[Level]:
    """A factor's own levels, or paths such as "north/12" for several factors."""
    if len(cells.factors) == 1:
        return cells.factors[0].levels
    labels = [[label(level) for level in factor.levels] for factor in cells.factors]
    return ["/".join(map(list.__getitem__, labels, row, strict=True)) for row in cells.levels.tolist()]


def level_table(
    levels: list[Level], volume: Array, observed: Array, complement: Array, z: Array, estimate: Array, error: Array
) -> pd.DataFrame:
    names = ("level", "volume", "observed", "complement", "Z", "estimate", "standard_error")
    return pd.DataFrame(dict(zip(names, (levels, volume, observed, complement, z, estimate, error), strict=True)))


def find_named[T](options: Mapping[str, T], name: str | None, what: str) -> T:
    """The option with this name or last part of a name. With no name, the only option or the deepest of a hierarchy."""
    if name is not None and name in options:
        return options[name]
    deepest = max(options, key=len, default="")
    if name is None:
        matches = (
            [deepest] if options and all(f"{deepest}/".startswith(f"{key}/") for key in options) else list(options)
        )
    else:
        matches = [key for key in options if key.endswith((f"/{name}", f"({name})")) or name == f"cred({key})"]
    if len(matches) == 1:
        return options[matches[0]]
    if not options:
        raise ValueError(f"The model has no {what}.")
    raise ValueError(f"Name one {what} of: {', '.join(options)}.")
