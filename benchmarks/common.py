"""The data, the clock and the shape of a result."""

import os
import resource
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

LECTURE = ["Area", "VehGas", "Exposure", "VehPower", "VehAge", "DrivAge", "BonusMalus", "Density"]
SIZE_FORMULA = "ClaimAmount ~ " + " + ".join(LECTURE)


def read(name):
    if "OGIVE_DATA" not in os.environ:
        sys.exit("Set OGIVE_DATA to the folder of real data.")
    path = Path(os.environ["OGIVE_DATA"]) / f"{name}.parquet"
    return pd.read_parquet(path) if path.exists() else pd.read_csv(path.with_suffix(".csv"))


def split(name):
    """Training and test rows: the published split, or else a random fifth."""
    data = read(name)
    test = data.pop("Test") if "Test" in data else np.random.default_rng(0).random(len(data)) < 0.2
    data = data.drop(columns="IDpol", errors="ignore")
    return data[~test], data[test]


def matrices(name):
    """The training inputs and response, then the test ones, as the peers want them: coded and standardised."""
    response, columns = ("ClaimAmount", LECTURE) if name == "fremtpl2_severity" else ("MedHouseVal", None)
    train, test = split(name)
    both = pd.concat([train, test])
    x = both[columns] if columns else both.drop(columns=response)
    x = x.apply(lambda column: column if column.dtype.kind in "if" else pd.factorize(column, sort=True)[0]).astype(
        float
    )
    x = (x - x[: len(train)].mean()) / x[: len(train)].std(ddof=0)
    return x[: len(train)], train[response], x[len(train) :], test[response]


@dataclass
class Timing:
    first: float
    best: float
    value: object


def clock(work, repeats=3):
    """The first call, which may compile, and the best of the later ones."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        value = work()
        seconds.append(time.perf_counter() - start)
    return Timing(seconds[0], min(seconds[1:] or seconds), value)


@dataclass
class Race:
    job: str
    ours: Timing
    peer_name: str
    peer: Timing
    #: Evidence that both did the same job.
    check: str

    def row(self):
        times = f"{self.ours.best:.3g} | {self.ours.first:.3g} | {self.peer_name} | {self.peer.best:.3g}"
        return f"| {self.job} | {times} | {self.peer.best / self.ours.best:.1f} | {self.check} |"


def peak_gigabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
