"""Two models as one price."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import reduce
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, sum_by
from ogive.data.levels import label
from ogive.data.table import Dataset, Table
from ogive.distributions import Distribution
from ogive.distributions.base import Seed
from ogive.errors import DataError, require_whole
from ogive.models import Model
from ogive.predictors import Fitted
from ogive.pricing import parameter_risk as risk
from ogive.pricing.policies import Policies, Term, read_term
from ogive.pricing.portfolio.allocation import Allocator
from ogive.pricing.portfolio.book import Book
from ogive.pricing.portfolio.lattice import scaled_at_random, total_law
from ogive.pricing.portfolio.simulation import simulate_totals
from ogive.pricing.rating.building import combined_tables
from ogive.pricing.rating.tables import RatingTables
from ogive.seeds import generator_of
from ogive.sources import concatenated
from ogive.threads import ranges, threaded

_RUN = 100_000


@dataclass(frozen=True)
class Loading:
    """What is added to a pure premium.

    Parameters
    ----------
    expected : float
        A share of the pure premium.
    std : float
        A multiple of the policy's standard deviation.
    capital : float
        The cost of the policy's capital: its part of the book's TVaR at `level`, less its pure premium.

    Examples
    --------
    >>> Loading(expected=0.1, capital=0.06).level
    0.995
    """

    expected: float = 0.0
    std: float = 0.0
    capital: float = 0.0
    level: float = 0.995

    def __post_init__(self) -> None:
        if not all(0 <= value < np.inf for value in astuple(self)):
            raise ValueError(f"Loadings are zero or more, not as in {self}.")
        _require_level(self.level)


class Tariff:
    """A model of the number of claims, and an independent one of the size of each.

    In every method, a claim of X pays min(max(X - deductible, 0), limit). Each of the two is a number, the name of a
    column, or a value for each row.

    Examples
    --------
    >>> import ogive as og
    >>> policies, claims = og.datasets.simulate_motor(5000), og.datasets.simulate_claims(2000)
    >>> frequency = og.GLM("claims ~ s(age)", family="poisson", exposure="exposure").fit(policies)
    >>> tariff = Tariff(frequency, og.GLM("amount ~ power", family="gamma").fit(claims))
    >>> book = tariff.portfolio(policies, deductible=500)
    >>> round(float(book.mean()[0] / tariff.predict(policies, deductible=500).sum()), 5)
    1.0
    """

    def __init__(self, frequency: Model, severity: Model) -> None:
        if not isinstance(frequency, Model) or not isinstance(severity, Model):
            raise TypeError("A Tariff takes two ogive models: one of claim counts, then one of claim sizes.")
        self.frequency, self.severity = frequency, severity
        if frequency.__sklearn_is_fitted__() and severity.__sklearn_is_fitted__():
            self.fits()

    def __repr__(self) -> str:
        return f"Tariff({self.frequency!r}, {self.severity!r})"

    def fit(self, policies: Any, claims: Any) -> Self:
        """Fit copies of the models: the frequency to `policies`, and the severity to `claims`."""
        fitted = Tariff(clone(self.frequency).fit(policies), clone(self.severity).fit(claims))
        self.frequency, self.severity = fitted.frequency, fitted.severity
        return self

    def predict(self, data: Any, deductible: Term = None, limit: Term = None) -> Array:
        """Each policy's pure premium: its expected payments over its exposure."""
        return self._joined(lambda policies, _: policies.spread(policies.premium), data, deductible, limit)

    def price(
        self, data: Any, deductible: Term = None, limit: Term = None, loading: Loading | None = None
    ) -> pd.DataFrame:
        """Each policy's expected claims, pure premium, variance, chance of a payment, and loaded premium."""
        loading, cover = Loading() if loading is None else loading, self.with_terms(data, deductible, limit)
        return self.prices_given(*cover, loading, self.tail_means(*cover, loading.level) if loading.capital else None)

    def tail_share(self, data: Any, above: Term = None, deductible: Term = None, limit: Term = None) -> Array:
        """The share of each pure premium that pays for the part of claims above an amount.

        By default that amount is the 99% quantile of the policy's own claim size.
        """

        def share(policies: Policies, table: Table) -> Array:
            edge = (
                policies.sizes.ppf(0.99) if above is None else read_term(table, "above", above, 0.0)[policies.exposed]
            )
            start = np.maximum(edge, policies.deductible)
            tail = policies.sizes.layer(start, np.maximum(policies.deductible + policies.limit - start, 0))
            return policies.spread(tail / np.maximum(policies.payment, 1e-300))

        if np.ndim(above):
            raise TypeError("above is a number, or the name of a column.")
        return self._joined(share, data, deductible, limit)

    def portfolio(
        self,
        data: Any,
        deductible: Term = None,
        limit: Term = None,
        *,
        parameter_risk: bool = False,
        random_state: int | None = 0,
    ) -> Distribution:
        """The law of the book's total payments. Its `ppf`, `tvar` and `layer` give VaR, TVaR and stop-loss premiums.

        With `parameter_risk`, the total is also scaled by an uncertain factor. Its variance is that of the book's
        expected total over draws of the models' parameters, each draw shared by all the policies.
        """
        law = total_law(self._book(data, deductible, limit))
        return self._with_parameter_risk(law, data, deductible, limit, random_state) if parameter_risk else law

    def simulate(
        self,
        data: Any,
        years: int = 10_000,
        deductible: Term = None,
        limit: Term = None,
        *,
        parameter_risk: bool = False,
        random_state: Seed = 0,
    ) -> Array:
        """The book's total payments in each of `years` independent years, simulated claim by claim."""
        require_whole(years=years)
        generator, pairs = generator_of(random_state), iter([self.fits()])
        runs = ranges(0, years, -(-years // risk.DRAWS) if parameter_risk else years)
        if parameter_risk:
            risk.require_known_error(*self.fits())
            pairs = risk.drawn_pairs(*self.fits(), len(runs), int(generator.integers(2**31)))
        totals, table = np.zeros(years), self._table(data).in_memory()
        for run, pair in zip(runs, pairs, strict=True):
            totals[run] = simulate_totals(Policies.of(*pair, table, deductible, limit), run.stop - run.start, generator)
        return generator.permutation(totals)

    def allocate(
        self, data: Any, by: str, level: float = 0.995, deductible: Term = None, limit: Term = None
    ) -> pd.DataFrame:
        """The book's TVaR by segment: what each level of `by` pays, on average, in the years beyond the VaR."""
        _require_level(level)
        table, *terms = self.with_terms(data, deductible, limit)
        table.require_column(by)
        return segment_table(table, by, self.predict(table, *terms), self.tail_means(table, terms[0], terms[1], level))

    def rating_tables(
        self, data: Any = None, *, values: Mapping[str, Sequence[float]] | None = None, approximate: bool = False
    ) -> RatingTables:
        """The base pure premium and its relativities. The arguments are those of `og.rating_tables`."""
        return combined_tables(
            dict(zip(("frequency", "severity"), self.fits(), strict=True)), data, values, approximate
        )

    def fits(self) -> tuple[Fitted, Fitted]:
        """The frequency's and the severity's."""
        frequency, severity = self.frequency.fitted_, self.severity.fitted_
        if not frequency.family.support.is_count:
            raise ValueError(f"A Tariff's first model is of claim counts, but its family is {frequency.family.name}.")
        return frequency, severity

    def _table(self, data: Any) -> Dataset:
        return self.fits()[0].read(data)

    def with_terms(self, data: Any, deductible: Term, limit: Term) -> tuple[Dataset, Term, Term]:
        """With any term that has a value for each row made a column."""
        table, terms = self._table(data), []
        for what, term, default in (("deductible", deductible, 0.0), ("limit", limit, np.inf)):
            if np.ndim(term):
                column = pd.Series(read_term(whole := table.in_memory(), what, term, default))
                table, term = whole.with_column(f"({what})", column), f"({what})"
            terms.append(term)
        return table, terms[0], terms[1]

    def _each[T](self, work: Callable[[Policies, Table], T], data: Any, deductible: Term, limit: Term) -> Iterator[T]:
        """`work(policies, table)` on each run of rows."""
        (table, deductible, limit), fits = self.with_terms(data, deductible, limit), self.fits()

        def runs(chunk: Table) -> list[T]:
            def run(rows: slice) -> T:
                part = chunk if len(chunk) <= _RUN else chunk.take(rows)
                return work(Policies.of(*fits, part, deductible, limit), part)

            return threaded(run, ranges(0, len(chunk), _RUN))

        return chain.from_iterable(table.batches().stream(runs))

    def _joined(self, work: Callable[[Policies, Table], Array], data: Any, deductible: Term, limit: Term) -> Array:
        return np.concatenate(list(self._each(work, data, deductible, limit)))

    def prices_given(
        self, data: Any, deductible: Term, limit: Term, loading: Loading, tail_means: Array | None
    ) -> pd.DataFrame:
        """What `price` gives, for rows that may be only part of the book that the `tail_means` come from."""

        def figures(policies: Policies, table: Table) -> pd.DataFrame:
            columns = {
                "expected_claims": policies.count,
                "mean_payment": policies.payment,
                "pure_premium": policies.premium,
                "variance": policies.variance,
                "claim_chance": -np.expm1(policies.log_no_payment),
            }
            return pd.DataFrame({name: policies.spread(values) for name, values in columns.items()}, table.index)

        table = pd.concat(list(self._each(figures, data, deductible, limit)))
        premium = (1 + loading.expected) * table["pure_premium"] + loading.std * np.sqrt(table["variance"])
        if tail_means is not None:
            table["capital"] = tail_means - table["pure_premium"]
            premium += loading.capital * table["capital"]
        return table.assign(premium=premium)

    def _book(self, data: Any, deductible: Term, limit: Term) -> Book:
        return reduce(operator.add, self._each(lambda policies, _: Book.of(policies), data, deductible, limit))

    def _with_parameter_risk(
        self, law: Distribution, data: Any, deductible: Term, limit: Term, seed: int | None
    ) -> Distribution:
        risk.require_known_error(*(fits := self.fits()))
        shared, rows = int(generator_of(seed).integers(2**31)), len(self._table(data))

        def drawn(policies: Policies, table: Table) -> Array:
            return risk.drawn_totals(*fits, table, policies, shared, len(table) / max(rows, 1))

        totals = reduce(operator.add, self._each(drawn, data, deductible, limit))
        return scaled_at_random(law, float(totals.var() / max(totals.mean(), 1e-150) ** 2))

    def tail_means(self, data: Any, deductible: Term, limit: Term, level: float) -> Array:
        """What each policy pays, on average, in the years beyond the book's VaR."""
        book = self._book(data, deductible, limit)
        if not book.sizes:
            return np.zeros(len(self._table(data)))
        allocator = Allocator(book, law := total_law(book), level)
        means = self._joined(lambda policies, _: allocator(policies), data, deductible, limit)
        # What an atom at the value at risk leaves over is shared out in proportion.
        return means * float(law.tvar(level)[0] / means.sum())


def _require_level(level: float) -> None:
    if not 0 < level <= 0.999999:
        raise DataError(f"The level is above 0 and at most 0.999999, such as 0.995; not {level!r}.")


def segment_table(table: Dataset, by: str, premium: Array, tail_means: Array) -> pd.DataFrame:
    codes = concatenated(table.batches(factors=[by]).map(lambda part: part.factor(by).codes))
    columns = {
        "policies": np.bincount(codes),
        "pure_premium": sum_by(codes, premium),
        "tvar": sum_by(codes, tail_means),
    }
    segments = pd.DataFrame(columns, pd.Index([label(level) for level in table.levels(by)], name=by))
    capital = segments["tvar"] - segments["pure_premium"]
    return segments.assign(capital=capital, capital_share=capital / capital.sum())
