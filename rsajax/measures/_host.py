"""A plain NumPy function inside a definition, on either back end."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.measures._arrays import in_numpy
from rsajax.measures._batched import over_batch


def on_host(function: Callable[..., Any], shape: tuple[int, ...], *matrices: Array) -> Array:
    """`function(*matrices)`, whose result has that shape. No gradient passes through it."""
    dtype = matrices[0].dtype

    def each(*batches: np.ndarray) -> np.ndarray:
        found = np.empty(batches[0].shape[:-2] + shape, dtype)
        for item in np.ndindex(batches[0].shape[:-2]):
            found[item] = function(*(own[item] for own in batches))
        return found

    if in_numpy():
        return over_batch(each, *matrices)

    # They cross as bytes, since the thread of a callback has x64 off, and would cut them to float32.
    def of_bytes(*batches: Any) -> np.ndarray:
        found = each(*(np.ascontiguousarray(own).view(dtype)[..., 0] for own in batches))
        return found[..., None].view(np.uint8)

    sent = (jax.lax.bitcast_convert_type(jax.lax.stop_gradient(own), np.uint8) for own in matrices)
    result = jax.ShapeDtypeStruct((*shape, dtype.itemsize), np.uint8)
    return jax.lax.bitcast_convert_type(
        jax.pure_callback(of_bytes, result, *sent, vmap_method="broadcast_all"), dtype
    )
