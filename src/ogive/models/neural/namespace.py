"""JAX as an array namespace, with `split` arranged the way that XLA runs fastest on a CPU."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special

from ogive.arrays import Namespace


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _split(array: Any, cuts: tuple[int, ...]) -> Any:
    return jnp.split(array, cuts)


def _joined(cuts: tuple[int, ...], _: None, slopes: Any) -> Any:
    # A concatenation would fuse the pieces' gradients into one loop that cannot be vectorised.
    whole = jnp.zeros((cuts[-1] + len(slopes[-1]), *slopes[0].shape[1:]), slopes[0].dtype)
    for start, slope in zip((0, *cuts), slopes, strict=True):
        whole = jax.lax.dynamic_update_slice_in_dim(whole, slope, start, 0)
    return (whole,)


_split.defvjp(lambda array, cuts: (_split(array, cuts), None), _joined)

JAX = Namespace.of(
    jnp,
    jax.scipy.special,
    split=_split,
    sigmoid=lambda z: 0.5 + 0.5 * jnp.tanh(z / 2),
    relu=lambda z: jnp.where(z > 0, z, 0.0),
)
