"""Spearman's rho, and rho-a, by counting, for accelerators.

Each layer's pairs are sorted once. A pair's rank in a subset is then the number of the subset's pairs that
stand before it in that order. Ties take that count at both ends of their run. There are two ways to count:

- If no row repeats a condition, each pair is one bit. A subset's pairs are those that no condition outside it
  touches. The count is that up to a word, and a population count within the word.
- Otherwise each pair has a number of copies, and the count is their running sum.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import pair_count, pairs, pairs_within
from rsajax.arrays._precision import ratio, root
from rsajax.arrays._ranks import centred_ranks, most_counted, order_only
from rsajax.backends._families import family_of
from rsajax.backends.xla._kernels._kernel import (
    INT32_PAIRS,
    Kernel,
    Shape,
    between_members,
    in_subset,
    reference_distances,
    side_bytes,
    stored,
    sums,
)
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, Side

BITS, GROUP = 32, 8  # pairs in a word of bits, and in a group of copies
# Of the inventory's pairs, for each of a subset's; past this, ranking each subset is less work.
BITS_WASTE, COPIES_WASTE = 32, 16
MOST_PAIRS = 2**21  # of a subset, so that the sum of its squared ranks fits int64
MOST_WORDS = 1024  # their running count is a triangular product
# From places in the order [..., block, layers] to the number of each subset's pairs that stand before them.
Count = Callable[[Array], Array]


class Order(NamedTuple):
    """Some layers' pairs in ascending order. Those with no distance come last."""

    table: (
        Array  # bits [n, words, layers] of the pairs that each condition is in; or the pairs [layers, pairs]
    )
    runs: Array  # [2, pairs, layers]: where each pair's run of ties starts, and where it stops
    known: Array  # [layers]: how many pairs have a distance


def _words(n: int) -> int:
    return pair_count(n) // BITS + 1  # so that the place after the last has a word


