"""Subsets of conditions, as rows of ascending indices. Row i follows from its number alone."""

from functools import cache, partial
from math import comb
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine._random import name_words, random_word, seed_words
from rsajax.measures._checks import check_integer
from rsajax.measures._platform import on_cpu
from rsajax.measures._precision import float64, is_traced

CPU_CHUNK, ACCELERATOR_CHUNK = 2048, 2**16


def sample_subsets(n: int, *, size: int = 12, count: int = 100_000, seed: Any = 0) -> Any:
    """`count` independent, uniform subsets of `size` from `n` conditions, as int32 [count, size].

    Each row ascends, and two rows may be equal. A larger count only adds rows. `seed` is an
    integer or a JAX key, and may be traced.

    >>> sample_subsets(28, size=4, count=2, seed=0).shape
    (2, 4)
    """
    check_integer("n", n, 1)
    check_integer("size", size, 1)
    check_integer("count", count, 1)
    if size > n:
        raise ValueError(f"size {size} is above the inventory of {n} conditions")
    check_listable(count, size)
    words = seed_words(seed)
    if is_traced(words):
        return _sample(
            words, name_words(f"subsets/{size}"), n, jnp.arange(count, dtype=jnp.uint32), int(size)
        )
    return sampled_subsets(words, n, int(size), 0, count)


def check_listable(count: int, size: int) -> None:
    if count * size > 2**31:
        raise ValueError(f"{count:,} subsets of {size} are more than 2**31 indices to list; ask for fewer")


def sampled_subsets(seed: np.ndarray, n: int, size: int, start: int, stop: int) -> np.ndarray:
    subsets, name = np.empty((stop - start, size), np.int32), name_words(f"subsets/{size}")
    chunk = CPU_CHUNK if on_cpu() else ACCELERATOR_CHUNK
    with float64():
        for at in range(0, len(subsets), chunk):
            numbers = np.arange(start + at, start + at + chunk).astype(np.uint32)
            subsets[at : at + chunk] = np.asarray(_sample(seed, name, n, numbers, size))[: len(subsets) - at]
    return subsets


@partial(jax.jit, static_argnames="size")
def _sample(seed: Array, name: Array, n: Array, numbers: Array, size: int) -> Array:
    """Add one member at a time, chosen among those still free, and keep the row in order."""
    slots = jnp.arange(size, dtype=jnp.int32)
    words = jax.vmap(lambda j: jax.vmap(lambda i: random_word(seed, name, i, j))(numbers))(slots)

    def add(chosen: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        filled, word = step
        free = (word % (n - filled).astype(jnp.uint32)).astype(jnp.int32)[None]
        slot = slots[:, None]
        # chosen - slot counts the free conditions below each member.
        place = jnp.sum((slot < filled) & (chosen - slot <= free), axis=0, dtype=jnp.int32, keepdims=True)
        after = jnp.where(slot == place, free + place, jnp.roll(chosen, 1, axis=0))
        return jnp.where(slot < place, chosen, after), None

    return jax.lax.scan(add, jnp.zeros(words.shape, jnp.int32), (slots, words))[0].T


def enumerate_subsets(n: int, size: int, start: int, stop: int) -> np.ndarray:
    """Rows `start` to `stop` of all subsets in lexicographic order, by the combinatorial number system."""
    remaining = comb(n, size) - 1 - np.arange(start, stop, dtype=np.int64)
    subsets = np.empty((size, len(remaining)), np.int32)
    for slot, counts in enumerate(_binomials(n, size)):
        top = np.searchsorted(counts, remaining, side="right") - 1
        remaining -= counts[top]
        subsets[slot] = n - 1 - top
    return subsets.T


@cache
def _binomials(n: int, size: int) -> np.ndarray:
    return np.array(
        [[min(comb(top, size - slot), comb(n, size)) for top in range(n)] for slot in range(size)]
    )
