"""Compiles a training loop once for each shape, and keeps it between runs."""

import hashlib
import os
import platform
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from ogive.files.writing import replacing

#: On a CPU the steps are so small that one thread runs them fastest, which this scheduler brings about.
_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        "xla_cpu_prefer_vector_width": 512,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    },
    "gpu": {"xla_gpu_deterministic_ops": True},
}
#: Past this many bytes on disk, the loops that were used longest ago are deleted.
MOST_CACHED = 256 * 2**20
_LOCK = threading.Lock()


def compiled(function: Callable[..., Any], fixed: tuple[Any, ...], arguments: Any) -> Callable[..., Any]:
    """`function(*fixed, *arguments)`, as a function of arguments with these shapes."""
    leaves, tree = jax.tree.flatten(arguments)
    with _LOCK:
        return _compiled(function, fixed, tuple((leaf.shape, leaf.dtype) for leaf in leaves), tree)


@lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any], fixed: tuple[Any, ...], shapes: Any, tree: Any) -> Callable[..., Any]:
    # JAX's own disk cache can only be turned on for the whole process, and so for the user's functions too.
    arguments = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*shape) for shape in shapes])
    lowered = jax.jit(partial(function, *fixed)).lower(*arguments)
    file = _file_of(lowered)
    # Whatever keeps a stored loop from opening, compiling it again mends.
    with suppress(Exception):
        loop: Callable[..., Any] = deserialize_and_load(file.read_bytes(), lowered.in_tree, lowered.out_tree)
        with suppress(OSError):
            file.touch()
        return loop
    try:
        loop = lowered.compile(_OPTIONS.get(jax.default_backend()))
    except jax.errors.JaxRuntimeError:
        # XLA's options come and go between releases.
        loop = lowered.compile()
    with suppress(OSError, ValueError, NotImplementedError):
        _store(serialize(loop)[0], file)
    return loop


def _file_of(lowered: Any) -> Path:
    """Named for all that the machine code depends on. Machines that share a home may differ in processor."""
    device = jax.devices()[0]
    machine = platform.node(), device.device_kind, device.client.platform_version, os.environ.get("XLA_FLAGS")
    recipe = repr((lowered.as_text(), jax.__version__, _OPTIONS, machine))
    folder = os.environ.get("OGIVE_CACHE") or platformdirs.user_cache_dir("ogive")
    return Path(folder, "networks", f"{hashlib.sha256(recipe.encode()).hexdigest()}.loop")


def _store(content: bytes, file: Path) -> None:
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.write(content)
    size = 0
    for stored in sorted(file.parent.glob("*.loop"), key=lambda own: own.stat().st_mtime, reverse=True):
        size += stored.stat().st_size
        if size > MOST_CACHED:
            stored.unlink()
