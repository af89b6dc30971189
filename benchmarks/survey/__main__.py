"""python -m benchmarks.survey [--rows 200,50000] [words that an operation's name has ...]"""

import argparse
import gc
import time
import traceback
import warnings

from benchmarks.survey import commands, distributions, models

#: An operation that would take longer than this is run on a tenth of the rows: ours, and then the peer's.
MOST_SECONDS = 45, 12


def seconds(work, may_compile):
    """The best of several calls, unless the first is slow and cannot have been compiling."""
    times = []
    while not times or (times[0] < (7 if may_compile else 0.5) and len(times) < 20 and sum(times[1:]) < 0.2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def column(prepare, sizes, most, patience):
    """A cell for each size. `prepare(rows)` gives the work to time."""
    cells, timed = [], []
    for rows in sizes:
        if timed and (fewer := min(rows, most)) <= timed[-1][0]:
            cells.append("")
            continue
        fewer = min(rows, most)
        if len(timed) > 1 and (timed[-1][1] - timed[0][1]) * fewer / timed[-1][0] > patience:
            fewer = max(rows // 10, timed[-1][0])
        try:
            timed.append((fewer, seconds(prepare(fewer), fewer <= 50_000)))
        except Exception:
            traceback.print_exc(0)
            cells.append("fails")
            continue
        cells.append(f"{float(f'{timed[-1][1]:.2g}'):g}" + f" ({fewer // 1000}k)" * (fewer < rows))
        gc.collect()
    return cells


parser = argparse.ArgumentParser()
parser.add_argument("--rows", default="200,50000,5000000")
parser.add_argument("words", nargs="*")
given = parser.parse_args()
sizes = [int(rows) for rows in given.rows.split(",")]
warnings.simplefilter("ignore")
heads = " | ".join(f"{rows:,}" for rows in sizes)
print(f"| Operation | {heads} | Beside | {heads} |\n|---|{'--:|' * len(sizes)}---|{'--:|' * len(sizes)}")
for operation in (*models.operations(), *distributions.operations(), *commands.operations()):
    if not given.words or any(word in operation.name for word in given.words):
        ours, peer = map(
            column, (operation.ours, operation.peer), [sizes] * 2, [operation.most] * 2, MOST_SECONDS, strict=False
        )
        print(f"| {operation.name} | {' | '.join(ours)} | {operation.peer_name} | {' | '.join(peer)} |", flush=True)
