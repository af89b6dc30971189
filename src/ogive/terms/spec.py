"""A formula as plain data, before it meets any rows."""

from dataclasses import dataclass, field
from typing import Any, Literal


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


@dataclass(frozen=True)
class Variable:
    """One column and the function applied to it, such as `poly(age, 2)`. A bare column's function is ""."""

    function: str
    column: str
    options: tuple[tuple[str, Any], ...] = ()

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
        return list(dict.fromkeys(variable.column for term in self.terms for variable in term.variables))
