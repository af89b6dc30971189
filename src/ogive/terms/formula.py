"""Reads a formula. formulaic does the algebra of +, -, :, * and /; nothing is ever evaluated."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ogive.errors import FormulaError
from ogive.terms import arithmetic
from ogive.terms.arithmetic import NAME, quoted
from ogive.terms.catalogue import CODINGS, PENALTIES
from ogive.terms.factors import Bands, Categories, ExactValues
from ogive.terms.numbers import is_linear
from ogive.terms.shrinkage import Credible, Smoothness, is_credible
from ogive.terms.spec import Formula, Shrinkage, TermSpec, Variable
from ogive.terms.syntax import closing_bracket, column_name, read_options, split_outside_brackets

MOST_CHARACTERS = 100_000
MOST_TERMS = 10_000
_ATOM = re.compile(rf"(?P<name>{NAME})(?P<call>\s*\()?|(?P<dot>\.)|\d+|[-+:*/^()\s]")


#: R's names for the same functions.
_SYNONYMS = {"factor": "C", "as.factor": "C"}

#: What the dot stands for: the text of the automatic term of each column but those that it is given.
Dot = Callable[[Collection[str]], Mapping[str, str]]


def split_formula(text: str) -> tuple[str | None, str]:
    """The response's name, if there is one, and the right-hand side."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text, such as 'claims ~ age + region', not {type(text).__name__}.")
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.")
    *left, right = split_outside_brackets(text, "~")
    if len(left) > 1:
        raise FormulaError("A formula has one '~'.")
    if not left or not left[0].strip():
        return None, right
    remedy = "The response is a column: use the lognormal family for log(y), and exposure= for y / exposure."
    return column_name(left[0], remedy), right


def split_offset(right: str) -> tuple[str, str | None]:
    """The right-hand side without its offsets, and the arithmetic of their sum."""
    if "offset" not in right:
        return right, None
    terms, offsets = list[str](), list[str]()
    for piece in split_outside_brackets(right, "+"):
        first, *removed = split_outside_brackets(piece, "-")
        call = re.match(r"\s*offset\s*\(", first)
        if call and closing_bracket(first, call.end()) == len(first.rstrip()):
            offsets.append(arithmetic.expression(first.rstrip()[call.end() : -1]).text)
            if removed:
                terms.append("-".join([terms.pop() if terms else "1", *removed]))
        else:
            terms.append(piece)
    return "+".join(terms) or "1", " + ".join(f"({own})" if len(offsets) > 1 else own for own in offsets) or None


def offset_in(text: str | None) -> str | None:
    return None if text is None else split_offset(split_formula(text)[1])[1]


def parse(text: str, dot: Dot = lambda _: {}) -> Formula:
    """Any offset is left to `offset_in`. It stays in the formula's text."""
    response, right = split_formula(text)
    right, offset = split_offset(right)
    in_offset = () if offset is None else arithmetic.expression(offset).columns
    reader = _Reader(lambda taken: dot({*taken, *in_offset}))
    terms, intercept = reader.terms(right, top=True)
    slopes = [TermSpec((v,)) for term in terms for v in term.variables if _is_slope(term, v)]
    fixed = {v.column for term in terms for v in term.variables if not _is_slope(term, v)}
    # A level's slope is shrunk to the collective's, which must then be in the model.
    terms += [term for term in dict.fromkeys(slopes) if term.variables[0].column not in fixed]
    if response in in_offset or any(response in term.columns for term in terms):
        raise FormulaError(f"The response '{response}' is also on the right-hand side.")
    shown = f"{quoted(response) if response else ''} ~ {reader.shown}".strip()
    return Formula(response, tuple(dict.fromkeys(terms)), intercept, shown + (f" + offset({offset})" if offset else ""))


def _is_slope(term: TermSpec, variable: Variable) -> bool:
    return is_credible(term) and is_linear(variable)


