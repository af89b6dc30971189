"""Compiles a training loop once for each shape, and keeps it between runs."""

import os
import platform
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import jax
import platformdirs

#: On a CPU the steps are so small that one thread runs them fastest, which this scheduler brings about.
_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        "xla_cpu_prefer_vector_width": 512,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    },
    "gpu": {"xla_gpu_deterministic_ops": True},
}
_LOCK = threading.Lock()


def compiled(function: Callable[..., Any], fixed: tuple[Any, ...], arguments: Any) -> Callable[..., Any]:
    """`function(*fixed, *arguments)`, as a function of arguments with these shapes."""
    leaves, tree = jax.tree.flatten(arguments)
    with _LOCK:
        return _compiled(function, fixed, tuple((leaf.shape, leaf.dtype) for leaf in leaves), tree)


@lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any], fixed: tuple[Any, ...], shapes: Any, tree: Any) -> Callable[..., Any]:
    _keep_on_disk()
    arguments = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*shape) for shape in shapes])
    lowered = jax.jit(partial(function, *fixed)).lower(*arguments)
    try:
        return lowered.compile(_OPTIONS.get(jax.default_backend()))
    except jax.errors.JaxRuntimeError:
        # XLA's options come and go between releases.
        return lowered.compile()


@cache
def _keep_on_disk() -> None:
    """Turn on JAX's cache, unless the user has set it up. Machines that share a home may differ in processor."""
    folder = Path(os.environ.get("OGIVE_CACHE") or platformdirs.user_cache_dir("ogive"), "jax", platform.node())
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
