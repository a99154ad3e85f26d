"""The back end for concrete arrays on CPU. It compiles nothing: it is NumPy and the native library."""

import numpy as np

from rsajax._threads import core_count, in_threads
from rsajax.arrays._namespace import using_numpy
from rsajax.backends import _listing
from rsajax.backends._reduction import reduce_side
from rsajax.backends._seam import Backend, Sampler
from rsajax.backends.native._spans import NativeScorer
from rsajax.cpp._library import call, library, packed
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

WIDE_VALUES = 2**20  # a side with no more values is not worth narrowing
TASK_STEPS = 2**25  # subsets × size², at a time


def _reduce(
    measure: Measure, side: Side, *, index: int, standardize: str | None = None, narrow: bool = False
) -> Side:
    with using_numpy():
        narrow &= side.values.size > WIDE_VALUES
        return reduce_side(measure, side, index=index, standardize=standardize, narrow=narrow)


def random_words(seed: np.ndarray, names: np.ndarray, widths: list[int], rows: np.ndarray) -> np.ndarray:
    words = np.empty((len(rows), sum(widths)), np.uint32)
    streams = packed(seed, np.uint32), packed(names, np.uint32), packed(widths, np.int64), len(widths)
    call(library().rsajax_random_table, *streams, packed(rows, np.uint32), len(rows), words)
    return words


def sampled_subsets(
    seed: np.ndarray, name: np.ndarray, n: int, size: int, start: int, stop: int
) -> np.ndarray:
    subsets, step = np.empty((stop - start, size), np.int32), max(16, TASK_STEPS // size**2)
    stream = packed(seed, np.uint32), packed(name, np.uint32)

    def fill(first: int) -> None:
        block = subsets[first : first + step]
        call(library().rsajax_sample_subsets, *stream, n, size, start + first, len(block), block)

    list(in_threads(fill, range(0, len(subsets), step), core_count()))
    return subsets


def listed_subsets(n: int, size: int, start: int, stop: int) -> np.ndarray:
    subsets = np.empty((stop - start, size), np.int32)
    subsets[:1] = _listing.listed_subsets(n, size, start, start + 1)
    call(library().rsajax_next_subsets, n, size, len(subsets), subsets)
    return subsets


BACKEND = Backend(_reduce, Sampler(random_words, sampled_subsets, listed_subsets), NativeScorer)
