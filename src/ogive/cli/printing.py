"""Messages, progress and JSON."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd


def tell(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal, and plain lines in a log."""
    if not sys.stderr.isatty():
        yield tell
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield status.update


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has no NaN or infinity."""
    cells = table.replace([float("inf"), float("-inf")], float("nan")).astype(object)
    return [{str(k): None if pd.isna(v) else v for k, v in row.items()} for row in cells.to_dict("records")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
