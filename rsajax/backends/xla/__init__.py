"""The compiled back end: accelerators, gradients, a user's own measure, and CPUs without the library."""

from typing import Any

from rsajax.backends._digest import NumpyFolder
from rsajax.backends._listing import listed_subsets
from rsajax.backends._reduction import reduce_side
from rsajax.backends._seam import Backend, Sampler
from rsajax.backends.xla._sampling import random_words, sampled_subsets
from rsajax.backends.xla._scorer import Scorer
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._precision import computing


def _reduce(measure: Measure, side: Geometry, **options: Any) -> Geometry:
    with computing(built_in=False):
        return reduce_side(measure, side, **options)


BACKEND = Backend(_reduce, Sampler(random_words, sampled_subsets, listed_subsets), Scorer, NumpyFolder)
