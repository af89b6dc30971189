"""The commands and their arguments. Each imports what it needs when it runs, so that --help is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Actuarial models in which every prediction is a distribution.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or Parquet file.", show_default=False)]
Target = Annotated[str, typer.Option(help="The column to predict.")]
Exposure = Annotated[str | None, typer.Option(help="A column: the target is a total over this much exposure.")]
Weights = Annotated[str | None, typer.Option(help="A column: the target is an average of this many observations.")]
Models = Annotated[str | None, typer.Option(help="Some of baseline,glm,lasso,trees,cann,mdn,stack.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the table.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the split and the models.")]
Output = Annotated[Path | None, typer.Option("--output", "--out", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")]
Encoding = Annotated[str, typer.Option(help="A text file's encoding, such as cp1252 or utf-16.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, . or , if the numbers leave it open.")]


@app.command()
def demo(models: Models = None, as_json: Json = False, seed: Seed = 0) -> None:
    """Compare models on simulated motor claims, beside the law that made them."""
    from ogive.cli.comparing import run_demo

    run_demo(models, as_json, seed)


@app.command(epilog="Example: ogive compare policies.csv --target claims --exposure years")
def compare(
    file: File,
    target: Target,
    exposure: Exposure = None,
    weights: Weights = None,
    formula: Annotated[
        str | None, typer.Option(help="Such as 's(age) + cred(region)'. By default, from the columns.")
    ] = None,
    family: Annotated[str | None, typer.Option(help="Such as poisson or gamma. By default, from the target.")] = None,
    test_column: Annotated[str | None, typer.Option(help="A column that is true for the rows to hold out.")] = None,
    incumbent: Annotated[
        str | None, typer.Option(help="A column of current prices, to score beside the models.")
    ] = None,
    models: Models = None,
    time_budget: Annotated[
        float | None, typer.Option(min=0, help="Seconds after which no further model starts.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Fit a field of models, score them on held-out rows, and name the one to use."""
    from ogive.cli.comparing import run
    from ogive.cli.reading import load
    from ogive.comparison.plan import make_plan
    from ogive.data.files import find_column

    table, roles = load(file, target, exposure, weights, encoding, decimal)
    prices = find_column(table, incumbent)
    plan = make_plan(table, roles, formula, family, find_column(table, test_column), frozenset([prices or ""]), seed)
    run(plan, models, time_budget, {"incumbent": prices} if prices else {}, as_json, seed)


@app.command(epilog="Example: ogive credibility experience.csv --target ratio --by cohort/state --weights claims")
def credibility(
    file: File,
    target: Target,
    by: Annotated[str, typer.Option(help="The grouping column, or a hierarchy such as region/district.")],
    weights: Weights = None,
    exposure: Exposure = None,
    method: Annotated[
        str | None, typer.Option(help="buhlmann_gisler (the default), ohlsson, iterative or reml.")
    ] = None,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Estimate a credibility premium for each group."""
    from ogive.cli.premiums import run
    from ogive.cli.reading import load

    run(*load(file, target, exposure, weights, encoding, decimal), by, method, as_json)


@app.command(epilog="Example: ogive forecast prices.csv --target Close --date Date --horizon 250 --chart fan.png")
def forecast(
    file: File,
    target: Target,
    horizon: Annotated[int, typer.Option(min=1, help="How many steps ahead.")],
    date: Annotated[str | None, typer.Option(help="The column of dates. Without it, rows are in order.")] = None,
    lags: Annotated[int | None, typer.Option(min=0, help="How many earlier steps to use. By default, by BIC.")] = None,
    on: Annotated[str, typer.Option(help="What to model: auto, levels, differences or returns.")] = "auto",
    season: Annotated[str | None, typer.Option(help="month, quarter, weekday, hour, or the steps in a cycle.")] = None,
    paths: Annotated[int, typer.Option(min=1, help="How many paths to simulate.")] = 10_000,
    output: Output = None,
    chart: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file for the fan chart.")] = None,
    as_json: Json = False,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Simulate the future of a series, with intervals."""
    from ogive.cli.forecasting import draw_forecast, show_forecast
    from ogive.cli.outputs import PICTURES, check_outputs
    from ogive.cli.reading import load
    from ogive.data.files import find_column
    from ogive.data.writing import TABLE_SUFFIXES
    from ogive.forecast import Autoregression
    from ogive.forecast.series import read_history

    check_outputs({"--output": (output, TABLE_SUFFIXES), "--chart": (chart, PICTURES)}, [file])
    table, roles = load(file, target, None, None, encoding, decimal)
    cycle = int(season) if season and season.isdecimal() else season
    model = Autoregression(lags=lags, on=on, season=cycle, date=find_column(table, date), random_state=seed)
    history = read_history(table, roles.response, model.date)
    result = model.fit(history).simulate(horizon, paths)
    if chart is not None:
        draw_forecast(history, result, chart)
    show_forecast(model, result, output, as_json)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
