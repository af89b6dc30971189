"""The terms that a dot stands for."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from ogive.data.book import Book, repeats
from ogive.data.cells import refuse_text_amounts
from ogive.data.levels import plain
from ogive.data.outcomes import by_volume
from ogive.errors import FormulaError
from ogive.terms.arithmetic import quoted
from ogive.terms.labels import Experience, Label
from ogive.terms.spec import Formula

#: A factor is plain only if it has at most this many levels, each with at least this many rows.
_PLAIN_LEVELS, _PLAIN_ROWS = 3, 100
#: A number is smooth only with this many distinct values, and this many rows.
_SMOOTH_VALUES, _SMOOTH_ROWS = 5, 50
#: A smooth number also gets an effect per value if it has at most this many, with this many rows each on average.
_EXACT_VALUES, _EXACT_ROWS = 256, 100
#: Identifiers and codes are told from about this many rows.
_SAMPLE = 1_000_000
#: With fewer claims than this for each term, and than this in all, the rows cannot estimate slopes and variances.
_CLAIMS_A_TERM, _CLAIMS = 10, 50
#: Each effect then gets this prior standard deviation, on the link scale, or less so that all together have 1.
_PRIOR = 0.5


class Fallback(IntEnum):
    """How much is shrunk. Where the rows admit no finite fit, the next is tried."""

    USUAL = 0
    SHRINK_PLAIN_TERMS = 1
    #: Every column is a factor with a given prior.
    FIXED_PRIORS = 2
    NO_TERMS = 3


@dataclass
class Automatic:
    """Chooses terms for the columns of a book that have no other role."""

    book: Book
    without: Collection[str]
    are_counts: bool
    #: The book's share of all the rows, if it is a sample.
    share: float = 1.0
    #: Whether effects are in the response's units, as under an identity link.
    has_units: bool = False
    fallback: Fallback = Fallback.USUAL
    #: The columns that vary but get no term, and why.
    left_out: dict[str, str] = field(default_factory=dict)
    #: How many terms the dot stood for.
    count: int = 0
    _labels: dict[str, Label | None] = field(default_factory=dict)

    def __call__(self, taken: Collection[str]) -> dict[str, str]:
        """A term for each column that is not `taken`, by column, in an order free of the columns' own."""
        terms = {}
        names = [name for name in sorted(self.book.data.names) if name not in self.without and name not in taken]
        self.left_out |= {name: "a column of lists" for name in names if self.book.data.holds_lists(name)}
        usual = usual_terms(self.book, [name for name in names if name not in self.left_out])
        for name, term in usual.items():
            if name not in self._labels:
                self._labels[name] = self._experience.label_of(name, rates_each_value=term.endswith("exact=True)"))
            if (label := self._labels[name]) is Label.IDENTIFIER:
                self.left_out[name] = label.value
            elif label is Label.CODE:
                terms[name] = f"cred({quoted(name)})"
            else:
                terms[name] = f"s({quoted(name)}, exact=True)" if label else term
        if self.fallback is Fallback.NO_TERMS:
            return {}
        self.count = len(terms)
        return {name: self._shrunk(name, term) for name, term in terms.items()}

    def fallbacks(self, usual: Formula, read: Callable[[], Formula]) -> Iterator[Formula]:
        """The formulas to try in turn, for a `usual` one that may have a dot. `read` parses it again."""
        if not self.count:
            yield usual
            return
        last = None
        for fallback in list(Fallback)[Fallback.FIXED_PRIORS if self._is_thin else 0 :]:
            self.fallback = fallback
            # A penalised term cannot stand in a product.
            with suppress(FormulaError):
                if (formula := read() if fallback else usual) != last:
                    yield (last := formula)
            if last is None:
                yield (last := usual)

    @property
    def _is_thin(self) -> bool:
        """Whether most rows have no claim, and the others are too few for so many terms."""
        claims = self.book.rows.reduce(lambda rows: float(rows.repeats[rows.y != 0].sum()))
        return claims < min(_CLAIMS_A_TERM * self.count, _CLAIMS, self.book.count / 2)

    @cached_property
    def _experience(self) -> Experience:
        table, rows = self.book.sample(_SAMPLE, 0).in_memory()
        return Experience(table, rows, self.share * len(table) / len(self.book.data), self.are_counts)

    def _shrunk(self, name: str, term: str) -> str:
        text, is_number = quoted(name), self.book.data.is_numeric(name) and not term.startswith("cred(")
        if self.fallback < Fallback.FIXED_PRIORS:
            is_shrunk = self.fallback is Fallback.SHRINK_PLAIN_TERMS and term == text
            return f"{'ridge' if is_number else 'cred'}({text})" if is_shrunk else term
        tau = min(_PRIOR, self.count**-0.5)
        if self.has_units:
            tau *= by_volume(self.book.rows, lambda rows: rows.rate).moments()[1]
        elif not self.are_counts:
            # A few amounts understate their own scatter, and so would earn too much credibility.
            tau /= 3
        if is_number:
            x = self._experience.table.numbers(name)
            quartiles = [float(f"{q:.9g}") for q in np.nanquantile(np.unique(x), [0.25, 0.5, 0.75])]
            text = f"band({text}, {[plain(edge) for edge in np.unique(quartiles)]})"
        return f"cred({text}, tau={tau:.2g})"


def usual_terms(book: Book, names: Iterable[str]) -> dict[str, str]:
    """For each of these columns that varies, the term that suits its type and its number of values."""
    terms = {name: _term(book, name) for name in names}
    return {name: term for name, term in terms.items() if term is not None}


def _term(book: Book, name: str) -> str | None:
    table, text, rows = book.data, quoted(name), book.count
    if table.is_numeric(name) or table.dtype(name).kind == "c":
        values = table.few_values(name, _EXACT_VALUES)
        if values is None:
            return f"s({text})" if rows >= _SMOOTH_ROWS else text
        if len(values) < 2:
            return None
        if np.count_nonzero(~np.isnan(values)) < _SMOOTH_VALUES or rows < _SMOOTH_ROWS:
            return text
        return f"s({text}, exact=True)" if rows >= _EXACT_ROWS * len(values) else f"s({text})"
    refuse_text_amounts(table, name)
    counts = book.level_totals(name, repeats)[1]
    if len(counts) < 2:
        return None
    return text if len(counts) <= _PLAIN_LEVELS and counts.min() >= _PLAIN_ROWS else f"cred({text})"
