import os
from functools import cache
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

matplotlib.use("Agg")
# Tests run side by side, so LightGBM's threads must not spin while they wait.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OGIVE_CACHE", str(Path(__file__).parent / ".pytest_cache" / "ogive"))


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("OGIVE_DATA")
    if not folder:
        stop = pytest.fail if os.environ.get("OGIVE_REQUIRE_DATA") else pytest.skip
        stop("needs real data: set OGIVE_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def real(data_folder):
    """Reads a real data set by name."""

    @cache
    def read(name):
        parquet = data_folder / f"{name}.parquet"
        return pd.read_parquet(parquet) if parquet.exists() else pd.read_csv(data_folder / f"{name}.csv")

    return lambda name: read(name).copy()
