"""The report of a forecast."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ogive import diagnostics, plots
from ogive.errors import DataError
from ogive.forecast import Autoregression, Forecast
from ogive.forecast.calendar import show
from ogive.forecast.series import History
from ogive.reporting import sections
from ogive.reporting.page import Page, Section, listing, number_format, picture


def forecast_page(model: Autoregression, history: History, forecast: Forecast, run: Mapping[str, str]) -> Page:
    table, scored = forecast.outline(), sections.Scored(model.recorded(history))
    tests, last, form = diagnostics.residual_tests(scored, None), table.iloc[-1], number_format(table["97.5%"], 5)
    verdict = [
        f"At {show(forecast.index[-1])}, {forecast.name} is expected to be {last['mean']:{form}}, and to lie between "
        f"{last['2.5%']:{form}} and {last['97.5%']:{form}} with a chance of 95%.",
        f"Its latest value is {history.values[-1]:{form}}, at {show(history.index[-1])}.",
    ]
    checks, horizon = [], min(len(forecast.index), max(len(history) // 20, 1))
    try:
        scores = model.backtest(history, horizon, paths=200)
        scores = scores.iloc[np.unique(np.geomspace(1, horizon, 7).round().astype(int)) - 1]
        verdict.append(
            f"In a backtest, 95% intervals held {scores['coverage_95'].iloc[0]:.1%} of the next values"
            + f", and {scores['coverage_95'].iloc[-1]:.1%} of those {horizon} steps ahead" * (horizon > 1)
            + "."
        )
        shown = scores.reset_index().set_axis(
            ["steps ahead", "log score", "CRPS", "in 50%", "in 80%", "in 95%", "origins"], axis=1
        )
        checks = [listing(shown, "", dict.fromkeys(shown.columns[3:6], ".1%"))]
        note = (
            "Forecasts from past dates, using only what was known then. Long horizons overlap, so their shares "
            "are rough."
        )
    except DataError as error:
        note = f"There is no backtest. {error}"
    if faults := tests.index[tests["p_value"] < 0.01].tolist():
        verdict.append(f"The residuals fail the test of {' and of '.join(faults)}, so the intervals are approximate.")
    pictures = [
        picture(getattr(plots, kind), getattr(diagnostics, kind)(scored, None))
        for kind in ("residuals", "autocorrelation", "qq", "pp")
    ]
    fan = picture(plots.fan, forecast, pd.Series(history.values, history.index), wide=True)
    explained = (
        "Under a right model, the quantile residuals are independent and standard normal. A small p-value shows a "
        "fault."
    )
    parts = [
        Section(
            "The forecast",
            [f"From {len(forecast.paths):,} simulated paths."],
            [fan],
            [listing(table, "", dict.fromkeys(table.columns[1:], form))],
        ),
        Section("Backtest", [note], (), checks),
        Section(
            "Residuals",
            [explained],
            pictures,
            [listing(tests.reset_index().rename(columns={"p_value": "p-value"}), "", {"p-value": ".4f"})],
        ),
        sections.how_to_repeat(
            history.table, [history.name, model.date or ""], {**run, "Model": ". ".join(model.describe())}
        ),
    ]
    return Page(f"Forecast of {forecast.name}", verdict, parts)
