"""Named random streams, addressed by position.

Entry (i, j) of a stream is a Threefry hash of the seed, the stream's name, i and j. So no chunk
size, count, precision flag or earlier use can change it.
"""

import hashlib
from collections.abc import Sequence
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


def _row_key(seed: Array, name: Array, i: Array) -> Array:
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    for word in (name[0], name[1], i):
        key = jax.random.fold_in(key, word)
    return jax.random.key_data(key)


def _word(key: Array, j: Array) -> Array:
    """The first word of `fold_in(key, j)`, written out so that XLA fuses its rounds into one loop."""
    keys = key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)
    a, b = keys[0], keys[1] + j.astype(jnp.uint32)
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a += b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + np.uint32(group)
    return a


def random_word(seed: Array, name: Array, i: Array, j: Array) -> Array:
    """One uniform uint32. Taken modulo m, its bias is below m / 2³²."""
    return _word(_row_key(seed, name, i), j)


def random_table(seed: np.ndarray, widths: dict[str, int], rows: Sequence[int]) -> np.ndarray:
    """Those rows of the named streams, side by side, each as wide as asked: uint32 [rows, Σ widths]."""
    names = np.array([name_words(name) for name in widths])
    streams = np.repeat(np.arange(len(names), dtype=np.int32), list(widths.values()))
    columns = np.concatenate([np.arange(width, dtype=np.uint32) for width in widths.values()])
    with float64():
        return np.asarray(_table(seed, names, np.array(rows, np.uint32), streams, columns))


@jax.jit
def _table(seed: Array, names: Array, rows: Array, streams: Array, columns: Array) -> Array:
    def row(i: Array) -> Array:
        return jax.vmap(_word)(jax.vmap(_row_key, (None, 0, None))(seed, names, i)[streams], columns)

    return jax.vmap(row)(rows)
