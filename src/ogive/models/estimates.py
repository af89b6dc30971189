"""Fitted attributes, which describe a model but do not drive it."""

from collections.abc import Callable
from typing import Any, NoReturn

import pandas as pd


class Estimate[T]:
    """A property that refuses to be changed, since predictions would not follow."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self.read, self.__doc__ = read, read.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> T:
        if model is None:
            raise AttributeError(f"{self.name} is set by fit.")
        value: Any = self.read(model)
        if isinstance(value, pd.Series):
            numbers = value.to_numpy(copy=True)
            numbers.flags.writeable = False
            value = pd.Series(numbers, value.index, name=value.name, copy=False)
        return value  # type: ignore[no-any-return]

    def __set__(self, model: Any, value: T) -> NoReturn:
        raise AttributeError(
            f"{self.name} reports the fit, and changing it would change no prediction. Fit again with other "
            "arguments; to impose an effect, put it in the offset."
        )
