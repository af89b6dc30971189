"""The forecaster."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from ogive.arrays import Array, Codes
from ogive.data.frames import as_dataset
from ogive.data.rows import Rows, read_complete
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.distributions.base import Seed
from ogive.distributions.shifted import Shifted
from ogive.errors import DataError, FitError, listing, require_whole
from ogive.families.choosing import look_like_counts
from ogive.forecast import one_step
from ogive.forecast.backtest import by_horizon, score_step
from ogive.forecast.calendar import SEASONS, Calendar
from ogive.forecast.memory import Features, Memory, likely_lags
from ogive.forecast.past import Past
from ogive.forecast.paths import MOST_VALUES, Step, explosive, per_exposure, refuse_runaway, walk
from ogive.forecast.result import Forecast
from ogive.forecast.series import TRANSFORMS, History, likely_transform, read_history, to_level, to_steps
from ogive.models import Model
from ogive.models.estimates import Estimate
from ogive.predictors import Recorded
from ogive.seeds import generator_of, seed_of

_WINDOWS = (3, 10, 40)
_LEAST_ROWS, MOST_LAGS = 12, 1000


class Autoregression(BaseEstimator):  # type: ignore[misc]
    """A model of each value of a series, given the values before it.

    Parameters
    ----------
    model : ogive model or scikit-learn regressor, optional
        By default, Student t noise whose scale follows recent volatility, or a family for counts or amounts.
    lags : int or list of int, optional
        How many earlier steps to use, or which. By default the number is chosen by BIC.
    on : {"auto", "levels", "differences", "returns"}
        What is modelled. Results are always in the units of the series.
    windows : list of int, optional
        The spans of the running means, by default 3, 10 and 40.
    season : int or {"month", "quarter", "weekday", "hour"}, optional
        The number of steps in a cycle, or a part of the date.
    outside : list of str
        Other columns. Each enters with its value one step earlier.
    target, date : str, optional
        The columns of values and of dates, where the series is in a frame. Dates may also be the index.
    noise : {"normal", "resampled"}
        What is added to a scikit-learn regressor's prediction.

    Examples
    --------
    >>> series = np.random.default_rng(0).normal(100, 5, 300)
    >>> lower, upper = Autoregression(lags=2).fit(series).simulate(10).interval(0.95)
    >>> round(lower[-1]), round(upper[-1])
    (90, 110)
    """

    def __init__(
        self,
        model: Any = None,
        lags: int | Sequence[int] | None = None,
        *,
        on: str = "auto",
        windows: Sequence[int] | None = None,
        season: int | str | None = None,
        outside: Sequence[str] = (),
        target: str | None = None,
        date: str | None = None,
        noise: str = "normal",
        random_state: int | None = 0,
    ) -> None:
        self.model, self.lags, self.on, self.windows, self.season = model, lags, on, windows, season
        self.outside, self.target, self.date, self.noise, self.random_state = outside, target, date, noise, random_state

    on_ = Estimate[str](lambda model: model.past_.on)
    lags_ = Estimate[list[int]](lambda model: list(model.past_.features.lags))

    def fit(self, series: Any) -> Self:
        """Fit to a list, an array, a Series or a frame. Rows are put in order of their dates."""
        self.past_, self.model_ = self._learn(read_history(series, self.target, self.date))
        return self

    def predict_distribution(self, series: Any) -> Distribution:
        """The law of each element, from the elements before it.

        A series whose dates follow on from the training series continues it. Any other starts from an average past.
        """
        history = self.read(series)
        law = self._one_step_laws(history)
        return law if (np.diff(history.order) > 0).all() else law[np.argsort(history.order)]

    def predict(self, series: Any) -> Array:
        """The expected value of each element, from the elements before it."""
        return self.predict_distribution(series).mean()

    def score(self, series: Any) -> float:
        """The mean log-likelihood of the elements that have all their lags. Higher is better."""
        recorded = self.recorded(series)
        return float(recorded.law.logpdf(recorded.outcome).mean())

    def describe(self) -> list[str]:
        """What was fitted, in a few lines."""
        self._require_fitted()
        lines = [f"{self.past_.count:,} values of {self.past_.name}, modelled as {self.on_}"]
        if isinstance(model := self.model_, Model):
            scale = getattr(model, "dispersion", None)
            shape = "".join(f", {name} {value:.3g}" for name, value in model.family_.shape.items())
            lines += [
                f"{type(model).__name__}: ~{model.formula_.split('~', 1)[1]}",
                f"Family {model.family_.name}{shape}",
            ]
            return lines + [f"Log dispersion: {scale}"] * str(scale).startswith("~")
        return [*lines, f"{type(model.regressor).__name__} on {listing(model.columns)}, with {self.noise} noise"]

    def simulate(
        self, horizon: int, paths: int = 10_000, *, series: Any = None, future: Any = None, random_state: Seed = None
    ) -> Forecast:
        """Paths of the next `horizon` steps after the training series, or after `series`.

        `future` is a frame with a row per step, for any outside columns and the model's exposure or offset.
        """
        self._require_fitted()
        require_whole(horizon=horizon, paths=paths)
        if paths * (horizon + self.past_.features.depth) > MOST_VALUES:
            raise DataError(f"{paths:,} paths of {horizon:,} steps pass the limit of {MOST_VALUES:,} values.")
        if (root := one_step.largest_root(self.model_, self.past_.features)) > 1 + 1e-6:
            raise explosive(f"it multiplies a disturbance of the {self.on_} by {root:.4g} at each step")
        end, level, last, calendar = self.past_.end, self.past_.level, self.past_.last_outside, self.past_.calendar
        if series is not None:
            history = self.read(series)
            end, level, calendar = self._remember(history)[0].take([-1]), float(history.values[-1]), history.calendar
            last = self._latest_outside(history)
        index = calendar.following(horizon).rename(self.past_.date_name)
        known = self._known(self.past_.calendar, self._future(future, horizon), index, last)
        steps = self._walk(end.take(np.zeros(paths, np.intp)), np.full(paths, level), known, 0, random_state)
        out, grown = np.empty((horizon, paths)), one_step.exposure_of(self.model, self._future(future, horizon))
        for h, step in enumerate(islice(steps, horizon)):
            out[h] = step.levels
            reach = self.past_.range * (1 + h / self.past_.count) * max(grown[h] / self.past_.mean_exposure, 1)
            refuse_runaway(step.levels, level, reach, h + 1)
        return Forecast(out.T, index, self.past_.name)

    def backtest(
        self,
        series: Any,
        horizon: int = 1,
        *,
        start: Any = 0.7,
        origins: int = 250,
        refits: int = 4,
        paths: int = 400,
    ) -> pd.DataFrame:
        """The log score, CRPS and coverage at each horizon, of forecasts that use only what came before them.

        The first origin is at `start`: a share of the series, a number of rows, or a date. Up to `origins` are spread
        evenly from there, and a copy of the model is fitted `refits` times along the way.
        """
        require_whole(horizon=horizon, origins=origins, refits=refits)
        require_whole(2, paths=paths)
        history = read_history(series, self.target, self.date)
        if isinstance(start, float):
            start = round(start * len(history))
        first = start if isinstance(start, int | np.integer) else int(history.index.searchsorted(start))
        if not 0 < first <= len(history) - horizon:
            raise DataError(f"From row {first:,} of {len(history):,} there is no room for a horizon of {horizon:,}.")
        chosen = np.unique(np.linspace(first, len(history) - horizon, origins).round().astype(np.intp))
        blocks, shared = [], seed_of(self.random_state)
        for i, block in enumerate(np.array_split(chosen, min(refits, len(chosen)))):
            fitted: Autoregression = clone(self).fit(history.first(block[0]))
            memory, _, known = fitted._remember(history)
            for some in np.array_split(block, -(-len(block) * paths // 200_000) if paths < 200_000 else len(block)):
                rows = np.repeat(some, paths)
                seed = None if shared is None else np.random.default_rng([shared, i, some[0]])
                steps = fitted._walk(memory.take(rows), history.values[rows - 1], known, rows, seed)
                blocks.append(
                    [score_step(step, history.values[some + h]) for h, step in enumerate(islice(steps, horizon))]
                )
        return by_horizon(blocks)

    # Fitting.

    def _learn(self, history: History) -> tuple[Past, one_step.OneStep]:
        self._check_arguments()
        y = history.values
        lags = self._given_lags()
        least = _LEAST_ROWS + max(lags or (1,)) + 2 * (len(lags or (1,)) + len(self._outside()))
        if len(y) < least:
            raise DataError(
                f"Column '{history.name}' has {len(y)} values, which is too short: this model needs {least}."
            )
        counts = self.model is None and self.on in ("auto", "levels") and look_like_counts(y, y)
        on = self.on
        if on == "auto":
            is_free = one_step.has_real_response(self.model) and not one_step.role_columns(self.model)
            on = likely_transform(y) if np.ptp(y) and not counts and is_free else "levels"
        skipped, exposure = int(on != "levels"), one_step.exposure_of(self.model, history.table)
        steps = to_steps(on, history, None)[0]
        x = per_exposure(steps, exposure)[skipped:]
        if np.ptp(x) <= 1e-12 * abs(x).max():
            raise FitError(f"The {on} of '{history.name}' are constant, so there is no noise to model.")
        if lags is None:
            lags = tuple(range(1, 1 + likely_lags(x, int(np.clip(len(x) // 6, 1, 25)))))
        features = Features.fit(x, lags, tuple(_WINDOWS if self.windows is None else self.windows))
        outside = self._outside()
        last = self._latest_outside(history)
        usual = {name: float(history.table.numbers(name).mean()) for name in outside}
        memory = features.along(np.append(np.full(skipped, features.centre), x), None)
        known = self._known(history.calendar, history.table, history.index, usual)
        rows = slice(skipped + max(lags, default=0), len(y))
        table = features.table(memory.take(rows), {name: values[rows] for name, values in known.items()})
        table.index, response = history.table.index[rows], pd.Series(steps[rows], name=f"({history.name})")
        past = Past(
            name=history.name,
            date_name=cast(str | None, history.index.name),
            calendar=history.calendar,
            on=on,
            features=features,
            end=memory.take([-1]),
            level=float(y[-1]),
            last_outside=last,
            usual_outside=usual,
            count=len(y),
            mean=float(y.mean()),
            range=float(np.ptp(y)),
            scale=float(y.std() / x.std()),
            mean_exposure=float(exposure.mean()),
        )
        if self.model is None:
            return past, one_step.fit_default(table, response, features, outside, counts, self.random_state)
        return past, one_step.fit_given(
            self.model, table, response, features, outside, self.windows is not None, self.noise
        )

    def _check_arguments(self) -> None:
        if self.on not in ("auto", *TRANSFORMS):
            raise ValueError(f"on is auto, {listing(TRANSFORMS)}; not {self.on!r}.")
        if self.noise not in ("normal", "resampled"):
            raise ValueError(f"noise is 'normal' or 'resampled', not {self.noise!r}.")
        if self.noise != "normal" and (self.model is None or isinstance(self.model, Model)):
            raise ValueError("noise is for a scikit-learn regressor. An ogive model predicts its own.")
        if self.on in TRANSFORMS[1:] and (
            one_step.role_columns(self.model) or not one_step.has_real_response(self.model)
        ):
            raise ValueError(f"{self.on.capitalize()} need a normal or student_t model with no exposure or offset.")
        if isinstance(self.season, str) and self.season not in SEASONS:
            raise ValueError(f"season is a number of steps, or one of {listing(list(SEASONS))}; not {self.season!r}.")
        if not isinstance(self.season, str | None):
            require_whole(2, season=self.season)
        for window in self.windows or ():
            require_whole(2, windows=window)

    def _given_lags(self) -> tuple[int, ...] | None:
        if self.lags is None:
            return None
        listed = np.ravel(self.lags).tolist()
        for lag in listed:
            require_whole(np.ndim(self.lags), lags=lag)
        if max(listed, default=0) > MOST_LAGS:
            raise ValueError(f"The longest lag is {MOST_LAGS:,}, not {max(listed):,}.")
        return tuple(sorted(set(listed)) if np.ndim(self.lags) else range(1, listed[0] + 1))

    def _outside(self) -> list[str]:
        return [self.outside] if isinstance(self.outside, str) else list(self.outside)

    def _latest_outside(self, history: History) -> dict[str, float]:
        return {name: float(read_complete(history.table, name, 0.0)[-1]) for name in self._outside()}

    # Predicting.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Autoregression is not fitted yet. Call fit first.")

    def read(self, series: Any) -> History:
        """A series, checked and in order of time."""
        self._require_fitted()
        return read_history(series, self.target, self.date)

    def _continues(self, history: History) -> bool:
        return self.past_.calendar.is_continued_by(history.calendar, history.index)

    def _remember(self, history: History) -> tuple[Memory, Array, dict[str, Any]]:
        """The state before each element and after the last, the level before each, and the other columns."""
        continues = self._continues(history)
        steps, previous = to_steps(self.on_, history, self.past_.level if continues else None)
        x = per_exposure(steps, one_step.exposure_of(self.model, history.table))
        memory = self.past_.features.along(
            np.where(np.isnan(x), self.past_.features.centre, x), self.past_.end if continues else None
        )
        last = self.past_.last_outside if continues else self.past_.usual_outside
        return memory, previous, self._known(self.past_.calendar, history.table, history.index, last)

    def _known(
        self, calendar: Calendar, table: Table, index: "pd.Index[Any]", last: Mapping[str, float]
    ) -> dict[str, Any]:
        known: dict[str, Any] = {name: read_complete(table, name, 0.0) for name in one_step.role_columns(self.model)}
        for name in self._outside():
            known[name] = np.append(
                last[name], read_complete(table.take(slice(-1)), name, 0.0) if len(table) > 1 else []
            )
        if self.season is not None:
            known[one_step.SEASON] = calendar.seasons(index, self.season).astype(str)
        return known

    def _future(self, future: Any, horizon: int) -> Table:
        needed = [*one_step.role_columns(self.model), *self._outside() * (horizon > 1)]
        if future is None and needed:
            raise DataError(f"To simulate, give the coming values of {listing(needed)} in future=, a row per step.")
        table = Table.computed({}, horizon) if future is None else as_dataset(future).in_memory()
        if len(table) != horizon:
            raise DataError(f"future has {len(table):,} rows, but the horizon is {horizon:,}.")
        return table

    def _walk(
        self, memory: Memory, levels: Array, known: Mapping[str, Any], rows: Codes | int, seed: Seed
    ) -> Iterator[Step]:
        def at(h: int) -> dict[str, Any]:
            return {name: values[rows + h] for name, values in known.items()}

        generator = generator_of(self.random_state if seed is None else seed)
        return walk(self.model_, self.past_.features, self.on_, memory, levels, at, generator)

    def _one_step_laws(self, history: History) -> Distribution:
        memory, previous, known = self._remember(history)
        table = self.past_.features.table(memory.take(slice(-1)), known)
        table.index = history.table.index
        law = self.model_.predict_distribution(table)
        if self.on_ == "levels":
            return law
        # With no level to start from, the first element is as uncertain as the training series was wide.
        shift, scale = (
            np.where(np.isnan(previous), a, b)
            for a, b in zip((self.past_.mean, self.past_.scale), to_level(self.on_, previous), strict=True)
        )
        return Shifted(law, shift, scale)

    def recorded(self, series: Any) -> Recorded:
        """The elements that have all their lags, in order of time, for the diagnostics."""
        history = self.read(series)
        rows = slice(0 if self._continues(history) else self.past_.features.depth + (self.on_ != "levels"), None)
        y, table = history.values[rows], history.table.take(rows)
        if not len(y):
            raise DataError(f"The series is too short: none of its {len(history)} values has all its lags.")
        table.index = history.index[rows]
        return Recorded(self._one_step_laws(history)[rows], table, Rows.plain(y), y, np.ones(len(y)))
