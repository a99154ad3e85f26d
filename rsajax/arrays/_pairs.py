"""The condensed layout: one entry for each pair i < j, in the order of SciPy's `pdist`."""

from functools import lru_cache, partial
from math import isqrt
from typing import Any

import numpy as np
from jax import Array

from rsajax._allowance import check_bytes, memory_bytes
from rsajax.arrays._batched import over_batch
from rsajax.arrays._namespace import in_numpy, rows_at, xp

DISTANCE_BYTES, COMPARISON_BYTES = 24, 60  # measured memory per pair: for one side, and for RSA
MOST_GATHERED = 64  # conditions. NumPy fills a larger square faster than it finds where each pair stands


def pair_count(n: int) -> int:
    return n * (n - 1) // 2


def condition_count(pairs: int) -> int:
    """The inverse of `pair_count`, rounded down."""
    return (1 + isqrt(1 + 8 * pairs)) // 2


def is_triangular(count: int) -> bool:
    """Whether so many values could be the distances between 3 conditions or more."""
    return count >= 3 and pair_count(condition_count(count)) == count


def check_memory(n: int, pair_bytes: int = DISTANCE_BYTES) -> None:
    """Refuse, before allocating, if a value for each pair would not fit in memory."""
    if n > 256:
        check_bytes(
            pair_bytes * pair_count(n),
            f"{n:,} conditions have {pair_count(n):,} pairs, which",
            f"its limit is under {condition_count(memory_bytes() // pair_bytes):,} conditions, "
            "so pool the rows with rsajax.Tokens, or sample them",
        )


def _ends(n: int) -> tuple[np.ndarray, np.ndarray]:
    check_memory(n)
    first, second = np.triu_indices(n, 1)
    return first.astype(np.int32), second.astype(np.int32)


_remembered_ends = lru_cache(16)(_ends)


def pairs(n: int) -> tuple[np.ndarray, np.ndarray]:
    return _remembered_ends(n) if n <= 256 else _ends(n)


def position(i: Array, j: Array, n: int) -> Array:
    """Where the pair of i and j stands. For i == j the answer is in range but meaningless."""
    low, high = xp.minimum(i, j), xp.maximum(i, j)
    return xp.maximum(low * (2 * n - low - 3) // 2 + high - 1, 0)


def pairs_within(rows: Any, n: int) -> tuple[Array, Array]:
    """For rows [k, ...] of n: each pair's position, and whether it joins two different conditions."""
    first, second = (rows_at(rows, ends) for ends in pairs(len(rows)))
    return position(first, second, n), first != second


def both(conditions: Array) -> Array:
    """Turn a mask of conditions into a mask of pairs: those whose two conditions are both kept."""
    first, second = pairs(len(conditions))
    return conditions[first] & conditions[second]


def _filled(n: int, condensed: np.ndarray) -> np.ndarray:
    matrix = np.zeros((*condensed.shape[:-1], n, n), condensed.dtype)
    above = np.broadcast_to(~np.tri(n, dtype=bool), matrix.shape)
    matrix[above] = matrix.mT[above] = condensed.ravel()
    return matrix


def square(condensed: Array) -> Array:
    n = condition_count(len(condensed))
    if in_numpy() and n > MOST_GATHERED:
        return over_batch(partial(_filled, n), condensed)
    i, j = xp.arange(n)[:, None], xp.arange(n)[None, :]
    return xp.where(i == j, xp.zeros((), condensed.dtype), condensed[position(i, j, n)])
