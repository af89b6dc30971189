"""python -m benchmarks.large FOLDER [millions of rows ...]: data larger than memory, each job in a new process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import ogive as og
from ogive.sources.workers import Threads

FORMULA = "claims ~ s(age) + s(bonus) + s(vehicle_age) + fuel + cred(postcode)"
LEVELS = 20_000
EFFECTS = np.random.default_rng(0).normal(0, 0.2, LEVELS)


def part(number, rows=1_000_000):
    generator = np.random.default_rng([1, number])
    book = pd.DataFrame(
        {
            "age": generator.integers(18, 90, rows),
            "bonus": generator.integers(50, 150, rows),
            "vehicle_age": generator.integers(0, 25, rows),
            "fuel": pd.Categorical.from_codes(generator.integers(2, size=rows), ["diesel", "petrol"]),
            "postcode": generator.integers(LEVELS, size=rows),
            "exposure": generator.uniform(0.05, 1, rows).round(3),
        }
    )
    shape = np.exp(-(book["age"] - 18) / 8) + np.log(book["bonus"] / 100) - 0.01 * book["vehicle_age"]
    return book.assign(claims=generator.poisson(book["exposure"] * np.exp(-2.4 + shape + EFFECTS[book["postcode"]])))


def written(folder, millions):
    (path := folder / f"{millions}M").mkdir(parents=True, exist_ok=True)
    for number in range(millions):
        if not (file := path / f"part.{number}.parquet").exists():
            part(number).to_parquet(file, row_group_size=500_000)
    return path


def streamed(path):
    passes, stream = [], Threads.stream

    def timed(*arguments):
        start = time.perf_counter()
        yield from stream(*arguments)
        passes.append((time.perf_counter() - start, free - shutil.disk_usage(tempfile.gettempdir()).free))

    Threads.stream, free = timed, shutil.disk_usage(tempfile.gettempdir()).free
    model = og.GLM(FORMULA, family="poisson", exposure="exposure").fit(path)
    og.save(model, Path(path).parent / "model.ogive")
    seconds, disk = np.transpose(passes)
    return {
        "sd of the levels": round(model.variances_["postcode"] ** 0.5, 4),
        "passes": len(passes),
        "longest, s": round(seconds.max(), 1),
        "disk, GB": round(disk.max() / 1e9, 2),
    }


def in_memory(path):
    model = og.GLM(FORMULA, family="poisson", exposure="exposure").fit(pd.read_parquet(path))
    return {"sd of the levels": round(model.variances_["postcode"] ** 0.5, 4)}


def glum(path):
    """The same splines, unpenalised, and a ridge on the levels at the true variance, which glum cannot estimate."""
    from glum import GeneralizedLinearRegressor
    from scipy.optimize import fmin_l_bfgs_b

    # glum 3.4 still passes the argument iprint, which SciPy 1.18 has dropped.
    patch("glum._solvers.fmin_l_bfgs_b", lambda *given, iprint, **options: fmin_l_bfgs_b(*given, **options)).start()
    book = pd.read_parquet(path).astype({"postcode": "category"})
    formula = "bs(age, df=19) + bs(bonus, df=19) + bs(vehicle_age, df=19) + fuel + postcode"
    ridge = np.append(np.full(57 + 2, 1e-6), np.ones(LEVELS))
    alpha = 1 / (0.2**2 * book["exposure"].sum())
    model = GeneralizedLinearRegressor(
        family="poisson", formula=formula, alpha=alpha, l1_ratio=0, P2=ridge, solver="lbfgs", max_iter=5000
    )
    model.fit(book, book["claims"] / book["exposure"], sample_weight=book["exposure"])
    return {"iterations": int(model.n_iter_)}


def measured(name, millions, *command):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", *map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        output, (_, status, usage) = process.stdout.read().strip(), os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    figures = f"{seconds:.3g} | {seconds / millions:.2f} | {usage.ru_maxrss * 1024 / 1e9:.2f}"
    print(f"| {name} | {millions}M | {figures} | {'failed' if status else output} |", flush=True)


def main(folder, *sizes):
    folder = Path(folder)
    print("| Job | Rows | Seconds | Per million rows | Peak memory, GB | Check |\n|---|--:|--:|--:|--:|---|")
    for millions in map(int, sizes or (10, 100)):
        for job in ("streamed", "in_memory", "glum")[: 3 if millions <= 20 else 1]:
            measured(job, millions, "benchmarks.large", "--here", job, written(folder, millions))
    predict = ["predict", folder / "model.ogive", written(folder, 20), "--quantiles", "0.5,0.99"]
    measured("predict", 20, "ogive", *predict, "-o", folder / "out.parquet")


if __name__ == "__main__":
    if sys.argv[1] == "--here":
        print(json.dumps(globals()[sys.argv[2]](sys.argv[3])).strip("{}").replace('"', ""))
    else:
        main(*sys.argv[1:])
