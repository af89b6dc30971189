"""The small parts of a formula's text: names, brackets, and the options of its functions."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from ogive.errors import FormulaError
from ogive.terms.arithmetic import NAME

MOST_DEPTH = 20

QUOTED = r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_BRACKETS = re.compile(rf"{QUOTED}|[][(),~|+-]")


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _rising(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and all(map(_number, value)) and list(value) == sorted(set(value))


#: An option that is not listed is a number.
_OPTIONS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "base": ("a level", lambda v: isinstance(v, str | int | float)),
    "degree": ("a whole number from 1 to 20", lambda v: type(v) is int and 1 <= v <= 20),
    "edges": ("a list of increasing numbers", _rising),
    "exact": ("True or False", lambda v: isinstance(v, bool)),
    "k": ("a whole number from 4 to 200", lambda v: type(v) is int and 4 <= v <= 200),
    "l1_ratio": ("a number from 0 to 1", lambda v: _number(v) and 0 <= v <= 1),
    "lam": ("a number, zero or more", lambda v: _number(v) and v >= 0),
    "monotone": ("'increasing' or 'decreasing'", lambda v: v in ("increasing", "decreasing")),
    "order": ("a list of distinct levels", lambda v: isinstance(v, tuple) and len(set(map(str, v))) == len(v)),
    "slope": ("a column", lambda v: True),
    "tau": ("a number, zero or more", lambda v: _number(v) and v >= 0),
}


def read_options(function: str, names: Sequence[str], required: int, arguments: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for position, argument in enumerate(arguments):
        keyword = re.match(r"\s*(\w+)\s*=", argument)
        name = keyword[1] if keyword else names[position] if position < len(names) else argument.strip()
        if name not in names or name in options:
            raise FormulaError(
                f"{function}() cannot take '{name}' here. Its options are: {', '.join(names) or 'none'}."
            )
        source = argument[keyword.end() if keyword else 0 :].strip()
        rule, valid = _OPTIONS.get(name, ("a number", _number))
        try:
            value = column_name(source.strip("'\"")) if name == "slope" else ast.literal_eval(source)
            options[name] = tuple(value) if isinstance(value, list) else value
            good = valid(options[name]) and hash(options[name]) is not None
        except ValueError, SyntaxError, TypeError, OverflowError:
            good = False
        if not good:
            raise FormulaError(f"In {function}(), {name} must be {rule}, not {source}.")
    for name in names[:required]:
        if name not in options:
            raise FormulaError(f"{function}() needs its {name}: {_OPTIONS.get(name, ('a number',))[0]}.")
    return options


def column_name(text: str, remedy: str = "") -> str:
    if not re.fullmatch(NAME, text.strip()):
        raise FormulaError(f"{text.strip()!r} is not a column name. Put odd names in `backticks`. {remedy}".strip())
    return text.strip().strip("`")


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at separators that are outside brackets and quotes."""
    cuts, depth = [-1], 0
    for match in _BRACKETS.finditer(text):
        depth += (match[0] in ("(", "[")) - (match[0] in (")", "]"))
        if depth > MOST_DEPTH:
            raise FormulaError(f"The formula nests brackets more than {MOST_DEPTH} deep.")
        if match[0] == separator and depth == 0:
            cuts.append(match.start())
    return [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def closing_bracket(text: str, start: int) -> int:
    depth = 1
    for match in _BRACKETS.finditer(text, start):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    raise FormulaError(f"A bracket is not closed in {text.strip()!r}.")
