"""Messages, progress and JSON."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd


def tell(message: str) -> None:
    print(message, file=sys.stderr)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.told: set[tuple[Any, ...]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (subject := (record.msg, *list(record.args or ())[:1])) not in self.told:
            self.told.add(subject)
            tell(record.getMessage())


@contextmanager
def printing_notices(of_new_levels: bool) -> Iterator[None]:
    """What the reader has to say about a file is told once, however many chunks repeat it."""
    logger, handler = logging.getLogger("ogive"), _Notices()
    logger.setLevel(logging.DEBUG if of_new_levels else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress(quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Gives a function of what is being done and, if known, the share that is finished.

    A terminal shows a bar. A log gets plain lines, unless `quiet`.
    """
    if not sys.stderr.isatty():
        yield lambda doing, share=None: None if quiet else tell(doing)
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda doing, share=None: bar.update(
            task, description=doing, completed=share, total=None if share is None else 1
        )


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has no NaN or infinity."""
    cells = table.replace([float("inf"), float("-inf")], float("nan")).astype(object)
    return [{str(k): None if pd.isna(v) else v for k, v in row.items()} for row in cells.to_dict("records")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=str))
