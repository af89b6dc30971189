"""The commands and their arguments. Each imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import io
import signal
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from ogive.cli import options as o
from ogive.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _examples(*lines: str) -> str:
    # The first character keeps the lines from being wrapped together.
    return "\b\nExamples:\n" + "\n".join(f"  ogive {line}" for line in lines)


def _run(module: str, function: str, arguments: dict[str, Any]) -> None:
    # What imports make lasts as long as the process, so collecting garbage among it, then or at exit, is wasted.
    first = "pandas" not in sys.modules
    gc.disable()
    command = getattr(import_module(f"ogive.cli.{module}"), function)
    if first:
        gc.freeze()
        atexit.register(gc.freeze)
    gc.enable()
    from ogive.cli.printing import printing_notices
    from ogive.cli.reading import cluster

    with printing_notices(of_new_levels=function in ("predict", "price")), cluster(arguments.get("scheduler")):
        command(SimpleNamespace(**arguments))


def _version(wanted: bool) -> None:
    if wanted:
        print(f"ogive {__version__}")
        raise typer.Exit


@app.callback(
    epilog=_examples("demo", "compare policies.csv --target claims --exposure years --report out.html", "fit --help")
)
def ogive(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Actuarial models in which every prediction is a distribution."""


@app.command(epilog=_examples("demo --report demo.html"))
def demo(models: o.Models = None, report: o.Report = None, as_json: o.Json = False, seed: o.Seed = 0) -> None:
    """Compare models on simulated motor claims, beside the law that made them."""
    _run("comparing", "demo", locals())


@app.command(
    epilog=_examples(
        "compare policies.csv --target claims --exposure years",
        "compare claims.xlsx --target amount --models glm,mdn --report out.html",
    )
)
def compare(
    file: o.File,
    target: o.Target,
    exposure: o.Exposure = None,
    weights: o.Weights = None,
    formula: o.Formula = None,
    family: o.Family = None,
    test_column: o.TestColumn = None,
    incumbent: o.Incumbent = None,
    models: o.Models = None,
    time_budget: o.TimeBudget = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit a field of models, score them on held-out rows, and name the one to use."""
    _run("comparing", "compare", locals())


@app.command(
    epilog=_examples(
        "fit policies.csv --target claims --exposure years -o counts.ogive",
        "fit claims.csv --target amount --model mdn -o sizes.ogive",
    )
)
def fit(
    file: o.File,
    target: o.Target,
    output: Annotated[Path, typer.Option("--output", "--out", "-o", help="The model file to write.")],
    model: Annotated[
        str | None, typer.Option(help="Such as glm or mdn. By default, the winner of a comparison.")
    ] = None,
    exposure: o.Exposure = None,
    weights: o.Weights = None,
    formula: o.Formula = None,
    family: o.Family = None,
    test_column: o.TestColumn = None,
    models: o.Models = None,
    time_budget: o.TimeBudget = None,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit a model to all the rows, and save it."""
    _run("comparing", "fit", locals())


@app.command(epilog=_examples("predict sizes.ogive quotes.csv --quantiles 0.5,0.99 --layer 40000xs10000 -o out.csv"))
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.", show_default=False)],
    file: o.File,
    output: o.Output = None,
    quantiles: Annotated[str | None, typer.Option("--quantiles", "--quantile", help="Such as 0.5,0.99.")] = None,
    layer: Annotated[
        list[str] | None, typer.Option(help="A limit and attachment, such as 40000xs10000. Repeatable.")
    ] = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Add each row's predicted mean, quantiles and layer costs to a file's columns."""
    _run("predicting", "predict", locals())


@app.command(
    epilog=_examples(
        "price policies.csv --frequency counts.ogive --severity sizes.ogive -o prices.csv",
        "price policies.csv --tariff motor.ogive --deductible excess --limit 1e6 --tables rates.xlsx",
    )
)
def price(
    file: o.File,
    frequency: Annotated[Path | None, typer.Option(help="A saved model of claim counts.")] = None,
    severity: Annotated[Path | None, typer.Option(help="A saved model of claim sizes.")] = None,
    tariff: Annotated[Path | None, typer.Option(help="A saved tariff, in place of those two.")] = None,
    deductible: Annotated[str | None, typer.Option(help="Per claim: an amount or a column.")] = None,
    limit: Annotated[str | None, typer.Option(help="The most paid per claim: an amount or a column.")] = None,
    loading: Annotated[float, typer.Option(min=0, help="A share of the pure premium, such as 0.1.")] = 0.0,
    std_loading: Annotated[float, typer.Option(min=0, help="A multiple of each policy's standard deviation.")] = 0.0,
    cost_of_capital: Annotated[float, typer.Option(min=0, help="A rate on each policy's share of the TVaR.")] = 0.0,
    level: Annotated[float, typer.Option(help="The level of the VaR and TVaR.")] = 0.995,
    parameter_risk: Annotated[
        bool, typer.Option("--parameter-risk", help="Add the models' own error to those.")
    ] = False,
    by: Annotated[str | None, typer.Option(help="A column of segments, to which the TVaR is allocated.")] = None,
    incumbent: o.Incumbent = None,
    output: o.Output = None,
    tables: Annotated[Path | None, typer.Option(help="An .xlsx or .csv file for the rating tables.")] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="Take those from a GLM that imitates a model.")
    ] = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Price each policy, and give the book's value at risk."""
    _run("pricing", "price", locals())


@app.command(epilog=_examples("credibility experience.csv --target ratio --by cohort/state --weights claims"))
def credibility(
    file: o.File,
    target: o.Target,
    by: Annotated[str, typer.Option(help="The grouping column, or a hierarchy such as region/district.")],
    weights: o.Weights = None,
    exposure: o.Exposure = None,
    method: Annotated[
        str | None, typer.Option(help="buhlmann_gisler (the default), ohlsson, iterative or reml.")
    ] = None,
    output: o.Output = None,
    report: o.Report = None,
    as_json: o.Json = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Estimate a credibility premium for each group."""
    _run("premiums", "credibility", locals())


@app.command(
    epilog=_examples("forecast prices.csv --target Close --date Date --horizon 250 -o out.csv --chart fan.png")
)
def forecast(
    file: o.File,
    target: o.Target,
    horizon: Annotated[int, typer.Option(min=1, help="How many steps ahead.")],
    date: Annotated[
        str | None, typer.Option(help="The column of dates. By default, the only one that holds dates.")
    ] = None,
    lags: Annotated[int | None, typer.Option(min=0, help="How many earlier steps to use. By default, by BIC.")] = None,
    on: Annotated[str, typer.Option(help="What to model: auto, levels, differences or returns.")] = "auto",
    season: Annotated[str | None, typer.Option(help="month, quarter, weekday, hour, or the steps in a cycle.")] = None,
    paths: Annotated[int, typer.Option(min=1, help="How many paths to simulate.")] = 10_000,
    output: o.Output = None,
    chart: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file for the fan chart.")] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    sheet: o.Sheet = None,
    no_totals: o.NoTotals = False,
) -> None:
    """Simulate the future of a series, with intervals."""
    _run("forecasting", "forecast", locals())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being told to stop unwinds as Ctrl-C does, so that no draft of an output is left. nohup is respected.
    stops = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP")]
    before = {
        stop: signal.signal(stop, signal.default_int_handler)
        for stop in stops
        if signal.getsignal(stop) != signal.SIG_IGN
    }
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
            # On Windows, ~ and brackets in a formula would be expanded as parts of a path.
            app(windows_expand_args=False)
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"Error: {str(error) or 'out of memory.'}", file=sys.stderr)
        sys.exit(2)
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
