"""Reads a formula. formulaic does the algebra of +, -, :, * and /; nothing is ever evaluated."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ogive.errors import FormulaError
from ogive.terms.spec import Formula, Shrinkage, TermSpec, Variable, quoted

MOST_CHARACTERS = 100_000
MOST_TERMS = 10_000
MOST_DEPTH = 20

_QUOTED = r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_BRACKETS = re.compile(rf"{_QUOTED}|[][(),~]")
_ATOM = re.compile(rf"(?P<name>{_NAME})(?P<call>\s*\()?|(?P<dot>\.)|\d+|[-+:*/^()\s]")


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _rising(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and all(map(_number, value)) and list(value) == sorted(set(value))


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
#: Each function's arguments after the first.
_FUNCTIONS = {
    "C": ("base",),
    "log": (),
    "poly": ("degree",),
    "band": ("edges",),
    "s": ("k", "monotone", "lam", "exact"),
    "fused": ("lam", "order"),
    "cred": ("tau", "slope"),
    "ridge": ("lam",),
    "lasso": ("lam", "l1_ratio"),
}
_WRAPPERS = ("cred", "ridge", "lasso")

#: What the dot stands for, by column: the text of the column's automatic term.
Automatic = Callable[[], Mapping[str, str]]


def split_formula(text: str) -> tuple[str | None, str]:
    """The response's name, if there is one, and the right-hand side."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text, such as 'claims ~ age + region', not {type(text).__name__}.")
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.")
    *left, right = _split(text, "~")
    if len(left) > 1:
        raise FormulaError("A formula has one '~'.")
    if not left or not left[0].strip():
        return None, right
    remedy = "The response is a column: use the lognormal family for log(y), and exposure= for y / exposure."
    return _column(left[0], remedy), right


def parse(text: str, automatic: Automatic = dict) -> Formula:
    response, right = split_formula(text)
    reader = _Reader(automatic)
    terms, intercept = reader.terms(right, top=True)
    slopes = [TermSpec((v,)) for term in terms for v in term.variables if _is_slope(term, v)]
    fixed = {v.column for term in terms for v in term.variables if not _is_slope(term, v)}
    # A level's slope is shrunk to the collective's, which must then be in the model.
    terms += [term for term in dict.fromkeys(slopes) if term.variables[0].column not in fixed]
    if any(variable.column == response for term in terms for variable in term.variables):
        raise FormulaError(f"The response '{response}' is also on the right-hand side.")
    shown = f"{quoted(response) if response else ''} ~ {reader.shown}".strip()
    return Formula(response, tuple(dict.fromkeys(terms)), intercept, shown)


def _is_slope(term: TermSpec, variable: Variable) -> bool:
    return term.shrinkage is not None and term.shrinkage.kind == "cred" and variable.function == ""


