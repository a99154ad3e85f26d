"""Spearman's rho, and rho-a, as one dense product, for accelerators.

Let sign[p, q] say whether a layer's distance p is above or below its distance q, and let copies[q] count
pair q in a subset. Then sign @ copies is twice each pair's centred average rank in that subset, ties
included. Both factors are small whole numbers, so bfloat16 holds them and float32 sums them exactly.
"""

import jax.numpy as jnp
from jax import Array

from rsajax.backends.xla._kernels._kernel import Kernel, Shape, per_subset, side_bytes
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs_within
from rsajax.measures._precision import ratio, root
from rsajax.measures._ranks import centred_ranks, order_only

INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
MOST_SIGNS = 2**29  # draws × layers × pairs²
BFLOAT16_WHOLE = 256  # it holds every whole number up to here
TILE = 16  # matrix units want their sides to be multiples of this


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    fits = pair_count(shape.size) <= INT32_PAIRS or layers.values.dtype == jnp.float64
    signs = shape.draws * shape.layers * pair_count(shape.n) ** 2
    return measure._family.name == "ranks" and not shape.on_cpu and fits and signs <= MOST_SIGNS


def _prepare(layers: Geometry, reference: Geometry) -> tuple[Array, Array]:
    distances = jnp.pad(order_only(layers.values), ((0, 0), (0, -layers.values.shape[1] % TILE)))
    above, below = distances[:, :, None] > distances[:, None], distances[:, :, None] < distances[:, None]
    signs = above.astype(jnp.bfloat16) - below.astype(jnp.bfloat16)
    return signs, (~jnp.isfinite(distances)).astype(jnp.bfloat16)


def _product(matrix: Array, copies: Array, within: int) -> Array:
    """Exactly, for entries of −1, 0 or 1. No partial sum is above `within`, the sum of the copies."""
    kept = jnp.bfloat16 if within <= BFLOAT16_WHOLE else jnp.float32

    def times(whole: Array) -> Array:
        product = jnp.matmul(
            matrix, whole.astype(matrix.dtype), precision="default", preferred_element_type=kept
        )
        return product.astype(copies.dtype)

    if within <= 2 * BFLOAT16_WHOLE:  # one pair has at most size² / 4 copies
        return times(copies)
    return times(copies % BFLOAT16_WHOLE) + times(copies - copies % BFLOAT16_WHOLE)


def _score(measure: Measure, prepared: tuple[Array, Array], reference: Geometry, subsets: Array) -> Array:
    (signs, unknown), (positions, different) = prepared, pairs_within(subsets, reference.n)
    within, block = positions.shape
    distances = per_subset(lambda side: measure._reduce(side, 1).values, reference, subsets)
    integer = jnp.int32 if within <= INT32_PAIRS else jnp.int64
    own = centred_ranks(distances, different).astype(integer)

    # For each pair and subset, the low bits count the pair's copies and the high bits sum their ranks.
    bits, cells = within.bit_length(), positions * block + jnp.arange(block, dtype=jnp.int32)[None]
    table, entries = jnp.zeros(signs.shape[1] * block, integer), (own << bits) + different.astype(integer)
    table = table.at[cells].add(entries, mode="promise_in_bounds", wrap_negative_indices=False)
    copies, reference_ranks = (part.reshape(-1, block) for part in (table & ((1 << bits) - 1), table >> bits))

    ranks = _product(signs, copies, within)
    product = jnp.sum(ranks * reference_ranks[None], axis=1, dtype=integer).astype(distances.dtype)
    squares = jnp.sum(copies[None] * ranks * ranks, axis=1, dtype=integer).astype(distances.dtype)
    defined = (_product(unknown, copies, within) == 0) & jnp.all(
        jnp.isfinite(distances) | ~different, axis=0
    )[None]
    scale = root(squares * jnp.sum(own * own, axis=0, dtype=integer)[None].astype(distances.dtype))
    if measure._family.statistic == "rho-a":
        count = jnp.sum(different, axis=0, dtype=distances.dtype)[None]
        scale = jnp.sign(scale) * (count**3 - count) / 3
    return jnp.clip(ratio(product, jnp.where(defined, scale, 0)), -1, 1)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * (shape.layers + 2) * pair_count(shape.n) + side_bytes(reference, shape)


KERNEL = Kernel("rank products", _suits, _footprint, _prepare, _score)
