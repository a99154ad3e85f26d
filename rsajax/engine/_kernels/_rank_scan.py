"""Spearman's rho, and rho-a, without ranking the layers in each subset.

A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs
seen so far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum,
for a whole block of subsets at once, in whole numbers and therefore exact. The reference is ranked
afresh in each subset, as standardising there demands, but once for all layers.
"""

from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, per_subset, side_bytes, stage
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs_within, rows_at
from rsajax.measures._precision import ratio, root
from rsajax.measures._ranks import centred_ranks, order_only
from rsajax.measures._rsa import RSA

INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
PACKED_PAIRS = 255  # a packed carry, pairs⁴ / 6, fits int32 up to here: 23 conditions
STRIDE = 7  # steps fused into one loop; more spill registers
MOST_PAIRS = 2**17  # of the inventory; past this a block's table outgrows the caches


class Order(NamedTuple):
    positions: Array  # of the pairs, by ascending distance
    closes: Array  # whether this is the last of its group of equal distances; never for NaN, which is last


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    walked, within = pair_count(shape.n), pair_count(shape.size)
    fits = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    ranks = isinstance(measure, RSA) and measure.statistic in ("spearman", "rho-a") and not measure.controls
    return ranks and fits and walked <= min(3 * within**2, MOST_PAIRS)


def _prepare(layers: Geometry) -> Order:
    distances = order_only(layers.values)
    positions = jnp.argsort(distances, axis=1).astype(jnp.int32)
    ordered = jnp.take_along_axis(distances, positions, axis=1)
    following = jnp.pad(ordered[:, 1:], ((0, 0), (0, 1)), constant_values=jnp.inf)
    return Order(positions, jnp.isfinite(ordered) & (ordered != following))


def _ranks(distances: Array, different: Array, subsets: Array) -> Array:
    """`centred_ranks` [pairs, block]. Rounding keeps order, so float32 will do wherever it leaves no tie."""
    within = len(distances)
    if within > PACKED_PAIRS:
        return centred_ranks(distances, different)
    keys = stage(lambda: order_only(distances).astype(jnp.float32), subsets)
    below = reduce(jnp.add, ((key[None] < keys).astype(jnp.int32) for key in keys))  # one fused loop
    untied = jnp.all(different) & jnp.all(jnp.sum(below, axis=0, dtype=jnp.int32) == pair_count(within))
    return jax.lax.cond(untied, lambda: 2 * below - (within - 1), lambda: centred_ranks(distances, different))


def _walk_distinct(table: Array, bits: int, total: Array, orders: Order) -> tuple[Array, Array]:
    """Σ rank_x · rank_y and Σ rank_x², where no distances tie and no condition repeats."""
    low = (1 << bits) - 1

    def stride(carry: Array, positions: Array) -> tuple[Array, None]:
        seen, product = carry & low, carry & ~low  # one carry, packed like the table, makes one loop
        for position in positions:
            entry = rows_at(table, position)
            seen, product = seen + (entry & 1), product + seen * (entry & ~low)
        return seen + product, None

    layers, walked = orders.positions.shape
    steps = jnp.pad(orders.positions.T, ((0, -walked % STRIDE), (0, 0)), constant_values=walked)
    start = jnp.zeros((layers, len(total)), table.dtype)
    product = jax.lax.scan(stride, start, steps.reshape(-1, STRIDE, layers))[0] >> bits
    return 2 * product, jnp.broadcast_to((total**3 - total) // 3, product.shape)


def _walk_groups(table: Array, bits: int, total: Array, orders: Order) -> tuple[Array, Array]:
    """The same sums in general. Equal distances gather into a group, which takes its middle rank."""

    def step(carry: tuple[Array, ...], item: Order) -> tuple[tuple[Array, ...], None]:
        group, seen, product, squares = carry
        group += rows_at(table, item.positions)
        closed = jnp.where(item.closes[:, None], group, 0)
        members = closed & ((1 << bits) - 1)
        rank = 2 * seen + members - total[None]
        sums = (product + rank * (closed >> bits), squares + members * rank * rank)
        return (group - closed, seen + members, *sums), None

    start: tuple[Array, ...] = (jnp.zeros((len(orders.positions), len(total)), table.dtype),) * 4
    (_, seen, product, squares), _ = jax.lax.scan(step, start, jax.tree.map(jnp.transpose, orders), unroll=4)
    return product, jnp.where(seen == total[None], squares, 0)  # a pair left unseen was undefined


def _score(measure: Measure, orders: Order, reference: Geometry, subsets: Array) -> Array:
    assert isinstance(measure, RSA)
    positions, different = pairs_within(subsets, reference.n)
    within = len(positions)
    distances = per_subset(lambda side: measure._reduce(side, 1).values, reference, subsets)
    integer = jnp.int32 if within <= INT32_PAIRS else jnp.int64
    ranks = _ranks(distances, different, subsets).astype(integer)

    # For each pair and subset, the low bits count the pair's copies and the high bits sum their ranks.
    bits = within.bit_length()
    table = jnp.zeros((pair_count(reference.n) + 1, subsets.shape[1]), integer)  # the last row pads a stride
    entries = (ranks << bits) + different.astype(integer)
    table = table.at[positions, jnp.arange(subsets.shape[1])[None]].add(entries, mode="promise_in_bounds")
    total = jnp.sum(different, axis=0, dtype=integer)

    distinct = (within <= PACKED_PAIRS) & jnp.all(different) & jnp.all(orders.closes)
    walks = (partial(walk, table, bits, total, orders) for walk in (_walk_distinct, _walk_groups))
    product, squares = (sums.astype(distances.dtype) for sums in jax.lax.cond(distinct, *walks))
    defined = jnp.all(jnp.isfinite(distances), axis=0, where=different)
    reference_squares = jnp.where(defined, jnp.sum(ranks * ranks, axis=0, dtype=integer), 0)
    scale = root(squares * reference_squares[None].astype(squares.dtype))
    if measure.statistic == "rho-a":
        count = total[None].astype(scale.dtype)
        scale = jnp.sign(scale) * (count**3 - count) / 3
    return jnp.clip(ratio(product, scale), -1, 1)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * pair_count(shape.n) + 8 * pair_count(shape.size) + side_bytes(reference, shape)


KERNEL = Kernel("rank scan", _suits, _footprint, _prepare, _score)
