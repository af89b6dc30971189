"""python -m benchmarks [job ...]. Each job runs in a new process with an empty compilation cache."""

import os
import subprocess
import sys
import tempfile

from benchmarks import linear, nonlinear, uses

JOBS = {job.__name__: job for job in (*linear.JOBS, *nonlinear.JOBS, *uses.JOBS)}

if sys.argv[1:2] == ["--here"]:
    print(JOBS[sys.argv[2]]().row(), flush=True)
else:
    if unknown := set(sys.argv[1:]) - set(JOBS):
        sys.exit(f"Unknown job {unknown.pop()}. The jobs are {', '.join(JOBS)}.")
    print(
        "| Job | ogive, s | First call, s | Peer | Peer, s | Ratio | Check |\n|---|--:|--:|---|--:|--:|---|", flush=True
    )
    for name in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "OGIVE_CACHE": cache, "KERAS_BACKEND": "jax"}
            command = [sys.executable, "-m", "benchmarks", "--here", name]
            output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
            print(output.splitlines()[-1], flush=True)
