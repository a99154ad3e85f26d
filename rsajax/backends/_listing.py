"""All the subsets of a size, in lexicographic order. Row i follows from its number alone."""

from functools import lru_cache
from math import comb

import numpy as np


def listed_subsets(n: int, size: int, start: int, stop: int) -> np.ndarray:
    """By the combinatorial number system."""
    remaining = comb(n, size) - 1 - np.arange(start, stop, dtype=np.int64)
    subsets = np.empty((size, len(remaining)), np.int32)
    for slot, counts in enumerate(binomials(n, size)):
        top = np.searchsorted(counts, remaining, side="right") - 1
        remaining -= counts[top]
        subsets[slot] = n - 1 - top
    return subsets.T


@lru_cache(16)
def binomials(n: int, size: int) -> np.ndarray:
    return np.array(
        [[min(comb(top, size - slot), comb(n, size)) for top in range(n)] for slot in range(size)]
    )