class _Reader:
    def __init__(self, dot: Dot) -> None:
        self.dot = dot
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
            if sloped := _slopes_by_level(parts):
                terms += sloped
                continue
            if any(len(part) > 1 or (part[0].shrinkage and not _is_plain_smooth(part[0])) for part in parts):
                names = ":".join(atoms[i] for i in product)
                raise FormulaError(f"Cannot form {names}. Put the product inside the penalty, as in cred(a:b).")
            term = TermSpec(tuple(part[0].variables[0] for part in parts))
            smooth = any(part[0].shrinkage for part in parts)
            terms.append(replace(term, shrinkage=Smoothness(term.label)) if smooth else term)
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
            end = closing_bracket(text, match.end()) if match["call"] else match.end()
            is_bar = (
                match[0] == "("
                and "|" in text
                and len(split_outside_brackets(text[match.end() : closing_bracket(text, end) - 1], "|")) > 1
            )
            end = closing_bracket(text, end) if is_bar else end
            if not match[0].isspace():
                pieces.append((text[position:end], bool(match["name"]) or is_bar))
            position = end
        if (".", False) not in pieces:
            return pieces
        # A column that has a term of its own, or is subtracted, gets no automatic one.
        # As in R, I(x^2) comes on top of x.
        atoms = (piece for piece, is_atom in pieces if is_atom and not re.match(r"I\s*\(", piece))
        named = [term.columns for atom in atoms for term in self._call(atom)]
        taken = {columns[0] for columns in named if len(columns) == 1} - _only_in_products(pieces)
        chosen = [term if top else _bare(name, term) for name, term in self.dot(taken).items()]
        dot = [piece for term in chosen for piece in (("+", False), (term, True))][1:] or [("1", False)]
        dot = dot if len(pieces) == 1 else [("(", False), *dot, (")", False)]
        return [new for piece in pieces for new in (dot if piece == (".", False) else [piece])]

    def _call(self, text: str) -> list[TermSpec]:
        match = _ATOM.match(text)
        assert match is not None
        if match[0] == "(":
            return self._barred(text)
        if not match["call"]:
            return [TermSpec((Variable(column_name(text)),))]
        function, inside = _SYNONYMS.get(match["name"], match["name"]), text[match.end() : -1]
        if function in arithmetic.FUNCTIONS and not (function == "log" and re.fullmatch(NAME, inside.strip())):
            return [TermSpec((Variable.computed(text),))]
        if function == "offset":
            raise FormulaError("An offset is added on its own, as in y ~ x + offset(log(e)).")
        coding, penalty = CODINGS.get(function), PENALTIES.get(function)
        first, *rest = split_outside_brackets(inside, ",")
        if penalty is not None and penalty.options is not None:
            return self._wrapped(penalty, first.strip(), read_options(function, penalty.options, 0, rest))
        if coding is None or coding is ExactValues:
            names = [*CODINGS, *(name for name in PENALTIES if PENALTIES[name].options is not None), "factor", "offset"]
            known = ", ".join(
                name for name in dict.fromkeys([*names, *arithmetic.FUNCTIONS]) if name != ExactValues.name
            )
            raise FormulaError(f"Unknown function '{function}'. A formula knows {known}; make anything else a column.")
        options = read_options(function, coding.options, coding.required, rest)
        is_name = re.fullmatch(NAME, first.strip())
        return coding.terms(Variable(column_name(first)) if is_name else Variable.computed(first), options)

    def _barred(self, text: str) -> list[TermSpec]:
        """lme4's (1 | g), (0 + x | g) and (x || g)."""
        left, *bars, groups = split_outside_brackets(text[1:-1], "|")
        effects, intercept = self.terms(left)
        if len(effects) + intercept > 1 and not bars:
            raise FormulaError(
                f"In {text} the effects would be correlated, which cred() does not fit. For independent ones, "
                f"write ({left.strip()} || {groups.strip()})."
            )
        levels = self._wrapped(Credible, groups.strip(), {})
        slopes = [_slopes_by_level([levels, [effect]]) for effect in effects]
        if not all(slopes) or bars not in ([], [""]) or not (intercept or slopes):
            raise FormulaError(f"Cannot read {text}. Left of the bar stand 1, or numbers.")
        return (levels if intercept else []) + [term for own in slopes for term in own]

    def _wrapped(self, penalty: type[Shrinkage], inside: str, options: dict[str, Any]) -> list[TermSpec]:
        terms, _ = self.terms(inside)
        if not terms or any(term.shrinkage for term in terms):
            raise FormulaError(f"{penalty.name}({inside}) must hold one or more terms with no penalty of their own.")
        return penalty.terms(terms, inside, options)


def _slopes_by_level(parts: list[list[TermSpec]]) -> list[TermSpec]:
    """The terms of cred(g):x, or none if the parts are not of that form."""
    for levels, number in (parts, parts[::-1]) if len(parts) == 2 else ():
        are_levels = all(
            term.shrinkage == Credible(term.label) and all(v.function in (Categories, Bands) for v in term.variables)
            for term in levels
        )
        (x, *more), is_plain = number[0].variables, len(number) == 1 and number[0].shrinkage is None
        if are_levels and is_plain and not more and is_linear(x):
            return [Credible.with_slope(term, x) for term in levels]
    return []


def _bare(name: str, term: str) -> str:
    """Inside a penalty, an automatic term is the column itself, as a factor if it was taken for one."""
    return f"C({quoted(name)})" if term.startswith(f"cred({quoted(name)}") else quoted(name)


def _is_plain_smooth(term: TermSpec) -> bool:
    variable = term.variables[0]
    return term.shrinkage == Smoothness(variable.label) and not variable.option("monotone")


def _only_in_products(pieces: list[tuple[str, bool]]) -> set[str]:
    """Bare columns that stand only next to a colon, so that `. + a:b` keeps the main effects."""
    texts = ["", *(piece for piece, _ in pieces), ""]
    bare = [
        (piece, ":" in (texts[i], texts[i + 2])) for i, (piece, _) in enumerate(pieces) if re.fullmatch(NAME, piece)
    ]
    return {column_name(piece) for piece, joined in bare if joined} - {
        column_name(piece) for piece, joined in bare if not joined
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
    except FormulaicError, ValueError, TypeError, RecursionError:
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
