"""`ogive forecast`."""

import re
from pathlib import Path

import pandas as pd

from ogive.cli.outputs import PAGES, PICTURES, check_outputs
from ogive.cli.printing import print_json, records, tell
from ogive.cli.reading import Arguments, how_it_ran, read
from ogive.data.table import Table
from ogive.errors import DataError, listing
from ogive.files.reading import find_column
from ogive.files.writing import TABLE_SUFFIXES, replacing, write_table
from ogive.forecast import Autoregression, Forecast
from ogive.forecast.series import History, read_history


def forecast(given: Arguments) -> None:
    outputs = {
        "--output": (given.output, TABLE_SUFFIXES),
        "--chart": (given.chart, PICTURES),
        "--report": (given.report, PAGES),
    }
    check_outputs(outputs, [given.file])
    table = read(given, [given.target, given.date], [given.target]).in_memory()
    target, season = find_column(table, given.target), given.season
    date = find_column(table, given.date) or _only_dates(table)
    cycle = int(season) if season and season.isdecimal() else season
    model = Autoregression(lags=given.lags, on=given.on, season=cycle, date=date, random_state=given.seed)
    history = read_history(table, target, date)
    result = model.fit(history).simulate(given.horizon, given.paths)
    dated = result.with_dates(result.table())
    if given.output is not None:
        write_table([dated], given.output)
    if given.chart is not None:
        _draw(history, result, given.chart)
    if given.report is not None:
        from ogive.reporting.forecasts import forecast_page

        forecast_page(model, history, result, how_it_ran(given)).save(given.report)
    (tell if given.as_json else print)("\n".join(model.describe()))
    mean, (low, high) = float(result.total.mean()[0]), (float(end[0]) for end in result.total.interval(0.95))
    if given.as_json:
        total = {"mean": mean, "quantile_0.025": low, "quantile_0.975": high}
        print_json({"on": model.on_, "lags": model.lags_, "forecast": records(dated), "total": total})
        return
    print(
        "\n"
        + result.outline().to_string(index=False, float_format=lambda v: f"{v:,.0f}" if abs(v) > 1e5 else f"{v:,.6g}")
    )
    if model.on_ == "levels":
        print(f"\nThe sum has mean {mean:,.6g}, and a 95% interval from {low:,.6g} to {high:,.6g}.")


def _only_dates(table: Table) -> str | None:
    """Rows that run backwards in time would otherwise be forecast backwards."""
    dated = []
    for name in table.names:
        try:
            dated += [name] * table.is_date(name)
        except DataError as error:
            if re.search("date|century", str(error).replace(name, "")):
                raise
    if len(dated) > 1:
        raise DataError(f"Several columns hold dates: {listing(dated)}. Name one with --date.")
    tell(f"Took the dates from '{dated[0]}'." if dated else "No column holds dates, so the rows are taken in order.")
    return dated[0] if dated else None


def _draw(history: History, result: Forecast, chart: Path) -> None:
    from matplotlib.figure import Figure

    from ogive.plots import fan

    figure = Figure((8, 4.5), layout="constrained")
    fan(result, pd.Series(history.values, history.index), figure.subplots())
    with replacing(chart) as file:
        figure.savefig(file, format=chart.suffix[1:].lower(), dpi=150)
