"""From a user's `random_state` to random numbers."""

from typing import Any

import numpy as np


def seed_of(random_state: Any) -> int | None:
    """A whole number or None as it is. A `RandomState` or a `Generator` is advanced to draw one."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return random_state  # type: ignore[no-any-return]


def generator_of(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(
        seed_of(random_state) if isinstance(random_state, np.random.RandomState) else random_state
    )
