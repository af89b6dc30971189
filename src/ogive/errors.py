"""The errors and the warning that ogive raises."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path


class DataError(ValueError):
    """The data cannot be used as they are. The message names the column, the rows and the cause."""


class FormulaError(ValueError):
    """A formula cannot be read."""


class FitError(DataError):
    """The data admit no finite fit, or the search for one failed."""


class FitWarning(UserWarning):
    """The fit is usable, but something in it deserves a look."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Keeps this thread's warnings in a list, in place of raising them."""
    token = _collected.set(messages := list[str]())
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Raise a `FitWarning` that points at the caller's code."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    package, frame, level = str(Path(__file__).parent), inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


def notice(message: str) -> None:
    """Say how a file was read. The command line prints each notice once."""
    logging.getLogger("ogive").info(message)


def notice_new_level(column: str, level: object) -> None:
    """Only the commands that price new rows print this, once for each column."""
    message = "Column '%s' has levels that training did not have, such as %r. They get the collective's rate."
    logging.getLogger("ogive").debug(message, column, level)


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, for a message."""
    return ", ".join(str(item) for item in items[:most]) + (", ..." if len(items) > most else "")


def require_whole(least: int = 1, **arguments: object) -> None:
    for name, value in arguments.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"{name} is a whole number, {least} or more, not {value!r}.")
