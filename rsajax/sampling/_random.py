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

from rsajax.arrays._checks import check_integer
from rsajax.arrays._precision import is_traced
from rsajax.backends import backend_for

Seed = int | np.integer | np.ndarray | jax.Array  # a whole number, or a JAX key


def seed_words(seed: Seed) -> Any:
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


def random_table(seed: np.ndarray, widths: dict[str, int], rows: Sequence[int]) -> np.ndarray:
    """Those rows of the named streams, side by side, each as wide as asked: uint32 [rows, Σ widths].

    Taken modulo m, a word's bias is below m / 2³².
    """
    names = np.array([name_words(name) for name in widths])
    numbers = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else np.array(rows)
    return backend_for().sample.words(seed, names, list(widths.values()), numbers.astype(np.uint32))
