"""A chosen kernel, with the tables that it reads."""

from collections.abc import Callable
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from rsajax.arrays._namespace import NUMPY_VALUES, each, vmap
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import root
from rsajax.backends import _row_sums
from rsajax.backends._definition import distinct_counts, score_order, score_subset
from rsajax.backends._missing import StackPair
from rsajax.backends.large._whole import whole_scores
from rsajax.backends.native._choice import (
    DEFINITION,
    ROW_SUMS,
    has_no_pairs,
    is_tabled,
    needs_eigenvectors,
    shares_sides,
    width,
)
from rsajax.backends.native._permutations import by_prepared_sides, factor, prepares_once
from rsajax.cpp._library import packed
from rsajax.cpp._scoring import Prepared, SideStruct
from rsajax.measures._procrustes import narrow, narrowed
from rsajax.measures._side import Points, Side, map_batch, over_defined

# Fills the scores of rows [count, size], and returns whether any is unsure, which it marks as +inf.
Kernel = Callable[[np.ndarray, np.ndarray], bool]


def make(name: str, stacks: StackPair, size: int, count: int) -> Kernel:
    if name == DEFINITION:
        return by_prepared_sides(stacks) if prepares_once(stacks) else partial(_by_definition, stacks)
    if name == ROW_SUMS:
        return _by_row_sums(stacks)
    family, controls = stacks.family, stacks.measure._controls
    kernel = Prepared(
        kernel=name,
        statistic=family.statistic,
        draws=stacks.layers.batch_shape[0],
        n=stacks.layers.n,
        size=size,
        fewest=stacks.measure.min_conditions,
        permuted=stacks.permuted,
        crossed=stacks.crossed,
        layers=_side(name, stacks, 0, size, count),
        references=_side(name, stacks, 1, size, count),
        controls=packed([control.values for control in controls]),
        control_count=len(controls),
        known=None if stacks.known is None else packed(stacks.known),
        rank=family.rank,
        scale=float(family.scale),
        debiased=family.debiased,
    )
    return partial(_rooted, kernel) if family.rooted else kernel


def _rooted(kernel: Kernel, rows: np.ndarray, scores: np.ndarray) -> bool:
    unsure = kernel(rows, scores)
    scores[...] = root(scores)  # type: ignore[arg-type]
    return unsure


def _points(kernel: str, stacks: StackPair, index: int) -> SideStruct:
    """For a kernel that reads the points themselves. Wide layers are narrowed."""
    statistic, side = stacks.family.statistic, (stacks.layers, stacks.references)[index]
    standardize = isinstance(side, Points) and side.standardize
    if width(side) > side.n and not index and kernel != "moments":
        shrunk = (lambda item: Points(narrow(item.values))) if statistic == "overlap" else narrowed
        given, side = side, map_batch(partial(over_defined, shrunk), side)
        if statistic == "weighted":  # whose weights depend on the axes
            side = Points(np.concatenate([side.values, given.values], axis=-1))
    count = side.batch_shape[1]
    return SideStruct(points=packed(side.values), count=count, width=width(side), standardize=standardize)


def _side(kernel: str, stacks: StackPair, index: int, size: int, subsets: int) -> SideStruct:
    family, side = stacks.family, (stacks.layers, stacks.references)[index]
    count, by_cosine = side.batch_shape[1], family.statistic in ("second order", "cknna")
    distance = "cosine" if by_cosine else stacks.measure._distances[index]
    if kernel == "products":
        factors = packed(map_batch(partial(factor, stacks.measure, index), side))
        return SideStruct(**{"points" if index else "pairs": factors}, count=count)
    is_shape = kernel == "shapes" or (index and kernel in ("plane", "forms"))
    if kernel in ("spans", "moments") or (is_shape and not needs_eigenvectors(family, side)):
        return _points(kernel, stacks, index)
    described = {"count": count, "width": width(side), "distance": distance}
    if isinstance(side, Points) and side.known_squared is None:
        # A very narrow reference's distances are quicker to compute than to fetch.
        is_quick = index and kernel == "alignment" and 200 * width(side) < side.n
        if side.standardize or is_quick or not (kernel == "rank scan" or is_tabled(side, size, subsets)):
            return SideStruct(points=packed(side.values), standardize=side.standardize, **described)
        return SideStruct(pairs=packed(map_batch(lambda item: item.distances(distance), side)), **described)
    as_squares = family.name in ("alignment", "shapes", "fits", "ridged") and distance == "sqeuclidean"
    return SideStruct(pairs=packed(side.squared() if as_squares else side.values), **described)


