"""Named random streams, addressed by position.

Entry (i, j) of a stream is a Threefry hash of the seed, the stream's name, i and j. So no chunk
size, count, precision flag or earlier use can change it.
"""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.measures._checks import check_integer
from rsajax.measures._precision import float64, is_traced


def seed_words(seed: Any) -> Any:
    """An integer or a JAX key as two uint32 words. The seed s and `jax.random.key(s)` are the same."""
    if isinstance(seed, jax.Array) and jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
        seed = jax.random.key_data(seed)
    if isinstance(seed, jax.Array | np.ndarray):
        if seed.shape == (2,) and seed.dtype == np.uint32:
            return seed
        if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
            raise ValueError("seed must be a whole number or a single JAX key of the default kind")
        if is_traced(seed):
            return jax.random.key_data(jax.random.key(seed, impl="threefry2x32"))
        seed = int(seed)
    check_integer("seed", seed, 0)
    if seed >= 2**64:
        raise ValueError(f"seed must be below 2**64, not {seed}")
    return np.array(divmod(int(seed), 2**32), np.uint32)


def name_words(name: str) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(name.encode()).digest()[:8], "<u4")


def random_word(seed: Array, name: Array, i: Array, j: Array) -> Array:
    """One uniform uint32. Taken modulo m, its bias is below m / 2³²."""
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    for word in (name[0], name[1], i, j):
        key = jax.random.fold_in(key, word)
    return jax.random.key_data(key)[0]


def random_table(seed: np.ndarray, widths: dict[str, int], rows: range) -> np.ndarray:
    """Those rows of the named streams, side by side, each as wide as asked: int64 [rows, Σ widths]."""
    names = np.repeat([name_words(name) for name in widths], list(widths.values()), axis=0)
    columns = np.concatenate([np.arange(width, dtype=np.uint32) for width in widths.values()])
    with float64():
        return np.asarray(_table(seed, names, np.array(rows, np.uint32), columns)).astype(np.int64)


@jax.jit
def _table(seed: Array, names: Array, rows: Array, columns: Array) -> Array:
    row = jax.vmap(random_word, (None, 0, None, 0))
    return jax.vmap(row, (None, None, 0, None))(seed, names, rows, columns)