class _Reader:
    def __init__(self, automatic: Automatic) -> None:
        self.automatic = automatic
        self.shown = ""

    def terms(self, text: str, top: bool = False) -> tuple[list[TermSpec], bool]:
        pieces = self._pieces(text, top)
        atoms = list(dict.fromkeys(piece for piece, is_atom in pieces if is_atom))
        calls = [self._call(atom) for atom in atoms]
        skeleton = " ".join(f"v{calls.index(calls[atoms.index(p)])}" if is_atom else p for p, is_atom in pieces)
        products, intercept = _expand(skeleton, text)
        terms: list[TermSpec] = []
        for product in products:
            parts = [calls[i] for i in product]
            if len(parts) == 1:
                terms += parts[0]
                continue
            if any(len(part) > 1 or (part[0].shrinkage and not _is_plain_smooth(part[0])) for part in parts):
                names = ":".join(atoms[i] for i in product)
                raise FormulaError(f"Cannot form {names}. Put the product inside the penalty, as in cred(a:b).")
            term = TermSpec(tuple(part[0].variables[0] for part in parts))
            smooth = any(part[0].shrinkage for part in parts)
            terms.append(replace(term, shrinkage=Shrinkage(term.label, "smooth")) if smooth else term)
        if top:
            self.shown = _tidy(pieces)
        return terms, intercept

    def _pieces(self, text: str, top: bool) -> list[tuple[str, bool]]:
        """Operators and atoms, with each dot written out."""
        pieces: list[tuple[str, bool]] = []
        position = 0
        while position < len(text):
            match = _ATOM.match(text, position)
            if match is None:
                raise FormulaError(
                    f"Cannot read the formula at {text[position:][:30]!r}. Put odd names in `backticks`."
                )
            end = _closing(text, match.end()) if match["call"] else match.end()
            if not match[0].isspace():
                pieces.append((text[position:end], bool(match["name"])))
            position = end
        if (".", False) not in pieces:
            return pieces
        # A column that has a term of its own, or is subtracted, gets no automatic one.
        named = [term.variables for piece, is_atom in pieces if is_atom for term in self._call(piece)]
        taken = {variables[0].column for variables in named if len(variables) == 1} - _only_in_products(pieces)
        chosen = [term if top else quoted(name) for name, term in self.automatic().items() if name not in taken]
        dot = [piece for term in chosen for piece in (("+", False), (term, True))][1:] or [("1", False)]
        dot = dot if len(pieces) == 1 else [("(", False), *dot, (")", False)]
        return [new for piece in pieces for new in (dot if piece == (".", False) else [piece])]

    def _call(self, text: str) -> list[TermSpec]:
        match = _ATOM.match(text)
        assert match is not None
        if not match["call"]:
            return [TermSpec((Variable("", _column(text)),))]
        function = match["name"]
        if function not in _FUNCTIONS:
            known = ", ".join(_FUNCTIONS)
            raise FormulaError(f"Unknown function '{function}'. A formula knows {known}; make anything else a column.")
        first, *rest = _split(text[match.end() : -1], ",")
        options = _options(function, rest)
        if function in _WRAPPERS:
            return self._wrapped(function, first.strip(), options)
        column = _column(first, f"The first argument of {function}() is a column.")
        lam, exact = options.pop("lam", None), options.pop("exact", False)
        variable = Variable(function, column, tuple(sorted(options.items())))
        if function == "fused":
            return [TermSpec((variable,), Shrinkage(variable.label, "tuned", lam, l1_ratio=1.0))]
        if function == "s":
            values = TermSpec((Variable("exact", column),), Shrinkage(f"exact({column})", "cred"))
            return [TermSpec((variable,), Shrinkage(variable.label, "smooth", lam)), *[values] * exact]
        return [TermSpec((variable,))]

    def _wrapped(self, function: str, inside: str, options: dict[str, Any]) -> list[TermSpec]:
        terms, _ = self.terms(inside)
        if not terms or any(term.shrinkage for term in terms):
            raise FormulaError(f"{function}({inside}) must hold one or more terms with no penalty of their own.")
        if function != "cred":
            ratio = options.get("l1_ratio", float(function == "lasso"))
            shrinkage = Shrinkage(f"{function}({' '.join(inside.split())})", "tuned", options.get("lam"), None, ratio)
            return [replace(term, shrinkage=shrinkage) for term in terms]
        out = []
        for term in terms:
            if any(variable.function not in ("", "C", "band") for variable in term.variables):
                raise FormulaError(f"cred({inside}) takes factors. For a number, write cred(g, slope=x).")
            factors = tuple(v if v.function else Variable("C", v.column) for v in term.variables)
            name = ("/" if "/" in re.sub(_QUOTED, "", inside) else ":").join(v.label for v in factors)
            out.append(TermSpec(factors, Shrinkage(name, "cred", tau=options.get("tau"))))
            if slope := options.get("slope"):
                out.append(TermSpec((*factors, Variable("", slope)), Shrinkage(f"{name}:{slope}", "cred")))
        return out


def _is_plain_smooth(term: TermSpec) -> bool:
    variable = term.variables[0]
    return term.shrinkage == Shrinkage(variable.label, "smooth") and not variable.option("monotone")


def _only_in_products(pieces: list[tuple[str, bool]]) -> set[str]:
    """Bare columns that stand only next to a colon, so that `. + a:b` keeps the main effects."""
    texts = ["", *(piece for piece, _ in pieces), ""]
    bare = [
        (piece, ":" in (texts[i], texts[i + 2])) for i, (piece, _) in enumerate(pieces) if re.fullmatch(_NAME, piece)
    ]
    return {_column(piece) for piece, joined in bare if joined} - {
        _column(piece) for piece, joined in bare if not joined
    }


