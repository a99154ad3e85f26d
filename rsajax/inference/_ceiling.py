"""The noise ceiling: how well the true geometry could score against noisy references."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine import _sources
from rsajax.engine._conditions import match
from rsajax.engine._core import reduce_side
from rsajax.engine._named_measures import as_measure
from rsajax.engine._pooling import pooled, seen_by
from rsajax.engine._protocol import Protocol
from rsajax.measures._checks import quote
from rsajax.measures._geometry import Geometry
from rsajax.measures._labels import as_labels, rows_of
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pairs_within, square
from rsajax.measures._precision import evaluate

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
    bounds = evaluate(partial(_bounds, standardize=protocol.standardize_reference), measure, sides, rows)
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


@partial(jax.jit, static_argnames="standardize")
def _bounds(measure: Measure, sides: list[Geometry], subsets: Array, standardize: str | None) -> Array:
    small = [jax.tree.map(lambda leaf: leaf[0], reduce_side(measure, side, 1, standardize)) for side in sides]

    def one(rows: Array) -> Array:
        own = jax.tree.map(
            lambda *leaves: jnp.stack(leaves), *(measure._distances(s.take(rows)) for s in small)
        )
        known = jnp.isfinite(own.values).all(axis=0)
        keep, count = known & pairs_within(rows, small[0].n)[1], len(small)
        usable = replace(
            own,
            values=jnp.where(known[None], own.values, 0),
            keep=jnp.tile(square(keep).any(axis=0), (count, 1)),
        )
        # Row k leaves out reference k, and the last row leaves out none.
        pooled = jax.vmap(measure._pool, (None, 0, None))(usable, 1 - jnp.eye(count + 1, count), keep)
        values = jnp.where(known[None], pooled.values, jnp.nan)
        pools = jnp.stack([values[:-1], jnp.repeat(values[-1:], count, axis=0)])
        score = jax.vmap(jax.vmap(measure._score, (0, 0, None)), (0, None, None))
        return jnp.mean(score(replace(pooled, values=pools), own, rows), axis=1)

    block = max(1, BLOCK_VALUES // (len(sides) ** 2 * subsets.shape[1] ** 2))
    return jax.lax.map(one, subsets, batch_size=min(block, len(subsets)))
