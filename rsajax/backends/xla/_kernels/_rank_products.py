"""Spearman's rho, and rho-a, as one dense product, for accelerators.

Let sign[p, q] say whether a layer's distance p is above or below its distance q, and let copies[q] count
pair q in a subset. Then sign @ copies is twice each pair's centred average rank in that subset, ties
included. Both factors are small whole numbers, so bfloat16 holds them and float32 sums them exactly.
The product does not depend on the reference, so references that are scored together share it.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import pair_count, pairs, pairs_within
from rsajax.arrays._precision import ratio, root
from rsajax.arrays._ranks import centred_ranks, order_only
from rsajax.backends._families import family_of
from rsajax.backends.xla._kernels._kernel import Kernel, Shape, between_members, in_subset, members_of
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
SIGN_BYTES = 8  # while it is made
WASTE = 16  # of the inventory's pairs, for each of a subset's; past this, ranking each subset is less work
BFLOAT16_WHOLE = 256  # it holds every whole number up to here
TILE = 16  # matrix units want their sides to be multiples of this


def _suits(measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    within, every = pair_count(shape.size), pair_count(shape.n)
    is_exact = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    fits = SIGN_BYTES * shape.draws * shape.layers * every**2 <= shape.budget and every <= WASTE * within
    return family_of(measure).name == "ranks" and not shape.on_cpu and is_exact and fits


def _prepare(layers: Side, reference: Side) -> tuple[Array, Array]:
    """Signs [q, p, layers], and which distances are known [p, layers]."""
    distances = jnp.pad(order_only(layers.values).T, ((0, -layers.values.shape[1] % TILE), (0, 0)))
    above, below = distances[None] > distances[:, None], distances[None] < distances[:, None]
    return above.astype(jnp.bfloat16) - below.astype(jnp.bfloat16), jnp.isfinite(distances)


def _ranks(signs: Array, copies: Array, positions: Array) -> Array:
    """[positions, layers], exactly. No partial sum is above the number of positions."""
    kept = jnp.bfloat16 if len(positions) <= BFLOAT16_WHOLE else jnp.float32

    def times(whole: Array) -> Array:
        product = jnp.tensordot(
            whole.astype(signs.dtype), signs, 1, precision="default", preferred_element_type=kept
        )
        return rows_at(product, positions).astype(copies.dtype)

    if len(positions) <= 2 * BFLOAT16_WHOLE:  # one pair has at most size² / 4 copies
        return times(copies)
    return times(copies % BFLOAT16_WHOLE) + times(copies - copies % BFLOAT16_WHOLE)


def _score_subset(
    measure: Measure, prepared: tuple[Array, Array], reference: Side, size: Any, rows: Array
) -> Array:
    (signs, known), (positions, different), n = prepared, pairs_within(rows, reference.n), reference.n
    integer = jnp.int32 if len(positions) <= INT32_PAIRS else jnp.int64
    different = between_members(different, size).astype(bool)
    members = jnp.sum(
        in_subset(rows[:, None] == jnp.arange(n, dtype=rows.dtype)[None], size), axis=0, dtype=integer
    )
    first, second = (rows_at(members, ends) for ends in pairs(n))
    ranks = _ranks(signs, jnp.pad(first * second, (0, len(signs) - len(first))), positions)
    ranks = jnp.where(different[:, None], ranks, 0)

    distances = measure._reduced(members_of(reference, rows, size), 1).values
    y_ranks = centred_ranks(distances, different).astype(integer)[:, None]
    product, squares, y_squares = (
        jnp.sum(terms, axis=0, dtype=integer).astype(distances.dtype)
        for terms in (ranks * y_ranks, ranks * ranks, y_ranks * y_ranks)
    )
    defined = jnp.all(
        (rows_at(known, positions) & jnp.isfinite(distances)[:, None]) | ~different[:, None], axis=0
    )
    scale = root(squares * y_squares)
    if family_of(measure).statistic == "rho-a":
        count = jnp.sum(different, dtype=distances.dtype)
        scale = jnp.sign(scale) * (count**3 - count) / 3
    return jnp.clip(ratio(product, jnp.where(defined, scale, 0)), -1, 1)


def _score(
    measure: Measure, prepared: tuple[Array, Array], reference: Side, subsets: Array, size: Any
) -> Array:
    return jax.vmap(partial(_score_subset, measure, prepared, reference, size), 1, 1)(subsets)


KERNEL = Kernel("rank products", _suits, lambda *_: 1, _prepare, _score)  # never on CPU