def _suits(in_bits: bool, measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    within, every, words = pair_count(shape.size), pair_count(shape.n), _words(shape.n)
    is_exact = within <= INT32_PAIRS or layers.values.dtype == jnp.float64
    fits = 64 * shape.draws * shape.layers * (every + in_bits * shape.n * words // 4) <= shape.budget
    if in_bits:
        is_cheap = shape.distinct and every <= BITS_WASTE * within and words <= MOST_WORDS
    else:
        is_cheap = every <= COPIES_WASTE * within and within <= MOST_PAIRS
    return family_of(measure).name == "ranks" and not shape.on_cpu and is_exact and fits and is_cheap


def _order(in_bits: bool, distances: Array, n: int) -> Order:
    """Of [layers, pairs]."""
    known = jnp.isfinite(distances)
    values = jnp.where(known, order_only(distances), jnp.inf)
    places = jnp.broadcast_to(jnp.arange(values.shape[1], dtype=jnp.int32), values.shape)
    ordered, table = jax.lax.sort((values, places), num_keys=1)
    starts = jax.lax.cummax(jnp.where(ordered != jnp.roll(ordered, 1, axis=1), places, 0), axis=1)
    is_last = ordered != jnp.roll(ordered, -1, axis=1)
    stops = jax.lax.cummin(jnp.where(is_last, places + 1, values.shape[1]), axis=1, reverse=True)
    layers = jnp.arange(len(distances))[None]
    ranks, *runs = (places.T.at[table.T, layers].set(found.T) for found in (places, starts, stops))
    if in_bits:
        bits = jnp.uint32(1) << (ranks % BITS).astype(jnp.uint32)
        empty = jnp.zeros((n, _words(n), len(distances)), jnp.uint32)
        table = empty.at[np.stack(pairs(n))[..., None], (ranks // BITS)[None], layers[None]].add(bits[None])
    return Order(table, jnp.stack(runs), jnp.sum(known, axis=1, dtype=jnp.int32))


def _running(counts: Array) -> Array:
    """The sum of those before each, along axis 0. A word's count is exact in bfloat16."""
    if (
        counts.shape[-1] == 1
    ):  # XLA would join the reference's product to the layers', and copy it apart again
        return jnp.cumsum(counts, axis=0) - counts
    earlier = jnp.tri(len(counts), k=-1, dtype=jnp.bfloat16)
    return jnp.tensordot(
        earlier, counts.astype(earlier.dtype), 1, precision="default", preferred_element_type=jnp.float32
    )


def _lanes(array: Array) -> Array:
    return jnp.arange(array[0].size, dtype=jnp.int32).reshape(1, *array.shape[1:])


def _at(array: Array, places: Array) -> Array:
    """Along axis 0 of [..., block, layers]. It takes one index, or XLA would store a tuple of them."""
    return rows_at(array.ravel(), places * array[0].size + _lanes(array))


def _count_bits(touched: Array, members: Array, most: int) -> Count:
    outside = jnp.where(members[:, None, :, None], np.uint32(0), touched[:, :, None])
    bits = stored(~jnp.bitwise_or.reduce(outside, axis=0))  # [words, block, layers]
    earlier = stored(_running(jax.lax.population_count(bits)))

    def before(places: Array) -> Array:
        lower = _at(bits, places >> 5) & (jnp.uint32(1) << (places & BITS - 1).astype(jnp.uint32)) - 1
        return _at(earlier, places >> 5).astype(jnp.int32) + jax.lax.population_count(lower).astype(jnp.int32)

    return before


def _count_copies(ascending: Array, members: Array, most: int) -> Count:
    """No count is above `most`, so narrow integers hold them."""
    first, second = (rows_at(members, ends).astype(np.min_scalar_type(most)) for ends in pairs(len(members)))
    copies = stored(first * second)  # [pairs, block]
    order = jnp.pad(ascending.T, ((0, GROUP - len(copies) % GROUP), (0, 0)))  # past every place that is read
    ordered = stored(_at(copies[..., None], order[:, None]))
    groups, total = ordered.reshape(-1, GROUP, *ordered.shape[1:]), partial(jnp.sum, dtype=copies.dtype)
    totals = stored(total(groups, axis=1))
    earlier = jnp.cumsum(totals, axis=0, dtype=copies.dtype) - totals
    is_before = np.tri(GROUP, k=-1, dtype=bool)[None, ..., None, None]
    running = stored(earlier[:, None] + total(jnp.where(is_before, groups[:, None], 0), axis=2))
    return lambda places: _at(running.reshape(ordered.shape), places).astype(jnp.int32)


def _products(x: Array, y: Array) -> tuple[Array, ...]:
    """Σxy and Σx². As the two halves of one integer, XLA sums them without storing x."""
    if x.dtype != jnp.int32 or jnp.result_type(int) != jnp.int64:
        return sums(x * y, x * x)
    wide = x.astype(jnp.int64)
    (both,) = sums(wide * ((wide << 32) + y))
    return both.astype(jnp.int32), (both + 2**31) >> 32


def _score(
    in_bits: bool, measure: Measure, order: Order, reference: Side, subsets: Array, size: Any
) -> Array:
    (positions, different), dtype = pairs_within(subsets, reference.n), reference.values.dtype
    positions, counted = stored(positions), between_members(different | in_bits, size).astype(bool)
    matches = subsets[:, None] == jnp.arange(reference.n, dtype=subsets.dtype)[None, :, None]
    members = stored(matches.any(axis=0) if in_bits else jnp.sum(in_subset(matches, size), 0, jnp.int32))
    count = jnp.sum(counted, axis=0, dtype=jnp.int32)[:, None]
    integer = jnp.int32 if len(positions) <= INT32_PAIRS else jnp.int64

    def ranks_in(order: Order) -> tuple[Array, Array]:
        """Twice the centred ranks [pairs, block, layers]; and whether a subset's distances are all known."""
        before = (_count_bits if in_bits else _count_copies)(order.table, members, len(positions))
        below, up_to = (before(rows_at(table, positions)) for table in order.runs)
        return below + up_to - count[None], before(order.known[None, None])[0] == count

    def of_reference() -> tuple[Array, Array]:
        if isinstance(reference, Distances) and len(positions) > most_counted():
            return ranks_in(_order(in_bits, reference.values[None], reference.n))
        distances = reference_distances(measure, reference, subsets, size)
        known = jnp.all(jnp.isfinite(distances) | ~counted, axis=0)
        return centred_ranks(distances, counted)[..., None], known[:, None]

    (x, x_known), (y, y_known) = ranks_in(order), stored(of_reference())
    x, y = (jnp.where(counted[..., None], ranks, 0).astype(integer) for ranks in (x, y))
    product, squares = (total.astype(dtype) for total in _products(x, y))
    scale = root(squares * jnp.sum(y * y, axis=0, dtype=integer).astype(dtype))
    if family_of(measure).statistic == "rho-a":
        scale = jnp.sign(scale) * (count.astype(dtype) ** 3 - count) / 3
    return jnp.clip(ratio(product, jnp.where(x_known & y_known, scale, 0)), -1, 1).T


def _footprint(in_bits: bool, layers: Side, reference: Side, shape: Shape) -> int:
    width = 2 if pair_count(shape.size) < 2**16 else 4
    counts = 16 * _words(shape.n) if in_bits else 3 * width * pair_count(shape.n)
    return counts * (shape.layers + 1) + 24 * pair_count(shape.size) + 2 * side_bytes(reference, shape)


def _prepare(in_bits: bool, layers: Side, reference: Side) -> Order:
    return _order(in_bits, layers.values, layers.n)


def _traffic(in_bits: bool, measure: Measure, shape: Shape) -> float:
    return 3 * (shape.size if in_bits else shape.n) ** 2


KERNELS = tuple(
    Kernel(
        name,
        partial(_suits, in_bits),
        partial(_footprint, in_bits),
        partial(_prepare, in_bits),
        partial(_score, in_bits),
        traffic=partial(_traffic, in_bits),
        fuses=True,
    )
    for name, in_bits in (("rank bits", True), ("rank copies", False))
)
