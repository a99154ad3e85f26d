"""A chosen kernel, with the tables that it reads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from rsajax.backends import _row_sums
from rsajax.backends._definition import distinct_counts, score_order, score_subset
from rsajax.backends.native._choice import DEFINITION, ROW_SUMS, needs_eigenvectors, width
from rsajax.backends.native._comparison import Comparison
from rsajax.backends.native._permutations import factor
from rsajax.cpp._library import packed
from rsajax.cpp._scoring import Prepared, Side
from rsajax.measures._arrays import NUMPY_VALUES, each, vmap
from rsajax.measures._geometry import Geometry, Points, map_batch, over_defined
from rsajax.measures._pairs import square
from rsajax.measures._procrustes import narrowed

# From rows [count, size], it fills scores [draws, layers, count], and says whether any is +inf, for unsure.
Kernel = Callable[[np.ndarray, np.ndarray], bool]


def make(name: str, own: Comparison, size: int) -> Kernel:
    if name == DEFINITION:
        return partial(_by_definition, own)
    if name == ROW_SUMS:
        return _by_row_sums(own)
    family, controls = own.measure._family, own.measure._controls()
    return Prepared(
        kernel=name,
        statistic=family.statistic,
        draws=own.layers.batch_shape[0],
        n=own.layers.n,
        size=size,
        fewest=own.measure.min_conditions,
        permuted=own.permuted,
        layers=_side(name, own, 0),
        references=_side(name, own, 1),
        controls=packed([control.values for control in controls]),
        control_count=len(controls),
        known=None if own.known is None else packed(own.known),
        rank=family.rank,
        scale=float(family.scale),
        debiased=family.debiased,
    )


def _side(kernel: str, own: Comparison, index: int) -> Side:
    family, side = own.measure._family, (own.layers, own.reference)[index]
    count, distance = 1 if index else side.batch_shape[1], family.distances[index]
    standardize = isinstance(side, Points) and side.standardize
    if kernel == "products":
        return Side(pairs=packed(map_batch(partial(factor, own.measure, index), side)), count=count)
    if family.name == "shapes" and not needs_eigenvectors(family, side) and (index or kernel != "plane"):
        side = (
            map_batch(partial(over_defined, narrowed), side) if width(side) > side.n and not index else side
        )
        return Side(points=packed(side.values), count=count, width=width(side), standardize=standardize)
    described = {"count": count, "width": width(side), "distance": distance}
    if standardize or (index and family.name == "alignment" and width(side)):
        return Side(points=packed(side.values), standardize=standardize, **described)
    if isinstance(side, Points) and side.known_squared is None:
        return Side(pairs=packed(map_batch(lambda item: item.distances(distance), side)), **described)
    return Side(pairs=packed(side.values if own.measure._compares_pairs else side.squared()), **described)


def _by_definition(own: Comparison, rows: np.ndarray, scores: np.ndarray) -> bool:
    score, size = partial(score_order if own.permuted else score_subset, own.measure), rows.shape[1]
    values = size * max(size, width(own.layers), width(own.reference))
    # Large layers go a few at a time, and small ones together with several rows and draws.
    step = min(scores.shape[1], max(1, NUMPY_VALUES // values))
    for first in range(0, scores.shape[1], step):
        layers = jax.tree.map(lambda leaf, first=first: leaf[:, first : first + step], own.layers)

        def over_rows(draw: tuple[Geometry, Geometry]) -> Any:
            return each(partial(score, *draw), rows, step * values)

        found = each(over_rows, (layers, own.reference), len(rows) * step * values)
        scores[:, first : first + step] = found.mT
    scores[..., distinct_counts(rows) < own.measure.min_conditions] = np.nan
    return False


def _by_row_sums(own: Comparison) -> Kernel:
    layers, reference = jax.tree.map(lambda leaf: leaf[0], (own.layers, own.reference))
    table, n = vmap(square, _row_sums.columns(layers, reference).T), layers.n

    def score(rows: np.ndarray, scores: np.ndarray) -> bool:
        copies = np.stack([np.bincount(row, minlength=n) for row in rows], axis=1, dtype=float)
        found = _row_sums.alignment((table @ copies).swapaxes(0, 1), copies[:, None], rows.shape[1], layers)
        enough = np.count_nonzero(copies, axis=0) >= own.measure.min_conditions
        scores[0] = np.where(enough, np.nan_to_num(found, nan=np.inf), np.nan)  # a far row is NaN here
        return bool(np.isinf(scores).any())

    return score
