"""What a learner is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ogive.data.book import Book
from ogive.data.outcomes import by_volume
from ogive.data.rows import Roles
from ogive.errors import DataError, FitError
from ogive.families import Family, Likelihood, Support
from ogive.predictors import Fitted, Predictor, Regression
from ogive.predictors.fitted import Inputs, start_of
from ogive.terms.automatic import Automatic
from ogive.terms.offsets import offset_of
from ogive.terms.spec import Formula
from ogive.terms.volumes import Volumes


@dataclass(frozen=True)
class Sample:
    """The rows that carry information, checked and ready to learn from."""

    learner: str
    book: Book
    roles: Roles
    formula: Formula
    family: Family
    inputs: Inputs
    base: Fitted | None
    #: What a dot stands for.
    automatic: Automatic
    #: For a bootstrap refit, the penalties' strengths or the variances that were found on the rows as they are. They
    #: are kept, since the noise of resampling would pass for real differences between levels.
    held: Mapping[str, float] = field(default_factory=dict)
    #: For such a refit, the volumes of the rows as they are.
    volumes: Volumes | None = None

    def __post_init__(self) -> None:
        if self.roles.response in self.formula.columns:
            raise DataError(f"Column '{self.roles.response}' is both the response and a covariate.")

    @property
    def has_start(self) -> bool:
        return self.base is not None or offset_of(self.roles) is not None

    def with_start(self) -> Sample:
        """With the offset and the base's prediction in the rows."""
        if not self.has_start:
            return self
        roles, family, base, data = self.roles, self.family, self.base, self.book.data
        started = (data.batches() & self.book.rows).map(
            lambda table, rows: rows.but(offset=start_of(table, roles, family, base))
        )
        return replace(self, book=Book(data, started.keep()))

    def fitted(
        self, family: Family, predictors: Mapping[str, Predictor], likelihood: Likelihood | None = None
    ) -> Regression:
        data = self.book.data
        columns = dict.fromkeys([*self.formula.columns, *(name for own in predictors.values() for name in own.columns)])
        inputs = replace(
            self.inputs, dates=tuple(filter(data.is_date, columns)), durations=tuple(filter(data.is_duration, columns))
        )
        return Regression(
            self.learner, self.roles, self.formula, family, inputs, self.base, likelihood or family, predictors
        )


def require_variation(book: Book, roles: Roles, family: Family) -> None:
    low, high = by_volume(book.rows, lambda rows: rows.rate).extent()
    if family.support is not Support.REAL and high == 0:
        raise FitError(f"Column '{roles.response}' is 0 in every row, so there is no rate to estimate.")
    if low == high and (family.dispersion_is_scale or low == family.support.highest_rate):
        count = f"{len(book.data):,} sample{'s' * (len(book.data) > 1)}"
        raise FitError(f"Column '{roles.response}' is constant: all {count} are equal, at {low:g}.")
