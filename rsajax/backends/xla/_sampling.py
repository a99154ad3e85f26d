"""The random streams and the subsets in JAX. sampling/ says what they are."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.measures._arrays import compiled
from rsajax.measures._platform import on_cpu
from rsajax.measures._precision import computing

CPU_CHUNK, ACCELERATOR_CHUNK = 2048, 2**16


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


def random_words(seed: np.ndarray, names: np.ndarray, widths: list[int], rows: np.ndarray) -> np.ndarray:
    streams = np.repeat(np.arange(len(names), dtype=np.int32), widths)
    columns = np.concatenate([np.arange(width, dtype=np.uint32) for width in widths])
    with computing(built_in=False):
        return np.asarray(_table(seed, names, rows, streams, columns))


@compiled
def _table(seed: Array, names: Array, rows: Array, streams: Array, columns: Array) -> Array:
    def row(i: Array) -> Array:
        return jax.vmap(_word)(jax.vmap(_row_key, (None, 0, None))(seed, names, i)[streams], columns)

    return jax.vmap(row)(rows)


def sampled_subsets(
    seed: np.ndarray, name: np.ndarray, n: int, size: int, start: int, stop: int
) -> np.ndarray:
    subsets, chunk = np.empty((stop - start, size), np.int32), CPU_CHUNK if on_cpu() else ACCELERATOR_CHUNK
    with computing(built_in=False):
        for at in range(0, len(subsets), chunk):
            numbers = np.arange(start + at, start + at + chunk).astype(np.uint32)
            drawn = sample(seed, name, n, numbers, size=size)
            subsets[at : at + chunk] = np.asarray(drawn)[: len(subsets) - at]
    return subsets


@compiled
def sample(seed: Array, name: Array, n: Array, numbers: Array, *, size: int) -> Array:
    """Add one member at a time, chosen among those still free, and keep the row in order."""
    slots = jnp.arange(size, dtype=jnp.int32)
    words = jax.vmap(lambda j: jax.vmap(lambda i: _word(_row_key(seed, name, i), j))(numbers))(slots)

    def add(chosen: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        filled, word = step
        free = (word % (n - filled).astype(jnp.uint32)).astype(jnp.int32)[None]
        slot = slots[:, None]
        # chosen - slot counts the free conditions below each member.
        place = jnp.sum((slot < filled) & (chosen - slot <= free), axis=0, dtype=jnp.int32, keepdims=True)
        after = jnp.where(slot == place, free + place, jnp.roll(chosen, 1, axis=0))
        return jnp.where(slot < place, chosen, after), None

    return jax.lax.scan(add, jnp.zeros(words.shape, jnp.int32), (slots, words))[0].T
