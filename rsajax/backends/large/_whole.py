"""One large set of rows, for layers × references. Each side is prepared once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import compiled, using_numpy
from rsajax.arrays._pairs import COMPARISON_BYTES, check_memory, pair_count, pairs_within
from rsajax.arrays._precision import computing
from rsajax.backends._families import family_of, is_procrustes
from rsajax.backends.large._nearest import is_by_graphs, nearest, overlap
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrow
from rsajax.measures._side import CUSTOM, Side

MATRIX_BYTES = 32  # for each pair: two square matrices
WORKING_BYTES = 2**30  # of the sides that are prepared at the same time


@compiled
def _prepared(measure: Measure, side: Side, *, index: int) -> Any:
    prepared = measure._prepared(side, index)
    return narrow(prepared) if is_procrustes(measure) else prepared  # or each comparison would narrow it


@compiled
def _compared(measure: Measure, x: Any, y: Any) -> Array:
    return measure.compare(x, y)


def whole_scores(
    measure: Measure,
    layers: Sequence[Callable[[], Side]],
    references: Sequence[Callable[[], Side]],
    rows: np.ndarray,
) -> np.ndarray:
    """[references, layers], of sides that are read when they are wanted. Without references, layers serve.

    The measure is built in, and omits nothing. `rows` only shows which rows are copies.
    """
    family, n, held = family_of(measure), len(rows), len(references or layers)
    counted, workers = None, core_count()
    if measure._compares_pairs or family.name == "alignment":
        check_memory(n, COMPARISON_BYTES + (8 if measure._compares_pairs else 16) * (1 + held))
        workers = max(1, min(workers, WORKING_BYTES // (COMPARISON_BYTES * pair_count(n))))
    elif measure._holds_squares and not is_by_graphs(measure):
        check_memory(n, MATRIX_BYTES * (3 * workers + held))
    if measure._reads_repeats and len(np.unique(rows)) < n:
        with using_numpy():
            counted = pairs_within(rows, rows.max() + 1)[1]

    def prepare(index: int, read: Callable[[], Side]) -> Any:
        if is_by_graphs(measure):
            return nearest(read(), measure.k, measure._distances[index])
        return _prepared(measure, replace(read(), counted=counted), index=index)

    def column(layer: Any) -> list[Any]:
        x = prepare(0, layer) if callable(layer) else layer
        return [overlap(measure, n, x, y) if is_by_graphs(measure) else _compared(measure, x, y) for y in ys]

    with computing(), one_blas_thread():
        ys = list(in_threads(partial(prepare, 1), references or layers, workers))
        are_alike = not references and measure._distances[0] == measure._distances[1] != CUSTOM
        return np.array(list(in_threads(column, ys if are_alike else layers, workers)), float).T
