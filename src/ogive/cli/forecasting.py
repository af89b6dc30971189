"""`ogive forecast`."""

from pathlib import Path

import numpy as np
import pandas as pd

from ogive.cli.printing import print_json, records, tell
from ogive.data.writing import replacing, write_table
from ogive.forecast import Autoregression, Forecast
from ogive.forecast.calendar import show
from ogive.forecast.series import History


def show_forecast(model: Autoregression, forecast: Forecast, output: Path | None, as_json: bool) -> None:
    table = forecast.table()
    dates = table.index if table.index.dtype.kind in "iu" else pd.Index([show(date) for date in table.index])
    table = table.set_axis(dates.rename(model.date or "step")).reset_index()
    (tell if as_json else print)("\n".join(model.describe()))
    if output is not None:
        write_table([table], output)
    low, high = (float(end[0]) for end in forecast.total.interval(0.95))
    total = {"mean": float(forecast.total.mean()[0]), "quantile_0.025": low, "quantile_0.975": high}
    if as_json:
        print_json({"on": model.on_, "lags": model.lags_, "forecast": records(table), "total": total})
        return
    rows = np.unique(np.linspace(0, len(table) - 1, len(table) if len(table) <= 24 else 11).round().astype(int))
    shown = table.iloc[rows][[table.columns[0], "mean", "quantile_0.025", "quantile_0.5", "quantile_0.975"]]
    shown = shown.set_axis([table.columns[0], "mean", "2.5%", "median", "97.5%"], axis=1)
    print("\n" + shown.to_string(index=False, float_format=lambda v: f"{v:,.6g}"))
    if model.on_ == "levels":
        print(f"\nThe sum has mean {total['mean']:,.6g}, and a 95% interval from {low:,.6g} to {high:,.6g}.")


def draw_forecast(history: History, forecast: Forecast, chart: Path) -> None:
    from matplotlib.figure import Figure

    from ogive.plots import fan

    figure = Figure((8, 4.5), layout="constrained")
    fan(forecast, pd.Series(history.values, history.index), figure.subplots())
    with replacing(chart) as file:
        figure.savefig(file, format=chart.suffix[1:].lower(), dpi=150)
