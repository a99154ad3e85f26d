"""Scores one subset or permutation by the measure's definition. Slow, but right for every measure."""

from dataclasses import replace

import numpy as np
from jax import Array

from rsajax.arrays._namespace import rows_at, vmap, xp
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side


def score_subset(
    measure: Measure, layers: Side, reference: Side, rows: Array, present: Array | None = None
) -> Array:
    """Each layer's score on the conditions `rows`. Slots that are not `present` are padding."""
    for_rows, taken = measure._take(rows), reference.take(rows)
    if present is not None:
        taken = replace(taken, keep=present if taken.keep is None else present & taken.keep)
    return vmap(lambda layer: for_rows._score(layer.take(rows), taken, rows), layers)


def score_order(measure: Measure, layers: Side, reference: Side, order: Array) -> Array:
    """The row reorders the reference, and any controls, against layers that stay put."""

    def score(layer: Side) -> Array:
        moved = order
        if measure.nan_policy == "omit":
            # Omitted conditions stay put, so that every order scores as many as the observed one.
            omitted = ~(layer.defined() & reference.defined())
            kept_first = rows_at(order, xp.argsort(rows_at(omitted, order), stable=True))
            moved = rows_at(kept_first, xp.argsort(xp.argsort(omitted, stable=True)))
        return measure._take(moved)._score(layer, reference.take(moved))

    return vmap(score, layers)


def distinct_counts(rows: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(np.diff(np.sort(rows, axis=1), axis=1), axis=1)
