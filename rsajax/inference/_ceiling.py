"""The noise ceiling: how well the true geometry could score against noisy references."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from rsajax.backends._reduction import reduce_side
from rsajax.conditions import _sources
from rsajax.conditions._inventory import match
from rsajax.conditions._pooling import pooled, seen_by
from rsajax.conditions._protocol import Protocol
from rsajax.measures._arrays import compiled, in_batches, vmap, xp
from rsajax.measures._checks import quote
from rsajax.measures._geometry import Geometry
from rsajax.measures._labels import as_labels, rows_of
from rsajax.measures._measure import Measure
from rsajax.measures._names import as_measure
from rsajax.measures._pairs import pairs_within, square

BLOCK_VALUES = 2**18  # subsets × references² × size², at a time


class NoiseCeiling(NamedTuple):
    lower: Any  # the mean score of each reference against the pool of the others
    upper: Any  # the same, against the pool of all


def noise_ceiling(
    references: Any,
    measure: Any = "rsa",
    *,
    subsets: Any = None,
    protocol: Protocol | None = None,
    nan_policy: str | None = None,
) -> NoiseCeiling:
    """Leave-one-out bounds on the mean score that any system can reach against several subjects.

    references: as in `sweep`: inputs by name, or one with a leading axis.
    subsets: labels [count, size], such as `result.subsets(12)`. Each bound is then [count].
    """
    measure, protocol = as_measure(measure, nan_policy), protocol or Protocol()
    sources = list(_sources.references(references, measure.nan_policy).values())
    if len(sources) < 2 or measure._controls():
        raise ValueError("a noise ceiling takes at least 2 references, and a measure without controls")
    protocol._check(sources, [measure])
    inventory = match(sources, protocol.min_tokens)
    rows = np.arange(len(inventory.labels))[None] if subsets is None else _rows(subsets, inventory.labels)
    measure._check_count(rows.shape[1])
    omit = measure.nan_policy == "omit"
    sides = [
        seen_by(measure, pooled(source, inventory, protocol, 1, omit), source, inventory, protocol, 1)
        for source in sources
    ]
    bounds = measure._evaluate(partial(_bounds, standardize=protocol.standardize_reference), sides, rows)
    return NoiseCeiling(*(bounds[0] if subsets is None else bounds.T))


def _rows(subsets: Any, labels: np.ndarray) -> np.ndarray:
    table = np.asarray(subsets, dtype=object)
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"subsets must be labels [count, size], not of shape {table.shape}")
    wanted = as_labels(table.ravel(), "subsets")
    rows = rows_of(wanted, labels)
    if (rows < 0).any():
        raise ValueError(f"subsets name {quote(np.unique(wanted[rows < 0]))}, which are not conditions")
    return rows.reshape(table.shape)


@compiled
def _bounds(measure: Measure, sides: list[Geometry], subsets: Array, *, standardize: str | None) -> Array:
    reduced = (reduce_side(measure, side, index=1, standardize=standardize) for side in sides)
    small = [jax.tree.map(lambda leaf: leaf[0], side) for side in reduced]
    count, size = len(small), subsets.shape[1]

    def one(rows: Array) -> Array:
        own = jax.tree.map(
            lambda *leaves: xp.stack(leaves), *(measure._distances(s.take(rows)) for s in small)
        )
        known = xp.isfinite(own.values).all(axis=0)
        keep = known & pairs_within(rows, small[0].n)[1]
        conditions = xp.stack([square(keep).any(axis=0)] * count)
        usable = replace(own, values=xp.where(known[None], own.values, 0), keep=conditions)
        # Row k leaves out reference k, and the last row leaves out none.
        pools = vmap(lambda members: measure._pool(usable, members, keep), 1 - xp.eye(count + 1, count))
        values = xp.where(known[None], pools.values, xp.nan)

        def score(pool: Array, reference: Geometry) -> Array:
            return measure._score(replace(pools, values=pool), reference, rows)

        lower, upper = vmap(lambda item: (score(*item), score(values[-1], item[1])), (values[:-1], own))
        return xp.stack([xp.mean(lower), xp.mean(upper)])

    return in_batches(one, subsets, BLOCK_VALUES // (count**2 * size**2))
