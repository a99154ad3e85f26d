"""A permutation only reorders a side's ranks, centred kernel or components, so they are computed once."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax._allowance import memory_bytes
from rsajax.arrays._namespace import each, rows_at, xp
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import ratio
from rsajax.backends._costs import NETWORK_SIZE
from rsajax.backends._families import family_of, is_procrustes
from rsajax.backends._missing import StackPair
from rsajax.backends.large._nearest import graphs_of, is_by_graphs, overlap
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._correlations import preparation
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrow
from rsajax.measures._side import Distances, Points, Side, map_batch


def is_product(stacks: StackPair) -> bool:
    """Whether each score is the inner product of a layer's `factor` and the reference's, reordered."""
    family = stacks.family
    plain = not stacks.measure._controls and "whitened" not in family.statistic
    return stacks.permuted and plain and family.name in ("ranks", "cosines", "alignment")


def factor(measure: Measure, index: int, side: Side) -> Array:
    """A layer's is [pairs], and a reference's [n, n]."""
    unit = ratio(*measure._prepared(side, index))
    if measure._compares_pairs:
        return square(unit) if index else unit
    if not index:
        return unit.ravel()[np.flatnonzero(~np.tri(side.n, dtype=bool))]
    # A layer's rows sum to 0, so the reference's diagonal can move into its pairs.
    diagonal = unit.ravel()[:: side.n + 1]
    return 2 * unit - diagonal[:, None] - diagonal[None]


def _prepared(measure: Measure, side: Side) -> Distances:
    known, family = xp.isfinite(side.values), family_of(measure)
    prepared = preparation(family.statistic, family.scale)(
        xp.where(known, side.values, 0), xp.ones(known.shape, bool)
    )
    return Distances(xp.where(known.all(), prepared, np.nan))


def simplified(stacks: StackPair) -> StackPair:
    """The same scores from a measure that has less to do for each order."""
    measure, family = stacks.measure, stacks.family
    if is_procrustes(measure):

        def shape(side: Side) -> Points:
            return Points(narrow(measure.prepare(side)))

        is_ready = isinstance(stacks.layers, Points) and not family.rank
        layers = stacks.layers if is_ready else map_batch(shape, stacks.layers)
        reference = map_batch(shape, stacks.references)
        return replace(stacks, measure=measure._with(rank=None), layers=layers, references=reference)
    if measure._controls and family.statistic in ("spearman", "soft-spearman"):
        ranked = partial(_prepared, measure)
        return replace(
            stacks,
            measure=measure._with(statistic="pearson", controls=tuple(map(ranked, measure._controls))),
            layers=map_batch(ranked, stacks.layers),
            references=map_batch(lambda side: ranked(measure._reduced(side, 1)), stacks.references),
        )
    return stacks


def prepares_once(stacks: StackPair) -> bool:
    """Whether the definition can prepare each side once, and reorder what it has prepared."""
    measure, sides = stacks.measure, (stacks.layers, stacks.references)
    is_special = (
        measure._compares_pairs or measure._controls or measure._reads_repeats or is_linear_cka(measure)
    )
    held = sum(prod(side.batch_shape) for side in sides) * measure._holds_squares * stacks.layers.n**2
    fits = uses_graphs(stacks) or 64 * held <= memory_bytes()
    return stacks.permuted and not is_special and measure.nan_policy != "omit" and fits


def uses_graphs(stacks: StackPair) -> bool:
    return is_by_graphs(stacks.measure) and stacks.layers.n > NETWORK_SIZE


def by_prepared_sides(stacks: StackPair) -> Callable[[np.ndarray, np.ndarray], bool]:
    measure, n, sides = stacks.measure, stacks.layers.n, (stacks.layers, stacks.references)
    if is_by_graphs(measure) and uses_graphs(stacks):
        prepared = [graphs_of(measure, side, index) for index, side in enumerate(sides)]
        compare: Callable[..., Any] = partial(overlap, measure, n)
    else:
        prepared = [map_batch(partial(measure._prepared, index=k), side) for k, side in enumerate(sides)]
        compare = partial(_in_orders, measure)

    def score(orders: np.ndarray, scores: np.ndarray) -> bool:
        for draw, reference, layer in np.ndindex(scores.shape[:3]):
            places = itemgetter((draw, layer)), itemgetter((draw, reference))
            scores[draw, reference, layer] = compare(*map(jax.tree.map, places, prepared), orders)
        return False

    return score


def _in_orders(measure: Measure, x: Any, y: Any, orders: np.ndarray) -> Any:
    """The matrices of a prepared side are [n, n] if the measure holds squares, and otherwise [n, d]."""

    def reordered(order: Array, leaf: Any) -> Any:
        if leaf.ndim < 2:
            return leaf
        rows = rows_at(leaf, order)
        return rows_at(rows.T, order).T if measure._holds_squares else rows

    values = sum(leaf.size for leaf in jax.tree.leaves((x, y)))
    return each(lambda order: measure.compare(x, jax.tree.map(partial(reordered, order), y)), orders, values)
