"""Chooses the back end. The engine hands over work, and gets a scorer for it.

`native` serves concrete arrays on CPU. `xla` serves all else, and can serve those too. `large` serves either
with sets of rows that are too many to hold the distances between.
"""

from collections.abc import Callable
from functools import partial

from rsajax.arrays._platform import is_native
from rsajax.backends import native, xla
from rsajax.backends._host import HostScorer, without_missing
from rsajax.backends._seam import Backend, Scorer, Work
from rsajax.backends._single import score_whole
from rsajax.backends.large import LargeKernels
from rsajax.backends.large._hsic import held_values
from rsajax.measures._measure import Measure

__all__ = ["LargeKernels", "backend_for", "held_values", "score_whole", "scorer_for"]
MASKED_ROWS = 2**16  # rows scored at a time


def backend_for(measure: Measure | None = None) -> Backend:
    return native.BACKEND if (measure is None or measure._runs_in_numpy) and is_native() else xla.BACKEND


def scorer_for(work: Work) -> Scorer:
    score: Callable[[Work], Scorer] = backend_for(work.measure).score
    has_masks = work.measure.nan_policy == "omit" or any(y.sides.keep is not None for y in work.references)
    if has_masks and not work.measure.reads_mask:
        return HostScorer(
            partial(without_missing, score, work), work.rows, work.summary, MASKED_ROWS, 1, {"direct"}
        )
    return score(work)
