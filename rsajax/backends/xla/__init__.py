"""The compiled back end: accelerators, gradients, a user's own measure, and CPUs without the library."""

from typing import Any

import jax

from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._precision import computing
from rsajax.backends._listing import listed_subsets
from rsajax.backends._reduction import reduce_side
from rsajax.backends._seam import Backend, Sampler
from rsajax.backends.xla._sampling import random_words, sampled_subsets
from rsajax.backends.xla._scorer import XlaScorer
from rsajax.backends.xla._setup import with_rounded_count
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

SMALL = 2**22  # values; up to this many, padding costs less than compiling another shape


def _reduce(measure: Measure, side: Side, **options: Any) -> Side:
    if options.get("standardize") == "subset":  # which only marks it
        with using_numpy():
            return reduce_side(measure, jax.device_get(side), **options)
    pads = len(side.batch_shape) == 2 and side.values.size <= SMALL
    with computing(built_in=False):
        reduced = jax.device_get(reduce_side(measure, with_rounded_count(side) if pads else side, **options))
    return jax.tree.map(lambda leaf: leaf[:, : side.batch_shape[1]], reduced) if pads else reduced


BACKEND = Backend(_reduce, Sampler(random_words, sampled_subsets, listed_subsets), XlaScorer)
