"""One large set of rows, for layers × references. All that a measure does to one side is done once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import compiled, using_numpy, xp
from rsajax.arrays._pairs import COMPARISON_BYTES, check_memory, pair_count, pairs, pairs_within
from rsajax.arrays._precision import computing, inner, norm, ratio, rescaled, root
from rsajax.backends.large._nearest import nearest, overlap
from rsajax.measures._cka import centred_kernel
from rsajax.measures._correlations import preparation
from rsajax.measures._function import Declared
from rsajax.measures._measure import FEWEST_CONDITIONS, Measure
from rsajax.measures._procrustes import narrow, project
from rsajax.measures._side import Points, Side

MATRIX_BYTES = 32  # for each pair: two square matrices
WORKING_BYTES = 2**30  # of the sides that are prepared at the same time


@compiled
def unit_vector(measure: Measure, side: Side, keep: Array, *, index: int) -> Array:
    """For the families of cosines. A score is the inner product of two sides' vectors."""
    family = measure._family
    if family.name == "alignment":
        flat, (i, j) = (
            centred_kernel(side, family.statistic, family.debiased, family.scale).ravel(),
            pairs(side.n),
        )
        return ratio(xp.concatenate([2**0.5 * flat[i * side.n + j], flat[:: side.n + 1]]), norm(flat))
    distances, count = measure._reduce(side, index).values, xp.sum(keep) * 1.0
    known = xp.isfinite(distances)
    vector = preparation(family.statistic, family.scale)(xp.where(keep & known, distances, 0), keep)
    vector = xp.where((known | ~keep).all() & (count >= FEWEST_CONDITIONS), vector, np.nan)
    untied = xp.sign(norm(vector)) * ((count**3 - count) / 3) ** 0.5
    return ratio(vector, untied if family.statistic == "rho-a" else norm(vector))


def has_vectors(measure: Measure) -> bool:
    return measure._family.name in ("ranks", "cosines", "alignment") and not measure._controls


@compiled
def _prepared(measure: Measure, side: Any, keep: Array, *, index: int) -> Any:
    family = measure._family
    if has_vectors(measure):
        return unit_vector(measure, side, keep, index=index)
    if isinstance(measure, Declared):
        return measure.prepare(side, family, family.distances[index])
    if family.name == "shapes":
        return Points(narrow(project(rescaled(side.centred()), family.rank or None)))
    return measure._reduce(side, index)


@compiled
def _compared(measure: Measure, x: Any, y: Any, keep: Array) -> Array:
    if has_vectors(measure):
        cosine = xp.clip(inner(x, y), -1, 1)
        return root(cosine) if measure._family.rooted else cosine
    if isinstance(measure, Declared):
        return measure.function(x, y, measure._family)
    return measure._compare(x, y, keep)


def whole_scores(
    measure: Measure,
    layers: Sequence[Callable[[], Side]],
    references: Sequence[Callable[[], Side]],
    rows: np.ndarray,
) -> np.ndarray:
    """[references, layers], of sides that are read when they are wanted. Without references, layers serve.

    The measure is built in, and omits nothing. `rows` only shows which rows are copies.
    """
    family, n = measure._family, len(rows)
    keep, workers = np.True_, core_count()
    if family.compares_pairs or family.name == "alignment":
        check_memory(n, COMPARISON_BYTES + 8 * (1 + len(references or layers)))
        workers = max(1, min(workers, WORKING_BYTES // (COMPARISON_BYTES * pair_count(n))))
        with using_numpy():
            keep = pairs_within(rows, rows.max() + 1)[1]  # type: ignore[assignment]
    if family.name == "matrices":
        check_memory(n, MATRIX_BYTES * (3 * workers + len(references or layers)))

    def prepare(index: int, read: Callable[[], Side]) -> Any:
        measure._check_sides(side := read(), side)
        if family.name == "neighbours":
            return nearest(side, family.rank, family.distances[index])
        return _prepared(measure, side, keep, index=index)

    def column(layer: Any) -> list[Any]:
        x = prepare(0, layer) if callable(layer) else layer
        return [overlap(x, y) if family.name == "neighbours" else _compared(measure, x, y, keep) for y in ys]

    with computing(), one_blas_thread():
        ys = list(in_threads(partial(prepare, 1), references or layers, workers))
        alike = not references and family.distances[0] == family.distances[1] != "own"
        return np.array(list(in_threads(column, ys if alike else layers, workers)), float).T
