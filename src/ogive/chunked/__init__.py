"""One piece of code for rows that are in memory, on disk or on a cluster.

A `Chunked` stands for a value that exists one chunk of rows at a time. `each` applies a function to every chunk, and
`total` adds up its results. With nothing chunked among their arguments, both simply call the function.
"""

from ogive.chunked.runners import Local, Runner, active_runner
from ogive.chunked.values import (
    Bundle,
    Chunked,
    chunkwise,
    each,
    filled,
    gathered,
    is_chunked,
    kept,
    pick,
    positions,
    stream,
    summed,
    total,
)

__all__ = [
    "Bundle",
    "Chunked",
    "Local",
    "Runner",
    "active_runner",
    "chunkwise",
    "each",
    "filled",
    "gathered",
    "is_chunked",
    "kept",
    "pick",
    "positions",
    "stream",
    "summed",
    "total",
]
