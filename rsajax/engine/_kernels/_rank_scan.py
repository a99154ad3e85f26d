"""Spearman RSA without ranking the layers in each subset.

A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs
seen so far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum,
for a whole block of subsets at once, in whole numbers and therefore exact. The reference is ranked
afresh in each subset, as standardising there demands, but once for all layers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs_within
from rsajax.measures._precision import ratio, root
from rsajax.measures._ranks import centred_ranks
from rsajax.measures._rsa import RSA

INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
MOST_PAIRS = 2**17  # of the inventory; past this a block's table outgrows the caches


class Order(NamedTuple):
    positions: Array  # of the pairs, by ascending distance
    closes: Array  # whether this is the last of its group of equal distances; never for NaN, which is last


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    walked, within = pair_count(shape.n), pair_count(shape.size)
    fits = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    return isinstance(measure, RSA) and fits and walked <= min(3 * within**2, MOST_PAIRS)


def _prepare(layers: Geometry) -> Order:
    distances = jax.lax.stop_gradient(layers.values)
    positions = jnp.argsort(distances, axis=1).astype(jnp.int32)
    ordered = jnp.take_along_axis(distances, positions, axis=1)
    following = jnp.pad(ordered[:, 1:], ((0, 0), (0, 1)), constant_values=jnp.inf)
    return Order(positions, jnp.isfinite(ordered) & (ordered != following))


def _row(table: Array, position: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(table, position, keepdims=False, allow_negative_indices=False)


def _walk_distinct(table: Array, bits: int, total: Array, order: Order) -> tuple[Array, Array]:
    """Σ rank_x · rank_y and Σ rank_x², where no distances tie and no condition repeats."""

    def step(carry: tuple[Array, Array], position: Array) -> tuple[tuple[Array, Array], None]:
        seen, product = carry
        entry = _row(table, position)
        return (seen + (entry & 1), product + seen * (entry >> bits)), None

    zeros = jnp.zeros_like(total)
    (_, product), _ = jax.lax.scan(step, (zeros, zeros), order.positions, unroll=18)
    within = total.astype(jnp.result_type(float))
    return 2 * product, (within**3 - within) / 3


def _walk_groups(table: Array, bits: int, total: Array, order: Order) -> tuple[Array, Array]:
    """The same sums in general. Equal distances gather into a group, which takes its middle rank."""

    def step(carry: tuple[Array, ...], item: Order) -> tuple[tuple[Array, ...], None]:
        group, seen, product, squares = carry
        group += _row(table, item.positions)
        closed = jnp.where(item.closes, group, 0)
        members = closed & ((1 << bits) - 1)
        rank = 2 * seen + members - total
        sums = (product + rank * (closed >> bits), squares + members * rank * rank)
        return (group - closed, seen + members, *sums), None

    (_, seen, product, squares), _ = jax.lax.scan(step, (jnp.zeros_like(total),) * 4, order, unroll=6)
    return product, jnp.where(seen == total, squares, jnp.nan)  # a pair left unseen was undefined


def _score(measure: Measure, orders: Order, reference: Geometry, subsets: Array) -> Array:
    positions, different = pairs_within(subsets.T, reference.n)
    distances = jax.vmap(lambda rows: measure._reduce(reference.take(rows), 1).values, out_axes=1)(subsets)
    distances = jax.lax.optimization_barrier(distances)  # or each comparison would compute them again
    integer = jnp.int32 if len(positions) <= INT32_PAIRS else jnp.int64
    ranks = centred_ranks(distances, different).astype(integer)

    # For each pair and subset, the low bits count the pair's copies and the high bits sum their ranks.
    bits = len(positions).bit_length()
    table = jnp.zeros((pair_count(reference.n), len(subsets)), integer)
    entries = (ranks << bits) + different.astype(integer)
    table = table.at[positions, jnp.arange(len(subsets))[None]].add(entries, mode="promise_in_bounds")
    total, repeats = jnp.sum(different, axis=0, dtype=integer), ~jnp.all(different)

    def walk(order: Order) -> tuple[Array, Array]:
        return jax.lax.cond(
            repeats | ~jnp.all(order.closes),
            lambda: _walk_groups(table, bits, total, order),
            lambda: _walk_distinct(table, bits, total, order),
        )

    product, squares = (sums.astype(distances.dtype) for sums in jax.lax.map(walk, orders))
    defined = jnp.all(jnp.isfinite(distances), axis=0, where=different)
    reference_squares = jnp.where(defined, jnp.sum(ranks.astype(distances.dtype) ** 2, axis=0), jnp.nan)
    return jnp.clip(ratio(product, root(squares * reference_squares[None])), -1, 1)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * pair_count(shape.n) + 24 * pair_count(shape.size)


KERNEL = Kernel("rank scan", _suits, _footprint, _prepare, _score)
