"""Spearman's rho, and rho-a, without ranking the layers in each subset.

A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs
seen so far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum,
for a whole block of subsets at once, in whole numbers and therefore exact. The reference is ranked
afresh in each subset, as standardising there demands, but once for all layers.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import inf
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, per_subset, side_bytes, stage
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs_within, rows_at
from rsajax.measures._platform import on_cpu
from rsajax.measures._precision import ratio, root
from rsajax.measures._ranks import COUNTED, centred_ranks, order_only
from rsajax.measures._rsa import RSA

INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
PACKED_PAIRS = 255  # a packed carry, pairs⁴ / 6, fits int32 up to here: 23 conditions
STRIDE = 7  # steps fused into one loop; more spill registers
MOST_PAIRS = 2**17  # of the inventory; past this a block's table outgrows the caches


class Order(NamedTuple):
    positions: Array  # of the pairs, by ascending distance
    backwards: Array  # the same, with each group of equal distances reversed
    closes: Array  # whether this is the last of its group; never for NaN, which is last


def is_ranked(measure: Measure) -> bool:
    return isinstance(measure, RSA) and measure.statistic in ("spearman", "rho-a") and not measure.controls


def scan_cost(shape: Shape) -> float:
    """Nanoseconds a subset on one CPU core, as measured: the walks, and ranking the reference."""
    walked, within = pair_count(shape.n), pair_count(shape.size)
    packed = within <= PACKED_PAIRS
    ranking = within * (5 + (0.04 * within if packed else 0.4 * within if within <= COUNTED else 300))
    step = 0.2 if packed else 0.7 if within <= INT32_PAIRS else 2
    return walked * (shape.layers * step + 0.5) + ranking if walked <= MOST_PAIRS else inf


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    walked, within = pair_count(shape.n), pair_count(shape.size)
    fits = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    worthwhile = walked <= 3 * within**2 or not shape.traced  # untraced, the host sort has had its turn
    return is_ranked(measure) and shape.on_cpu and fits and worthwhile and walked <= MOST_PAIRS


def _prepare(layers: Geometry, reference: Geometry) -> Order:
    distances = order_only(layers.values)
    positions = jnp.argsort(distances, axis=1).astype(jnp.int32)
    ordered = jnp.take_along_axis(distances, positions, axis=1)
    ends = ordered != jnp.pad(ordered[:, 1:], ((0, 0), (0, 1)), constant_values=jnp.nan)
    places = jnp.arange(distances.shape[1], dtype=jnp.int32)[None]
    first = jax.lax.cummax(jnp.where(jnp.roll(ends, 1, axis=1), places, 0), axis=1)
    last = jax.lax.cummin(jnp.where(ends, places, places.size), axis=1, reverse=True)
    return Order(
        positions, jnp.take_along_axis(positions, first + last - places, axis=1), jnp.isfinite(ordered) & ends
    )


def _ranks(distances: Array, different: Array, subsets: Array) -> Array:
    """`centred_ranks` in one fused loop. Rounding keeps order, so float32 will do if it leaves no tie."""
    within = len(distances)
    if within > PACKED_PAIRS or not on_cpu():
        return centred_ranks(distances, different)

    def with_ties() -> Array:
        keys = stage(
            lambda: jnp.where(different, order_only(distances), jnp.nan), subsets
        )  # NaN is on neither side
        return reduce(
            jnp.add,
            ((key[None] < keys).astype(jnp.int32) - (key[None] > keys).astype(jnp.int32) for key in keys),
        )

    keys = stage(lambda: order_only(distances).astype(jnp.float32), subsets)
    below = reduce(jnp.add, ((key[None] < keys).astype(jnp.int32) for key in keys))
    untied = jnp.all(different) & jnp.all(jnp.sum(below, axis=0, dtype=jnp.int32) == pair_count(within))
    return jax.lax.cond(untied, lambda: 2 * below - (within - 1), with_ties)


def _strides(steps: Array, padding: int) -> Array:
    return jnp.pad(steps.T, ((0, -steps.shape[1] % STRIDE), (0, 0)), constant_values=padding).reshape(
        -1, STRIDE, len(steps)
    )


def _walk(table: Array, bits: int, positions: Array) -> Array:
    """Σ rank_y × (the copies of pairs walked before). One carry, packed like the table, makes one loop."""
    low = (1 << bits) - 1

    def stride(carry: Array, steps: Array) -> tuple[Array, None]:
        seen, product = carry & low, carry & ~low
        for position in steps:
            entry = rows_at(table, position)
            seen, product = seen + (entry & low), product + seen * (entry & ~low)
        return seen + product, None

    start = jnp.zeros((len(positions), table.shape[1]), table.dtype)
    return jax.lax.scan(stride, start, _strides(positions, len(table) - 1))[0] >> bits


def _cubes(table: Array, bits: int, orders: Order) -> tuple[Array, Array]:
    """Σ size³ over the groups of equal distances; and whether all closed, as an undefined one does not."""
    low, copies = (1 << bits) - 1, table.astype(jnp.uint32)

    def stride(carry: Array, steps: tuple[Array, Array]) -> tuple[Array, None]:
        group, cubes = carry & low, carry >> bits
        for position, closes in zip(*steps, strict=True):
            group += rows_at(copies, position) & low
            closed = group * closes[:, None]
            group, cubes = group - closed, cubes + closed * closed * closed
        return group + (cubes << bits), None

    steps = _strides(orders.positions, len(table) - 1), _strides(orders.closes.astype(jnp.uint32), 0)
    carry = jax.lax.scan(stride, jnp.zeros((len(orders.positions), table.shape[1]), jnp.uint32), steps)[0]
    return (carry >> bits).astype(table.dtype), carry & low == 0


def _sums_packed(within: int, orders: Order, table: Array, bits: int, total: Array) -> tuple[Array, Array]:
    """An average rank is the mean of the ranks with ties taken forwards and backwards."""

    def among_copies() -> tuple[Array, Array]:
        copies = table & ((1 << bits) - 1)
        own = jnp.sum(copies * (table >> bits), axis=0, dtype=table.dtype, keepdims=True)
        return own, jnp.sum(copies**3, axis=0, dtype=table.dtype)

    # Without repeats no pair has a copy, and the reference's centred ranks sum to 0.
    own, copies_cubed = jax.lax.cond(jnp.all(total == within), lambda: (0 * total[None], total), among_copies)
    forwards = _walk(table, bits, orders.positions)

    def untied() -> tuple[Array, Array]:
        squares = (total**3 - copies_cubed) // 3
        return 2 * forwards + own, jnp.broadcast_to(squares, forwards.shape)

    def tied() -> tuple[Array, Array]:
        cubes, defined = _cubes(table, bits, orders)
        return forwards + _walk(table, bits, orders.backwards) + own, jnp.where(
            defined, (total[None] ** 3 - cubes) // 3, 0
        )

    return jax.lax.cond(jnp.all(orders.closes), untied, tied)


def _sums_by_groups(orders: Order, table: Array, bits: int, total: Array) -> tuple[Array, Array]:
    """For sums too large to pack. Equal distances gather into a group, which takes its middle rank."""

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


def _score(measure: RSA, orders: Order, reference: Geometry, subsets: Array) -> Array:
    within = pair_count(len(subsets))
    sums = partial(_sums_packed, within) if within <= PACKED_PAIRS else _sums_by_groups
    return score_from_table(measure, reference, subsets, partial(sums, orders))


def score_from_table(
    measure: RSA, reference: Geometry, subsets: Array, sums: Callable[..., tuple[Array, Array]]
) -> Array:
    """Rank the reference, and have `sums` find Σ rank_x · rank_y and Σ rank_x², which is 0 if undefined."""
    positions, different = pairs_within(subsets, reference.n)
    within = len(positions)
    distances = per_subset(lambda side: measure._reduce(side, 1).values, reference, subsets)
    integer = jnp.int32 if within <= INT32_PAIRS else jnp.int64
    ranks = _ranks(distances, different, subsets).astype(integer)

    # For each pair and subset, the low bits count the pair's copies and the high bits sum their ranks.
    bits = within.bit_length()
    block, entries = subsets.shape[1], (ranks << bits) + different.astype(integer)
    cells = positions * block + jnp.arange(block, dtype=jnp.int32)[None]
    table = jnp.zeros((pair_count(reference.n) + 1) * block, integer)  # the last row pads a stride
    table = (
        table.at[cells].add(entries, mode="promise_in_bounds", wrap_negative_indices=False).reshape(-1, block)
    )
    total = jnp.sum(different, axis=0, dtype=integer)

    product, squares = (own.astype(distances.dtype) for own in sums(table, bits, total))
    defined = jnp.all(jnp.isfinite(distances), axis=0, where=different)
    reference_squares = jnp.where(defined, jnp.sum(ranks * ranks, axis=0, dtype=integer), 0)
    scale = root(squares * reference_squares[None].astype(squares.dtype))
    if measure.statistic == "rho-a":
        count = total[None].astype(scale.dtype)
        scale = jnp.sign(scale) * (count**3 - count) / 3
    return jnp.clip(ratio(product, scale), -1, 1)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * pair_count(shape.n) + 8 * pair_count(shape.size) + side_bytes(reference, shape)


KERNEL = Kernel("rank scan", _suits, _footprint, _prepare, _score, least_block=16)
