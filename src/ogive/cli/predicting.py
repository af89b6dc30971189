"""`ogive predict`."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.cli.outputs import check_outputs
from ogive.cli.printing import progress
from ogive.cli.reading import Arguments, read
from ogive.data.levels import free_name
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.files.reading import answering_to
from ogive.files.writing import TABLE_SUFFIXES, write_delimited, write_table
from ogive.models import Model
from ogive.storage import load
from ogive.threads import ranges


def predict(given: Arguments) -> None:
    check_outputs({"--output": (given.output, TABLE_SUFFIXES)}, [given.file, given.model])
    levels, layers, model = _levels(given.quantiles), dict(map(_layer, given.layer or ())), load(given.model)
    if not isinstance(model, Model):
        use = "ogive price --tariff" if hasattr(model, "severity") else "its simulate method, in Python"
        raise DataError(f"{given.model} holds a {type(model).__name__}, not a model of rows. Use {use}.")
    table = read(given, model.fitted_.columns)

    def columns(part: Table) -> dict[str, Any]:
        if not levels and not layers:
            return {"mean": model.predict(part)}
        law = model.predict_distribution(part)
        added = {"mean": law.mean()} | {f"quantile_{p:.10g}": law.ppf(p) for p in levels}
        return added | {name: law.layer(*terms) for name, terms in layers.items()}

    write_beside(table, model.fitted_.columns, columns, given.output)


def write_beside(
    table: Dataset, needed: list[str], columns: Callable[[Table], Mapping[str, Any]], output: Path | None
) -> None:
    """Write the file's own columns and then new ones, a chunk at a time."""
    has_types = output is not None and output.suffix.lower() in (".xlsx", ".parquet", ".pq")
    names = table.names

    def extended(part: Table) -> pd.DataFrame:
        shown = answering_to(part, needed).in_memory()
        pieces = [
            pd.DataFrame(columns(shown.take(rows) if len(part) > 200_000 else shown))
            for rows in ranges(0, len(part), 200_000)
        ]
        assert part.views is not None
        cells = part.views.stored if has_types else part.views.written
        own = {name: cells.column(name).reset_index(drop=True) for name in names}
        added = pd.concat(pieces, ignore_index=True).rename(columns=lambda name: free_name(name, names))
        return pd.concat([pd.DataFrame(own), added], axis=1)

    def parts(update: Callable[[str, float], None]) -> Iterator[pd.DataFrame]:
        done = 0
        for frame in table.batches().stream(extended):
            update("Writing", (done := done + len(frame)) / max(len(table), 1))
            yield frame

    with progress(quiet=True) as update:
        if output is None:
            sys.stdout.flush()
            write_delimited(parts(update), sys.stdout.buffer)
        else:
            write_table(parts(update), output)


def _levels(text: str | None) -> Sequence[float]:
    try:
        levels = [float(piece) for piece in text.split(",")] if text else []
    except ValueError:
        levels = [np.nan]
    if not all(0 < p < 1 for p in levels):
        raise DataError(f"--quantiles lists numbers between 0 and 1, such as 0.5,0.99; not {text}.")
    return levels


def _layer(text: str) -> tuple[str, tuple[float, float]]:
    if not (found := re.fullmatch(r"\s*(inf|\d+\.?\d*(?:e\d+)?)\s*xs\s*(\d+\.?\d*(?:e\d+)?)\s*", text.lower())):
        raise DataError(
            f"--layer is a limit, then xs, then an attachment, such as 40000xs10000 or infxs1e6; not {text}."
        )
    return f"layer_{found[1]}xs{found[2]}", (float(found[2]), float(found[1]))
