"""What a predictor is, and the simplest ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ogive.arrays import Array, Mask
from ogive.data.table import Table
from ogive.families import Link
from ogive.terms.arithmetic import expression
from ogive.terms.spec import Variable
from ogive.terms.volumes import Columns, Volumes


class Predictor(ABC):
    """A fitted function of the covariates, for one parameter of a likelihood."""

    @abstractmethod
    def predict(self, table: Table, start: Array) -> Array:
        """The parameter on its link's scale. `start` is the offset plus any base, or 0 for all but the mean."""

    @property
    def columns(self) -> list[str]:
        """Those that it reads, if the model's formula may not list them."""
        return []

    @property
    def knows_its_error(self) -> bool:
        return False

    def draw(self, generator: np.random.Generator) -> Self:
        """As it might have come out from other data."""
        return self


@dataclass(frozen=True)
class Constant(Predictor):
    value: float

    def predict(self, table: Table, start: Array) -> Array:
        return start + self.value


@dataclass(frozen=True)
class Sum(Predictor):
    parts: tuple[Predictor, ...]

    def predict(self, table: Table, start: Array) -> Array:
        for part in self.parts:
            start = part.predict(table, start)
        return start


@dataclass(frozen=True)
class Tempered(Predictor):
    temperature: float
    intercept: float

    def predict(self, table: Table, start: Array) -> Array:
        return start / self.temperature + self.intercept


class Effect(NamedTuple):
    """What a predictor adds in the rows of one rating table, and the credibility of each."""

    values: Array
    z: Array | None = None


class Tabular(Predictor):
    """A constant plus one effect for each rating table. A table is known by its columns, its `key`."""

    volumes: Volumes

    @abstractmethod
    def variables(self) -> dict[Columns, list[Variable]]:
        """Each table's variables."""

    @abstractmethod
    def constant(self, link: Link) -> float: ...

    @abstractmethod
    def effect(self, key: Columns, rows: Table, link: Link) -> Effect: ...

    @abstractmethod
    def effect_variance(self, key: Columns, rows: Table, base: int | None, link: Link) -> Array:
        """Of each row's effect, less that of the row `base` if there is one. NaN where it is not known."""

    @abstractmethod
    def takes_new_levels(self, key: Columns) -> bool:
        """Whether a level that the table does not list has a rate."""

    @property
    def has_any_link(self) -> bool:
        """Whether it estimates rates as they are, so that its effects can be written on any scale."""
        return False

    def base_levels(self) -> dict[str, str]:
        return {}

    def can_rate(self, key: Columns, rows: Table) -> Mask:
        """The rows that are missing only where training's were, and whose arithmetic has an answer."""
        good = np.ones(len(rows), dtype=bool)
        for name in key:
            if None not in self.volumes.axes[name].values:
                good &= rows.column(name).notna().to_numpy()
        for variable in self.variables()[key]:
            if variable.is_computed:
                good &= ~np.isinf(expression(variable.column).values(rows))
        return good
