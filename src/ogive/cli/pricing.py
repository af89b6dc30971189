"""`ogive price`."""

from pathlib import Path
from typing import Any

import pandas as pd

from ogive.cli.outputs import PAGES, check_outputs
from ogive.cli.predicting import write_beside
from ogive.cli.printing import print_json, progress, records, tell
from ogive.cli.reading import Arguments, how_it_ran, read
from ogive.data.table import Dataset
from ogive.errors import DataError
from ogive.files.reading import answering_to, find_column
from ogive.files.writing import TABLE_SUFFIXES
from ogive.models import Model
from ogive.pricing import Loading, Tariff
from ogive.pricing.review import Review, Terms
from ogive.storage import load


def price(given: Arguments) -> None:
    outputs = {
        "--output": (given.output, TABLE_SUFFIXES),
        "--tables": (given.tables, (".xlsx", ".csv")),
        "--report": (given.report, PAGES),
    }
    check_outputs(outputs, [given.file, given.frequency, given.severity, given.tariff])
    tariff, loading = _tariff(given), Loading(given.loading, given.std_loading, given.cost_of_capital, given.level)
    needed = [*tariff.frequency.fitted_.columns, *tariff.severity.fitted_.columns]
    written = read(given, needed, [tariff.frequency.roles_.exposure])
    table = answering_to(written, needed)
    terms = Terms(_term(table, given.deductible), _term(table, given.limit), loading, given.parameter_risk, given.seed)
    review = Review(tariff, table, terms, find_column(table, given.by), find_column(table, given.incumbent))
    if given.tables is not None and not given.approximate and not review.is_additive:
        raise DataError(
            "A model is not additive, so it has no exact rating tables. For those of a GLM fitted to its "
            "predictions, add --approximate."
        )
    with progress(quiet=True) as update:
        update("Pricing")
        totals, tables = review.totals, {"segments": review.segments, "dislocation": review.dislocation}
    if given.tables is not None:
        (review.rating.to_excel if given.tables.suffix.lower() == ".xlsx" else review.rating.to_csv)(given.tables)
        tell("\n".join(review.rating.notes))
    if given.output is not None:
        write_beside(written, needed, review.pricer(), given.output)
    if given.report is not None:
        from ogive.reporting.prices import price_page

        price_page(review, how_it_ran(given)).save(given.report)
    shown = {name: table.reset_index() for name, table in tables.items() if table is not None}
    if given.as_json:
        print_json(totals | {name: records(table) for name, table in shown.items()})
        return
    print(pd.Series(review.headlines()).to_string())
    for own in shown.values():
        print(
            "\n"
            + own.to_string(
                index=False, na_rep="", float_format=lambda v: f"{v:,.0f}" if abs(v) >= 1000 else f"{v:.4g}"
            )
        )


def _tariff(given: Arguments) -> Tariff:
    def opened(path: Path, kind: type, what: str) -> Any:
        if not isinstance(found := load(path), kind):
            raise DataError(f"{path} holds a {type(found).__name__}, not {what}.")
        return found

    if given.tariff is not None and given.frequency is None and given.severity is None:
        return opened(given.tariff, Tariff, "a tariff")  # type: ignore[no-any-return]
    if given.tariff is not None or given.frequency is None or given.severity is None:
        raise DataError("Give either --tariff, or both --frequency and --severity.")
    return Tariff(opened(given.frequency, Model, "a model"), opened(given.severity, Model, "a model"))


def _term(table: Dataset, text: str | None) -> float | str | None:
    try:
        return text if text is None or text in table.names else float(text)
    except ValueError:
        return find_column(table, text)
