"""The response and the columns that say what it means."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ogive.arrays import Array, Mask, constant, floats, is_constant
from ogive.data.table import Table


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not covariates."""

    response: str
    exposure: str | None = None
    weights: str | None = None
    offset: str | None = None
    #: The arithmetic in a formula's `offset()`, which is added to any offset column.
    offset_formula: str | None = None

    @property
    def names(self) -> set[str]:
        return {name for name in (self.response, self.exposure, self.weights, self.offset) if name is not None}


@dataclass(frozen=True)
class Rows:
    """Each y is the average of `weights` totals over `exposure`, and stands `repeats` times."""

    y: Array
    exposure: Array
    weights: Array
    repeats: Array
    #: What is added to the linear predictor: the offset column and the base model.
    offset: Array
    #: The row's dispersion over the family's.
    relative_dispersion: Array

    @classmethod
    def plain(cls, y: Array) -> Rows:
        """Single observations, each over one unit of exposure."""
        one = constant(len(y), 1.0)
        return cls(y, one, one, one, constant(len(y), 0.0), one)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A constant column is stored as one value."""
        columns = [getattr(self, field.name) for field in fields(self)]
        return _restored, (len(self), [float(own[0]) if is_constant(own) else own for own in columns])

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def rate(self) -> Array:
        return self.y / self.exposure

    @cached_property
    def volume(self) -> Array:
        """How much the row counts in an average of rates."""
        return self.exposure * self.weights * self.repeats

    @cached_property
    def observations(self) -> Array:
        return self.weights * self.repeats

    @property
    def informative(self) -> Mask:
        return self.volume > 0

    def take(self, rows: Any) -> Rows:
        part = Rows(*(_take(getattr(self, field.name), rows) for field in fields(self)))
        if isinstance(rows, slice):
            part.__dict__.update(
                {name: self.__dict__[name][rows] for name in ("rate", "volume") if name in self.__dict__}
            )
        return part

    def collapsed(self) -> Rows:
        """With each constant column as one value, so that a density's costly terms in it are worked out once."""
        names = [name for name in ("exposure", "weights", "relative_dispersion") if is_constant(getattr(self, name))]
        return self.but(**{name: getattr(self, name)[:1] for name in names})

    def but(self, **changes: Array) -> Rows:
        return replace(self, **changes)


def _restored(size: int, columns: list[Array | float]) -> Rows:
    return Rows(*(constant(size, own) if isinstance(own, float) else own for own in columns))


def _take(values: Array, rows: Any) -> Array:
    if is_constant(values) and not isinstance(rows, slice):
        return np.broadcast_to(values[0], int(rows.sum()) if rows.dtype == bool else len(rows))
    return floats(values[rows])


def read_complete(table: Table, name: str | None, default: float) -> Array:
    if name is None:
        return constant(len(table), default)
    values = table.numbers(name)
    table.require(name, ~np.isnan(values), "is missing")
    return values


def read_amount(table: Table, name: str | None) -> Array:
    """An exposure or a weight."""
    values = read_complete(table, name, 1.0)
    if name is not None:
        table.require(name, values >= 0, "is negative")
    return values


def read_rows(table: Table, roles: Roles, repeats: str | None = None) -> Rows:
    exposure, weights, times = (read_amount(table, name) for name in (roles.exposure, roles.weights, repeats))
    y = table.numbers(roles.response)
    missing = np.isnan(y)
    if missing.any():
        # An average of no observations is rightly blank.
        table.require(roles.response, ~missing | (weights == 0), "is missing")
        y = np.where(missing, 0.0, y)
    if roles.exposure is not None and exposure.min(initial=1) == 0:
        table.require(roles.exposure, (exposure > 0) | (y == 0), f"is 0 although '{roles.response}' is not,")
    return Rows(y, exposure, weights, times, constant(len(y), 0.0), constant(len(y), 1.0))
