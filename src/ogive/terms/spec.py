"""A formula as plain data, before it meets any rows."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

from ogive.arrays import Array
from ogive.data.book import Book
from ogive.data.table import Dataset
from ogive.terms.arithmetic import expression, quoted


@dataclass(frozen=True)
class Variable:
    """One column and the function applied to it, such as `poly(age, 2)`. A bare column has none."""

    column: str
    function: type[Coding] | None = None
    options: tuple[tuple[str, Any], ...] = ()
    #: Whether the column is not in the data, but is the text of some arithmetic, such as `log(x + 1)`.
    is_computed: bool = False

    @classmethod
    def computed(cls, arithmetic: str) -> Variable:
        return cls(expression(arithmetic).text, is_computed=True)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns of the data that it reads."""
        return expression(self.column).columns if self.is_computed else (self.column,)

    @property
    def text(self) -> str:
        """Its column, as a formula spells it."""
        return self.column if self.is_computed else quoted(self.column)

    @property
    def label(self) -> str:
        if self.function is None or not self.function.is_in_label:
            return self.column
        return f"{self.function.name}({self.column})"

    def is_a(self, function: type[Coding]) -> bool:
        return self.function is not None and issubclass(self.function, function)

    def under(self, function: type[Coding], **options: Any) -> Variable:
        """The same column under another function."""
        return replace(self, function=function, options=tuple(sorted(options.items())))

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)

    def within[D: Dataset](self, data: D) -> D:
        """Data that have its column."""
        return cast(D, data.computing(self.column, expression(self.column).checked)) if self.is_computed else data

    def on(self, book: Book) -> Book:
        return replace(book, data=self.within(book.data)) if self.is_computed else book


@dataclass(frozen=True)
class Coding:
    """A function of a formula. An instance is what the function learnt about one variable."""

    variable: Variable

    name: ClassVar[str]
    #: Its arguments after the first, of which so many must be given.
    options: ClassVar[tuple[str, ...]] = ()
    required: ClassVar[int] = 0
    is_in_label: ClassVar[bool] = True

    @classmethod
    def terms(cls, column: Variable, options: dict[str, Any]) -> list[TermSpec]:
        """What a call of the function stands for."""
        return [TermSpec((column.under(cls, **options),))]

    @property
    def reads_levels(self) -> bool:
        """Whether it takes its column as a factor, not as a number."""
        return False


@dataclass(frozen=True)
class Shrinkage:
    """A penalty on whole terms, of strength `lam`. Terms that hold equal ones share it."""

    label: str
    lam: float | None = None
    #: The standard deviation of a prior, in place of `lam`.
    tau: float | None = None
    #: The lasso's share of the penalty.
    l1_ratio: float = 0.0

    name: ClassVar[str]
    #: Its arguments after the first, where a formula can wrap terms in it.
    options: ClassVar[tuple[str, ...] | None] = ("lam",)
    #: Whether a missing strength is chosen by cross-validation, or else estimated as a variance.
    is_tuned: ClassVar[bool] = True
    #: Whether it shrinks every level and column, so that none is a base and a new level gets 0.
    shrinks_all: ClassVar[bool] = True

    @classmethod
    def terms(cls, inner: list[TermSpec], text: str, options: dict[str, Any]) -> list[TermSpec]:
        """What a call round the `inner` terms, written as `text`, stands for."""
        shrinkage = cls(f"{cls.name}({' '.join(text.split())})", **options)
        return [replace(term, shrinkage=shrinkage) for term in inner]

    def matrix(self, size: int) -> Array | None:
        """The matrix of its quadratic part, over so many coefficients. None is the identity."""
        return None

    def term_label(self, variables: tuple[Variable, ...]) -> str:
        return product_label(variables)

    @property
    def has_given_strength(self) -> bool:
        return self.lam is not None or self.tau is not None


def product_label(variables: tuple[Variable, ...]) -> str:
    return ":".join(variable.label for variable in variables)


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
        return product_label(self.variables) if self.shrinkage is None else self.shrinkage.term_label(self.variables)

    @property
    def is_wholly_shrunk(self) -> bool:
        return self.shrinkage is not None and self.shrinkage.shrinks_all

    @property
    def has_lasso(self) -> bool:
        return self.shrinkage is not None and self.shrinkage.l1_ratio > 0

    @property
    def is_monotone(self) -> bool:
        return any(variable.option("monotone") for variable in self.variables)


@dataclass(frozen=True)
class Formula:
    response: str | None
    terms: tuple[TermSpec, ...]
    intercept: bool = True
    #: The formula with any dot written out.
    text: str = field(default="", compare=False)

    @property
    def variables(self) -> list[Variable]:
        return [variable for term in self.terms for variable in term.variables]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.columns))
