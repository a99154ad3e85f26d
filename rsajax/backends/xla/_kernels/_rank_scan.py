"""Spearman's rho, and rho-a, on a CPU, without ranking the layers in each subset.

A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs
seen so far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum,
for a whole block of subsets at once, in whole numbers and therefore exact. The reference is ranked
afresh in each subset, as standardising there demands, but once for all layers.
"""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import pair_count, pairs_within
from rsajax.arrays._precision import ratio, root
from rsajax.arrays._ranks import centred_ranks, order_only
from rsajax.backends._families import family_of
from rsajax.backends.xla._kernels._kernel import (
    INT32_PAIRS,
    Kernel,
    Shape,
    between_members,
    per_subset,
    reference_distances,
    side_bytes,
    stage,
)
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

PACKED_PAIRS = 255  # a packed carry, pairs⁴ / 6, fits int32 up to here: 23 conditions
STRIDE = 7  # steps fused into one loop; more spill registers
MOST_PAIRS = 2**17  # of the inventory; past this a block's table outgrows the caches


class Order(NamedTuple):
    positions: Array  # of the pairs, by ascending distance
    backwards: Array  # the same, with each group of equal distances reversed
    closes: Array  # whether this is the last of its group; never for NaN, which is last


def _suits(measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    walked, within = pair_count(shape.n), pair_count(shape.size)
    fits = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    return (
        family_of(measure).name == "ranks"
        and shape.on_cpu
        and fits
        and walked <= min(3 * within**2, MOST_PAIRS)
    )


def _prepare(layers: Side, reference: Side) -> Order:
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
    if within > PACKED_PAIRS:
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
        with_itself = jnp.sum(copies * (table >> bits), axis=0, dtype=table.dtype, keepdims=True)
        return with_itself, jnp.sum(copies**3, axis=0, dtype=table.dtype)

    # Without repeats no pair has a copy, and the reference's centred ranks sum to 0.
    with_itself, copies_cubed = jax.lax.cond(
        jnp.all(total == within), lambda: (0 * total[None], total), among_copies
    )
    forwards = _walk(table, bits, orders.positions)

    def untied() -> tuple[Array, Array]:
        squares = (total**3 - copies_cubed) // 3
        return 2 * forwards + with_itself, jnp.broadcast_to(squares, forwards.shape)

    def tied() -> tuple[Array, Array]:
        cubes, defined = _cubes(table, bits, orders)
        return forwards + _walk(table, bits, orders.backwards) + with_itself, jnp.where(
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


def _score(measure: Measure, orders: Order, reference: Side, subsets: Array, size: Any) -> Array:
    positions, different = pairs_within(subsets, reference.n)
    within, different = len(positions), between_members(different, size).astype(bool)
    if measure._distances[1] in ("cosine", "correlation"):  # whose ties are kept for one subset at a time
        distances = reference_distances(measure, reference, subsets, size)
    else:
        distances = per_subset(lambda side: measure._reduced(side, 1).values, reference, subsets, size)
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

    sums = (
        _sums_packed(within, orders, table, bits, total)
        if within <= PACKED_PAIRS
        else _sums_by_groups(orders, table, bits, total)
    )
    product, squares = (part.astype(distances.dtype) for part in sums)
    defined = jnp.all(jnp.isfinite(distances), axis=0, where=different)
    reference_squares = jnp.where(defined, jnp.sum(ranks * ranks, axis=0, dtype=integer), 0)
    scale = root(squares * reference_squares[None].astype(squares.dtype))
    if family_of(measure).statistic == "rho-a":
        count = total[None].astype(scale.dtype)
        scale = jnp.sign(scale) * (count**3 - count) / 3
    return jnp.clip(ratio(product, scale), -1, 1)


def _footprint(layers: Side, reference: Side, shape: Shape) -> int:
    return 4 * pair_count(shape.n) + 8 * pair_count(shape.size) + side_bytes(reference, shape)


KERNEL = Kernel("rank scan", _suits, _footprint, _prepare, _score, least_block=16)
