"""Everything that is said about one book under one tariff, each figure worked out once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ogive.arrays import Array, dot, floats
from ogive.data.rows import read_amount
from ogive.data.sampling import sample_rows
from ogive.data.table import Dataset, Table
from ogive.distributions import Distribution
from ogive.pricing.dislocation import dislocation
from ogive.pricing.policies import Term
from ogive.pricing.rating.tables import RatingTables
from ogive.pricing.tariff import Loading, Tariff, segment_table
from ogive.sources import concatenated


@dataclass(frozen=True)
class Terms:
    deductible: Term = None
    limit: Term = None
    loading: Loading = field(default_factory=Loading)
    parameter_risk: bool = False
    random_state: int | None = 0


@dataclass(frozen=True)
class Review:
    tariff: Tariff
    table: Dataset
    terms: Terms
    #: Columns of segments, and of current prices.
    by: str | None = None
    incumbent: str | None = None

    @property
    def _cover(self) -> tuple[Dataset, Term, Term]:
        return self.table, self.terms.deductible, self.terms.limit

    @cached_property
    def law(self) -> Distribution:
        return self.tariff.portfolio(
            *self._cover, parameter_risk=self.terms.parameter_risk, random_state=self.terms.random_state
        )

    @cached_property
    def _tail_means(self) -> Array:
        return self.tariff.tail_means(*self._cover, self.terms.loading.level)

    def pricer(self) -> Callable[[Table], Any]:
        """The prices of any run of the table's rows."""
        means = pd.Series(self._tail_means, self.table.in_memory().index) if self.terms.loading.capital else None
        return partial(_prices, self.tariff, self.terms, means)

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """The book's expected claims, and each policy's pure and loaded premium."""
        columns, pricer = ["expected_claims", "pure_premium", "premium"], self.pricer()
        joined = concatenated(self.table.batches().map(lambda part: pricer(part)[columns].to_numpy()))
        return joined[:, 0].sum(), joined[:, 1:]

    @cached_property
    def totals(self) -> dict[str, float]:
        level, (claims, premiums) = self.terms.loading.level, self._sums
        return {
            "policies": len(premiums),
            "expected_claims": float(claims),
            "pure_premium": float(premiums[:, 0].sum()),
            "premium": float(premiums[:, 1].sum()),
            "std": float(self.law.std()[0]),
            "level": level,
            "var": float(self.law.ppf(level)[0]),
            "tvar": float(self.law.tvar(level)[0]),
            "chance_of_loss": float(self.law.sf(premiums[:, 1].sum())[0]),
            "tail_share": self._tail_share(),
        }

    def _tail_share(self) -> float:
        """The premium-weighted average of `Tariff.tail_share`, on a sample of the rows."""
        table, *terms = self.tariff.with_terms(*self._cover)
        some = sample_rows(table, 20_000, 0)
        premium = self.tariff.predict(some, *terms)
        return dot(premium, self.tariff.tail_share(some, None, *terms)) / (float(premium.sum()) or 1.0)

    def headlines(self) -> dict[str, str]:
        totals, level = self.totals, f"{100 * self.terms.loading.level:g}%"
        names = {
            "Pure premium": "pure_premium",
            "Premium with loadings": "premium",
            "Standard deviation of the total": "std",
            f"VaR at {level}": "var",
            f"TVaR at {level}": "tvar",
        }
        return {
            "Policies": f"{totals['policies']:,}",
            "Expected number of claims": f"{totals['expected_claims']:,.1f}",
            **{name: f"{totals[key]:,.{0 if totals['pure_premium'] >= 1e4 else 2}f}" for name, key in names.items()},
            "Chance that claims pass the premium": f"{totals['chance_of_loss']:.1%}",
            "Share of the price above 99% claim quantiles": f"{totals['tail_share']:.1%}",
        }

    @cached_property
    def segments(self) -> pd.DataFrame | None:
        return None if self.by is None else segment_table(self.table, self.by, self._sums[1][:, 0], self._tail_means)

    @cached_property
    def dislocation(self) -> pd.DataFrame | None:
        if (name := self.incumbent) is None:
            return None
        return dislocation(
            self._sums[1][:, 1], concatenated(self.table.batches().map(lambda part: read_amount(part, name)))
        )

    @property
    def is_additive(self) -> bool:
        return all(fitted.tabular_layers() is not None for fitted in self.tariff.fits())

    @cached_property
    def rating(self) -> RatingTables:
        return self.tariff.rating_tables(self.table, approximate=True)


def _prices(tariff: Tariff, terms: Terms, tail_means: "pd.Series[float] | None", part: Table) -> pd.DataFrame:
    means = tail_means if tail_means is None or len(tail_means) == len(part) else tail_means[part.index]
    return tariff.prices_given(
        part, terms.deductible, terms.limit, terms.loading, None if means is None else floats(means)
    )
