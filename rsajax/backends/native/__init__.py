"""The back end for concrete arrays on CPU. It compiles nothing: it is NumPy and the native library."""

from rsajax.arrays._namespace import using_numpy
from rsajax.backends._reduction import reduce_side
from rsajax.backends._seam import Backend, Sampler
from rsajax.backends.native._sampling import listed_subsets, random_words, sampled_subsets
from rsajax.backends.native._spans import NativeScorer
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

WIDE_VALUES = 2**20  # a side with no more values is not worth narrowing


def _reduce(
    measure: Measure, side: Side, *, index: int, standardize: str | None = None, narrow: bool = False
) -> Side:
    with using_numpy():
        narrow &= side.values.size > WIDE_VALUES
        return reduce_side(measure, side, index=index, standardize=standardize, narrow=narrow)


BACKEND = Backend(_reduce, Sampler(random_words, sampled_subsets, listed_subsets), NativeScorer)
