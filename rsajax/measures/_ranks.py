"""Average ranks, as whole numbers."""

import jax
import jax.numpy as jnp
from jax import Array

COUNTED = 400  # up to this many values, comparing all pairs beats XLA's sort on CPU


def centred_ranks(values: Array, keep: Array) -> Array:
    """Twice the centred average rank of each kept value along axis 0, and 0 for the others.

    That is the number of kept values below it, less the number above it.
    """
    values = jnp.where(keep, jax.lax.stop_gradient(values), jnp.inf)

    def by_counting(value: Array) -> Array:
        signs = (values < value[None]).astype(jnp.int32) - (values > value[None]).astype(jnp.int32)
        return jnp.sum(signs, axis=0, dtype=jnp.int32)

    def by_sorting(column: Array) -> Array:
        ordered = jnp.sort(column)
        below, up_to = (jnp.searchsorted(ordered, column, side=side) for side in ("left", "right"))
        return below + up_to - len(column)

    if len(values) <= COUNTED:
        balance = jax.lax.map(by_counting, values)
    else:
        balance = jnp.apply_along_axis(by_sorting, 0, values)
    dropped = jnp.sum(~keep, axis=0, dtype=jnp.int32, keepdims=True)
    return jnp.where(keep, balance + dropped, 0)
