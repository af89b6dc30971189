"""Arithmetic on columns, as in `I(x^2)` and `log(x + 1)`. Its operations come from a closed table."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ogive.arrays import Array, floats
from ogive.data.table import Table
from ogive.errors import DataError, FormulaError

NAME = r"`[^`]+`|[^\W\d][\w.]*"
MOST_CHARACTERS = 500
_TOKEN = re.compile(
    rf"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>{NAME})(?P<call>\s*\()?|\*\*|[<>=!]=|[-+*/^(),<>]|\s+"
)
#: Each function, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "I": (np.positive, 1),
    "abs": (np.abs, 1),
    "exp": (np.exp, 1),
    "floor": (np.floor, 1),
    "log": (np.log, 1),
    "log10": (np.log10, 1),
    "log1p": (np.log1p, 1),
    "log2": (np.log2, 1),
    "pmax": (np.maximum, 2),
    "pmin": (np.minimum, 2),
    "sqrt": (np.sqrt, 1),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}

#: A constant, the name of a column, or an operation followed by its operands.
Node = float | str | tuple[Any, ...]


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


@dataclass(frozen=True)
class Expression:
    #: In one spacing, however it was typed.
    text: str
    columns: tuple[str, ...]
    tree: Node

    def values(self, table: Table) -> Array:
        """NaN where a column is missing, and infinite wherever the arithmetic has no answer."""
        with np.errstate(all="ignore"):
            result = _evaluate(self.tree, table)
        missing = np.logical_or.reduce([np.isnan(table.numbers(name)) for name in self.columns])
        return np.where(missing, np.nan, np.where(np.isnan(result), np.inf, result))

    def checked(self, table: Table) -> Array:
        if any(map(table.is_date, self.columns)) and any(map(table.is_duration, self.columns)):
            raise DataError(f"{self.text} mixes a date, which is in years, with a duration in days. Make it a column.")
        values = self.values(table)
        if np.isinf(values).any():
            table.refuse(self.columns, np.isinf(values), f"gives {self.text} no value", "Correct or remove those rows.")
        return values


def _evaluate(node: Node, table: Table) -> Array:
    if isinstance(node, tuple):
        operands = [_evaluate(operand, table) for operand in node[1:]]
        # A comparison would otherwise turn an impossible value into a plain no.
        return np.where(np.isnan(sum(operands)), np.nan, node[0](*operands))
    return table.numbers(node) if isinstance(node, str) else floats(node)


@lru_cache(maxsize=1024)
def expression(text: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"Arithmetic of {len(text):,} characters is past the limit of {MOST_CHARACTERS}.")
    # Python's grammar gives the operators R's precedence, once each column stands in as c0, c1, ...
    columns: list[str] = []
    source, position = "", 0
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            raise FormulaError(
                f"Cannot read the arithmetic at {text[position:][:30]!r}. It takes numbers, columns, + - * / ^ and "
                "comparisons; for 'and', multiply two of those. Put odd names in `backticks`."
            )
        position = token.end()
        if token["call"] and token["name"] not in FUNCTIONS:
            raise FormulaError(f"Unknown function '{token['name']}'. Arithmetic knows {', '.join(FUNCTIONS)}.")
        if token["name"] and not token["call"]:
            columns.append(token["name"].strip("`"))
            source += f" c{len(columns) - 1} "
        else:
            source += " " if token[0].isspace() else token[0].replace("^", "**")
    try:
        parsed = ast.parse(source.strip(), mode="eval").body
        tree = _node(parsed, columns)
    except SyntaxError, KeyError, RecursionError, MemoryError, OverflowError:
        raise FormulaError(f"Cannot read {text.strip()!r} as arithmetic on columns.") from None
    if not columns:
        raise FormulaError(f"{text.strip()!r} names no column.")
    shown = re.sub(r"\bc(\d+)\b", lambda own: quoted(columns[int(own[1])]), ast.unparse(parsed).replace(" ** ", "^"))
    return Expression(shown, tuple(dict.fromkeys(columns)), tree)


def _node(parsed: ast.expr, columns: list[str]) -> Node:
    match parsed:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.Name(id=name):
            return columns[int(name[1:])]
        case ast.UnaryOp(op=operator, operand=operand):
            return _OPERATORS[type(operator)], _node(operand, columns)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return _OPERATORS[type(operator)], _node(left, columns), _node(right, columns)
        case ast.Call(ast.Name(id=name), operands) if len(operands) == FUNCTIONS[name][1]:
            return FUNCTIONS[name][0], *(_node(operand, columns) for operand in operands)
    raise SyntaxError
