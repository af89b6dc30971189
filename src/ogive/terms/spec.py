"""A formula as plain data, before it meets any rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from ogive.chunked import each
from ogive.data.table import Table
from ogive.terms.arithmetic import expression, quoted

_COMPUTED = ("computed", True)


@dataclass(frozen=True)
class Variable:
    """One column and the function applied to it, such as `poly(age, 2)`. A bare column's function is "".

    If it `is_computed`, its column is not in the data but is the text of some arithmetic, such as `log(x + 1)`.
    """

    function: str
    column: str
    options: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def computed(cls, arithmetic: str) -> "Variable":
        return cls("", expression(arithmetic).text, (_COMPUTED,))

    @property
    def is_computed(self) -> bool:
        return _COMPUTED in self.options

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns of the data that it reads."""
        return expression(self.column).columns if self.is_computed else (self.column,)

    @property
    def text(self) -> str:
        """Its column, as a formula spells it."""
        return self.column if self.is_computed else quoted(self.column)

    def under(self, function: str, **options: Any) -> "Variable":
        """The same column under another function."""
        return Variable(function, self.column, tuple(sorted([*options.items(), *[_COMPUTED] * self.is_computed])))

    def within(self, table: Table) -> Table:
        """A table that has its column."""
        if not self.is_computed:
            return table
        return table.with_column(self.column, each(pd.Series, each(expression(self.column).checked, table)))

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)

    @property
    def label(self) -> str:
        if self.function in ("", "C"):
            return self.column
        return f"{self.function}({self.column})"


@dataclass(frozen=True)
class Shrinkage:
    """A penalty. Terms that hold equal ones share it.

    `cred` and `smooth` have their strength estimated as a variance; `tuned` has it chosen by cross-validation.
    """

    name: str
    kind: Literal["cred", "smooth", "tuned"]
    lam: float | None = None
    tau: float | None = None
    #: The lasso's share of the penalty.
    l1_ratio: float = 0.0


@dataclass(frozen=True)
class TermSpec:
    """A product of variables."""

    variables: tuple[Variable, ...]
    shrinkage: Shrinkage | None = None

    @property
    def columns(self) -> list[str]:
        return [name for variable in self.variables for name in variable.inputs]

    @property
    def label(self) -> str:
        if self.shrinkage is not None and self.shrinkage.kind == "cred":
            return self.shrinkage.name
        return ":".join(variable.label for variable in self.variables)


@dataclass(frozen=True)
class Formula:
    response: str | None
    terms: tuple[TermSpec, ...]
    intercept: bool = True
    #: The formula with any dot written out.
    text: str = field(default="", compare=False)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.columns))