def _tidy(pieces: list[tuple[str, bool]]) -> str:
    return "".join(f" {piece} " if piece in "+-" else piece for piece, _ in pieces).strip()


def _expand(skeleton: str, text: str) -> tuple[list[list[int]], bool]:
    """The products of atoms in a formula over v0, v1, ..., lowest order first, and whether it has an intercept."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if (count := _most_terms(iter(re.findall(r"\*\s?\*|\w+|\S", skeleton)))) > MOST_TERMS:
        raise FormulaError(f"The formula expands to as many as {count:,.0f} terms; the limit is {MOST_TERMS:,}.")
    try:
        parsed: Any = DefaultFormulaParser().get_terms(skeleton.replace("* *", "**"))
        products = [[str(factor.expr) for factor in term.factors] for term in parsed]
        named = [[int(name[1:]) for name in product] for product in products if product != ["1"]]
    except (FormulaicError, ValueError, TypeError, RecursionError):
        named = None
    if named is None or not skeleton or any(name[0] != "v" for p in products if p != ["1"] for name in p):
        raise FormulaError(f"Cannot read {text.strip()!r} as terms joined by +, -, :, * and /.")
    return sorted(named, key=len), ["1"] in products


def _most_terms(tokens: Iterator[str]) -> float:
    """A bound on the number of terms up to the closing bracket, found without listing them."""
    done, product, operator = 0.0, 0.0, "+"
    for token in tokens:
        if token == ")":
            break
        if not (token == "(" or token[0].isalnum()):
            operator = token.replace(" ", "")
        elif operator in ("**", "^"):
            # The parser lists every ordered choice before it drops the repeats.
            product = min(max(product, 2) ** min(int(token) if token.isdecimal() else 1, 20), 1e15)
        else:
            size = _most_terms(tokens) if token == "(" else 1
            done += product * (operator in "+-")
            product = min(
                {":": product * size, "*": (product + 1) * (size + 1) - 1, "/": product + size}.get(operator, size),
                1e15,
            )
    return done + product


def _options(function: str, arguments: list[str]) -> dict[str, Any]:
    names, options = _FUNCTIONS[function], {}
    for position, argument in enumerate(arguments):
        keyword = re.match(r"\s*(\w+)\s*=", argument)
        name = keyword[1] if keyword else names[position] if position < len(names) else argument.strip()
        if name not in names or name in options:
            raise FormulaError(
                f"{function}() cannot take '{name}' here. Its options are: {', '.join(names) or 'none'}."
            )
        source = argument[keyword.end() if keyword else 0 :].strip()
        rule, valid = _OPTIONS[name]
        try:
            value = _column(source.strip("'\"")) if name == "slope" else ast.literal_eval(source)
            options[name] = tuple(value) if isinstance(value, list) else value
            good = valid(options[name]) and hash(options[name]) is not None
        except (ValueError, SyntaxError, TypeError, OverflowError):
            good = False
        if not good:
            raise FormulaError(f"In {function}(), {name} must be {rule}, not {source}.")
    if function in ("poly", "band") and not options:
        raise FormulaError(f"{function}() needs its {names[0]}: {_OPTIONS[names[0]][0]}.")
    return options


def _column(text: str, remedy: str = "") -> str:
    if not re.fullmatch(_NAME, text.strip()):
        raise FormulaError(f"{text.strip()!r} is not a column name. Put odd names in `backticks`. {remedy}".strip())
    return text.strip().strip("`")


def _split(text: str, separator: str) -> list[str]:
    """Split at separators that are outside brackets and quotes."""
    cuts, depth = [-1], 0
    for match in _BRACKETS.finditer(text):
        depth += (match[0] in ("(", "[")) - (match[0] in (")", "]"))
        if depth > MOST_DEPTH:
            raise FormulaError(f"The formula nests brackets more than {MOST_DEPTH} deep.")
        if match[0] == separator and depth == 0:
            cuts.append(match.start())
    return [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _closing(text: str, start: int) -> int:
    depth = 1
    for match in _BRACKETS.finditer(text, start):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    raise FormulaError(f"A bracket is not closed in {text.strip()!r}.")
