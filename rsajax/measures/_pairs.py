"""The condensed layout: one entry for each pair i < j, in the order of SciPy's `pdist`."""

from math import isqrt
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array


def pair_count(n: int) -> int:
    return n * (n - 1) // 2


def condition_count(pairs: int) -> int:
    """The inverse of `pair_count`, rounded down."""
    return (1 + isqrt(1 + 8 * pairs)) // 2


def pairs(n: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(n, 1)
    return first.astype(np.int32), second.astype(np.int32)


def position(i: Array, j: Array, n: int) -> Array:
    """Where the pair of i and j stands. For i == j the answer is in range but meaningless."""
    low, high = jnp.minimum(i, j), jnp.maximum(i, j)
    return jnp.maximum(low * (2 * n - low - 3) // 2 + high - 1, 0)


def rows_at(table: Array, positions: Any) -> Array:
    """`table[positions]` without the bounds arithmetic, which would cost more than the read."""
    return jnp.asarray(table).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def pairs_within(rows: Array, n: int) -> tuple[Array, Array]:
    """For rows [k, ...] of n: each pair's position, and whether it joins two different conditions."""
    first, second = (rows_at(rows, ends) for ends in pairs(len(rows)))
    return position(first, second, n), first != second


def both(conditions: Array) -> Array:
    """From a mask of conditions, the mask of their pairs."""
    first, second = pairs(len(conditions))
    return conditions[first] & conditions[second]


def square(condensed: Array) -> Array:
    n = condition_count(len(condensed))
    i, j = jnp.arange(n)[:, None], jnp.arange(n)[None, :]
    return jnp.where(i == j, jnp.zeros((), condensed.dtype), condensed[position(i, j, n)])
