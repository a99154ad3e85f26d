"""Chooses the back end. The engine hands over work, and gets a scorer for it.

`native` serves concrete arrays, unless the work repays an accelerator. `xla` serves all else, and can serve
those too. `large` serves either with sets of rows that are too many to hold the distances between.
"""

from functools import partial
from math import prod
from typing import Any

import numpy as np
from jax import Array

from rsajax.arrays._namespace import compiled
from rsajax.arrays._platform import is_choice_open, is_native
from rsajax.arrays._precision import computing, evaluate, is_traced
from rsajax.backends import native, xla
from rsajax.backends._families import family_of
from rsajax.backends._host import HostScorer, without_missing
from rsajax.backends._payoff import SCORE_SECONDS, program_of, repays_device, repays_products
from rsajax.backends._seam import Backend, Scorer, Work
from rsajax.backends.large import LargeKernels
from rsajax.backends.large._hsic import held_values
from rsajax.backends.large._nearest import graphs_of, is_by_graphs, overlap
from rsajax.backends.native._spans import NativeScorer
from rsajax.backends.xla._estimate import device_seconds
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, map_batch

__all__ = ["LargeKernels", "backend_for", "held_values", "score_whole", "scorer_for"]
MOST_IN_A_MATRIX = 512  # conditions; past this, neighbours are found without an n × n matrix
MASKED_ROWS = 2**16  # rows scored at a time


def backend_for(measure: Measure | None = None) -> Backend:
    return native.BACKEND if (measure is None or measure._runs_in_numpy) and is_native() else xla.BACKEND


def _soonest(work: Work) -> Scorer:
    scorer = backend_for(work.measure).score(work)
    if is_choice_open() and isinstance(scorer, NativeScorer):
        rows, sides = work.rows, [stack.sides for stack in (*work.layers, *work.references)]
        program = program_of(work.measure, sides), rows.size, rows.count, rows.permuted, bool(work.summary)
        on_host = scorer.seconds + prod(work.shape) * rows.count * SCORE_SECONDS / scorer.workers
        if repays_device(program, on_host, partial(device_seconds, work)):
            return xla.BACKEND.score(work)
    return scorer


def scorer_for(work: Work) -> Scorer:
    has_masks = work.measure.nan_policy == "omit" or any(y.sides.keep is not None for y in work.references)
    if has_masks and not work.measure.reads_mask:
        return HostScorer(
            partial(without_missing, _soonest, work), work.rows, work.summary, MASKED_ROWS, 1, {"direct"}
        )
    return _soonest(work)


@compiled
def _by_definition(measure: Measure, x: Side, y: Side) -> Array:
    return map_batch(measure._score, x, y)


def _is_heavy(measure: Measure, x: Side, y: Side) -> bool:
    """By the products of the features, which for a measure of pairs are those of all the rows."""
    if not is_choice_open() or is_traced(x, y) or not family_of(measure).name:
        return False
    columns = sum(side.values.shape[-1] for side in (x, y) if isinstance(side, Points))
    count = prod(np.broadcast_shapes(x.batch_shape, y.batch_shape))
    depth = x.n if measure._compares_pairs else min(x.n, columns)
    return repays_products(program_of(measure, x, y), x.n, count * columns, depth)


def score_whole(measure: Measure, x: Side, y: Side) -> Any:
    """One comparison of two whole sides, whose leading axes broadcast."""
    is_plain = y.keep is None and measure.nan_policy != "omit"
    if not is_by_graphs(measure) or x.n <= MOST_IN_A_MATRIX or not is_plain or is_traced(x, y):
        on_host = measure._runs_in_numpy and not _is_heavy(measure, x, y)
        return evaluate(_by_definition, measure, x, y, built_in=on_host)
    with computing():
        graphs = graphs_of(measure, x, 0), graphs_of(measure, y, 1)
    return np.vectorize(partial(overlap, measure, x.n), [float])(*graphs)[()]