def _by_definition(stacks: StackPair, rows: np.ndarray, scores: np.ndarray) -> bool:
    size, distinct = rows.shape[-1], distinct_counts(rows[:, 0] if stacks.crossed else rows)
    if shares_sides(stacks, size):
        _each_side_once(stacks, rows, scores)
    else:
        _in_batches(stacks, rows, scores, repeats=bool((distinct < size).any()))
    scores[..., distinct < stacks.measure.min_conditions] = np.nan
    return False


def _each_side_once(stacks: StackPair, rows: np.ndarray, scores: np.ndarray) -> None:
    def read(side: Side, place: tuple[int, int], row: np.ndarray) -> Side:
        return jax.tree.map(itemgetter(place), side).take(row)

    for draw, (number, row) in product(range(len(scores)), enumerate(rows)):
        layers, references = (
            [partial(read, side, (draw, item), row) for item in range(side.batch_shape[1])]
            for side in (stacks.layers, stacks.references)
        )
        scores[draw, ..., number] = whole_scores(stacks.measure, layers, references, row)


def _in_batches(stacks: StackPair, rows: np.ndarray, scores: np.ndarray, repeats: bool) -> None:
    measure, size = stacks.measure, rows.shape[-1]

    def score(layers: Side, reference: Side, row: Any) -> Any:
        if stacks.permuted:
            return score_order(measure, layers, reference, row)
        if repeats or measure._controls:
            return score_subset(measure, layers, reference, row)
        of_x, of_y = (row[0], row[1]) if stacks.crossed else (row, row)
        taken = reference.take(of_y)
        return vmap(lambda layer: measure._score(layer.take(of_x), taken), layers)

    values = size * max(
        size * (not has_no_pairs(stacks, size)), width(stacks.layers), width(stacks.references)
    )
    # Large layers go a few at a time, and small ones together with several rows and draws.
    step = min(scores.shape[2], max(1, NUMPY_VALUES // values))
    values *= step

    def over_rows(layers: Side, reference: Side) -> Any:
        return each(partial(score, layers, reference), rows, values)

    def over_references(draw: tuple[Side, Side]) -> Any:
        return each(partial(over_rows, draw[0]), draw[1], len(rows) * values)

    for first in range(0, scores.shape[2], step):
        layers = jax.tree.map(itemgetter(np.s_[:, first : first + step]), stacks.layers)
        found = each(over_references, (layers, stacks.references), scores.shape[1] * len(rows) * values)
        scores[:, :, first : first + step] = found.mT


def _by_row_sums(stacks: StackPair) -> Kernel:
    layers, references = jax.tree.map(itemgetter(0), (stacks.layers, stacks.references))
    each_reference = (jax.tree.map(itemgetter(k), references) for k in range(len(references.values)))
    tables = [vmap(square, _row_sums.columns(layers, reference).T) for reference in each_reference]

    def score(rows: np.ndarray, scores: np.ndarray) -> bool:
        copies = np.stack([np.bincount(row, minlength=layers.n) for row in rows], axis=1, dtype=float)
        enough = np.count_nonzero(copies, axis=0) >= stacks.measure.min_conditions
        for table, out in zip(tables, scores[0], strict=True):
            sums = (table @ copies).swapaxes(0, 1)
            found = _row_sums.alignment(sums, copies[:, None], rows.shape[1], layers)
            out[...] = np.where(enough, np.nan_to_num(found, nan=np.inf), np.nan)  # a far row is NaN here
        return bool(np.isinf(scores).any())

    return score
