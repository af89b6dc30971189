"""How a network is shaped and trained."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ogive.errors import require_whole


@dataclass(frozen=True)
class Training:
    """How a network is trained. Whatever is None is set from the number of rows.

    Parameters
    ----------
    epochs : int, optional
        The most passes over the rows. With 0 the model stays at its start.
    batch_size : int, optional
    learning_rate : float, optional
        Adam's step.
    validation : float
        The share of rows held out to choose the best epoch. With 0, all `epochs` run and the last is kept.
    patience : int, optional
        How many epochs may pass without a better held-out loss.
    averaging : float, optional
        The weights that are kept are a moving average over about this many epochs. 0 turns that off.
    bins : int, optional
        The number of linear pieces that encode each number. With 1, numbers are only standardised.

    Examples
    --------
    >>> Training(epochs=100, batch_size=64, patience=10).validation
    0.15
    """

    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    validation: float = 0.15
    patience: int | None = None
    averaging: float | None = None
    bins: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("epochs", 0), ("batch_size", 1), ("patience", 1), ("bins", 1)):
            if getattr(self, name) is not None:
                require_whole(least, **{name: getattr(self, name)})
        if self.learning_rate is not None and not 0 < self.learning_rate < np.inf:
            raise ValueError(f"learning_rate is a positive number, not {self.learning_rate!r}.")
        if not 0 <= self.validation < 1 or not 0 <= (self.averaging or 0) < np.inf:
            raise ValueError("validation is a share from 0 to below 1, and averaging is zero or more.")
        if self.validation == 0 and self.epochs is None:
            raise ValueError("With no validation rows nothing stops the training, so give epochs.")

    def for_rows(self, rows: int) -> Self:
        """With every setting filled in."""
        batch = self.batch_size or int(np.clip(2 ** round(np.log2(rows / 64)), 32, 1024))
        steps = max(1.0, rows * (1 - self.validation) / batch)
        defaults: dict[str, Any] = {
            "batch_size": batch,
            "epochs": max(50, int(20_000 / steps)),
            "learning_rate": 0.006,
            "patience": max(3, int(500 / steps)),
            "averaging": max(1.0, 50 / steps),
            "bins": int(np.clip(np.sqrt(rows) / 6, 2, 24)),
        }
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})


def as_training(training: Any) -> Training:
    if isinstance(training, Training):
        return training
    if training is not None and not isinstance(training, dict):
        raise TypeError("training is an og.Training, or a dict of its arguments.")
    return Training(**(training or {}))
