"""What is timed, and on which rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd


@dataclass
class Operation:
    name: str
    #: Each takes a number of rows, prepares, and returns the work to time.
    ours: Callable
    peer_name: str
    peer: Callable
    most: int = 10**9


def on(data, work):
    return lambda rows: partial(work, data(rows))


NUMBERS = list("abcdef")
FACTORS = ["brand", "zone", "use"]


@lru_cache(4)
def book(rows):
    """Six continuous columns, three factors as plain strings, and a response for each family."""
    generator = np.random.default_rng(rows)
    data = pd.DataFrame(generator.normal(size=(rows, 6)), columns=NUMBERS)
    eta = 0.3 * np.sin(2 * data["a"]) + 0.2 * data["b"] + 0.1 * data["c"] * data["d"]
    for name, levels in zip(FACTORS, (min(12, rows // 40), min(300, rows // 20), 3), strict=True):
        codes = generator.integers(levels, size=rows)
        data[name] = pd.Series([f"{name} {i}" for i in range(levels)]).take(codes).array
        eta += generator.normal(0, 0.2, levels)[codes]
    mean = np.exp(eta)
    counts = generator.poisson(0.5 * mean * generator.gamma(2, 0.5, rows))
    return data.assign(
        count=counts,
        flag=(counts > 0).astype(int),
        size=generator.gamma(2, 500 * mean),
        total=generator.gamma(2 * counts, 500),
        real=eta + generator.standard_t(5, rows),
    )


@lru_cache(1)
def wide(rows):
    generator = np.random.default_rng(rows)
    data = pd.DataFrame(generator.normal(size=(max(rows, 600), 200))).add_prefix("x")
    return data.assign(count=generator.poisson(np.exp(0.1 * data.iloc[:, :10].sum(axis=1))))
