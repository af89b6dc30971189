"""The sections that several reports share."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from ogive import diagnostics, plots
from ogive.data.book import Book, repeats
from ogive.data.sampling import sample_rows
from ogive.data.table import Dataset
from ogive.models import Model
from ogive.predictors import Recorded
from ogive.pricing import RatingTables
from ogive.reporting.page import Section, facts, listing, picture
from ogive.version import __version__

#: A page shows this many columns, and this many of each one's levels.
MOST_COLUMNS, MOST_LEVELS = 16, 30


@dataclass(frozen=True)
class Scored:
    """A model's predictions of some rows, made once for all the diagnostics."""

    held: Recorded

    def recorded(self, _: Any) -> Recorded:
        return self.held


def largest(table: pd.DataFrame, volume: str = "volume") -> tuple[pd.DataFrame, str]:
    """The rows with most volume, in their own order, and words that say so."""
    if len(table) <= MOST_LEVELS:
        return table, ""
    rows = np.sort(np.argsort(-table[volume].to_numpy(), kind="stable")[:MOST_LEVELS])
    return table.iloc[rows], f": the {MOST_LEVELS} largest of {len(table):,}"


def calibration(name: str, scored: Scored) -> Section:
    kinds = ["pit_histogram", "qq", "coverage"]
    if scored.held.rows.y.any():
        kinds.append("layer_costs")
    text = (
        f"If the distributions of {name} are right, the histogram is flat and the Q-Q points follow the line, in the "
        "tails too. Bands and whiskers span two standard errors each way."
    )
    pictures = [picture(getattr(plots, kind), getattr(diagnostics, kind)(scored, None)) for kind in kinds]
    return Section("Calibration and tails", [text], pictures)


def actual_against_expected(name: str, scored: Scored, columns: Sequence[str]) -> Section:
    pictures = []
    for column in columns[:MOST_COLUMNS]:
        table, note = largest(diagnostics.actual_vs_expected(scored, None, column, 15))
        pictures.append(picture(plots.actual_vs_expected, table, title=f"{column}{note}"))
    text = [f"Actual rates, with two standard errors each way, and the rates that {name} expects, over bars of volume."]
    text += [f"The first {MOST_COLUMNS} of {len(columns)} columns are shown."] * (len(columns) > MOST_COLUMNS)
    return Section("Actual against expected", text if columns else ["The model uses no columns."], pictures)


def relativities(what: str, tables: RatingTables) -> Section:
    pictures = []
    for name, table in list(tables.items())[:MOST_COLUMNS]:
        keys = tables.keys_of[name]
        figures = table.drop(columns=keys).rename(columns=lambda column: column.rstrip("_"))
        figures.index = (
            pd.Index(table[keys[0]])
            if len(keys) == 1
            else pd.Index(table[keys].astype(str).agg(" / ".join, axis=1), name=name)
        )
        shown, note = (figures, "") if figures.index.dtype.kind == "f" else largest(figures[figures["volume"] > 0])
        pictures.append(picture(plots.relativities, shown, title=f"{name}{note}"))
    text = [
        f"{what} has a base rate of {tables.base_rate:,.6g}. {' '.join(tables.notes)}",
        "Whiskers and bands are 95% intervals.",
    ]
    return Section("Relativities", text[: 1 + bool(pictures)], pictures)


def credibility(tiers: Mapping[str, pd.DataFrame], variances: Mapping[str, float]) -> Section:
    text = ["Z is the weight of a level's own experience. The rest goes to its complement."]
    pictures, tables = [], []
    for name, table in list(tiers.items())[:MOST_COLUMNS]:
        if not variances.get(name):
            text.append(f"The levels of {name} differ by no more than chance, so each gets its complement.")
            continue
        shown, note = largest(table.astype({"level": str}))
        pictures += [
            picture(plots.shrinkage, table, title=f"Shrinkage in {name}"),
            picture(plots.credibility_factors, table, title=f"Z in {name}"),
        ]
        tables.append(
            listing(shown.rename(columns={"level": name, "standard_error": "s.e."}), f"{name}{note}", {"Z": ".3f"})
        )
    return Section("Credibility", text, pictures, tables)


def uncertainty(models: Mapping[str, Model], table: Dataset) -> Section:
    rows, some = [], sample_rows(table, 20_000, 0)
    for name, model in models.items():
        if hasattr(model, "uncertainty") and (parts := model.uncertainty(some))["epistemic"].notna().all():
            error = np.sqrt(parts["epistemic"].to_numpy()) / np.maximum(abs(model.predict(some)), 1e-300)
            share = parts["epistemic"].sum() / parts["total"].sum()
            rows.append((name, 1 - share, share, *np.quantile(error[parts["total"] > 0], [0.5, 0.95])))
    if not rows:
        return Section("Uncertainty", ["None of these models measures its own error. A GLM or an ensemble would."])
    names = ["model", "from chance", "from the model", "error of a typical mean", "error for the worst 5%"]
    text = (
        "A row's variance comes partly from chance (aleatoric) and partly from error in the fitted model (epistemic). "
        "Chance averages out over a book, but the model's error does not. For a stack, that part is how far "
        "its members disagree."
    )
    return Section(
        "Uncertainty", [text], (), [listing(pd.DataFrame(rows, columns=names), "", dict.fromkeys(names, ".2%"))]
    )


def how_to_repeat(table: Dataset, columns: Sequence[str], run: Mapping[str, str]) -> Section:
    libraries = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "jax", "lightgbm")
    versions = [
        f"ogive {__version__}",
        f"Python {platform.python_version()}",
        *(f"{name} {metadata.version(name)}" for name in libraries),
    ]
    described = [_described(table, name) for name in dict.fromkeys(columns) if name in table.names]
    summary = pd.DataFrame(described, columns=["column", "holds", "missing"])
    return Section(
        "To repeat this run",
        (),
        (),
        [facts({**run, "Versions": ", ".join(versions)}), listing(summary, f"The data: {len(table):,} rows")],
    )


def _described(table: Dataset, name: str) -> tuple[str, str, int]:
    missing = table.batches().reduce(lambda part: int(part.column(name).isna().sum()))
    if not table.is_numeric(name):
        return name, f"{len(table.levels(name)):,} levels", missing
    if missing == len(table):
        return name, "nothing", missing
    if table.dtype(name).kind == "M":
        dates = table.in_memory().column(name)
        return name, f"dates from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}", missing
    x = Book.by_exposure(table, None).weighted(lambda part: part.numbers(name), repeats, [name]).where(np.isfinite)
    low, high = x.extent()
    return name, f"{low:,.7g} to {high:,.7g}, with mean {x.moments()[0]:,.7g}", missing
