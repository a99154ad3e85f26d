"""Spearman's rho, and rho-a, as one dense product, for accelerators.

Let sign[p, q] say whether a layer's distance p is above or below its distance q, and let copies[q] count
pair q in a subset. Then sign @ copies is twice each pair's centred average rank in that subset, ties
included. Both factors are small whole numbers, so bfloat16 holds them and float32 sums them exactly.
"""

import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, side_bytes
from rsajax.engine._kernels._rank_scan import INT32_PAIRS, is_ranked, score_from_table
from rsajax.measures._geometry import Geometry
from rsajax.measures._pairs import pair_count
from rsajax.measures._ranks import order_only
from rsajax.measures._rsa import RSA

MOST_SIGNS = 2**29  # draws × layers × pairs²
BFLOAT16_WHOLE = 256  # it holds every whole number up to here
TILE = 16  # matrix units want their sides to be multiples of this


def _suits(measure: RSA, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    fits = pair_count(shape.size) <= INT32_PAIRS or layers.values.dtype == jnp.float64
    signs = shape.draws * shape.layers * pair_count(shape.n) ** 2
    return is_ranked(measure) and not shape.on_cpu and fits and signs <= MOST_SIGNS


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


def _score(measure: RSA, prepared: tuple[Array, Array], reference: Geometry, subsets: Array) -> Array:
    (signs, unknown), within = prepared, pair_count(len(subsets))

    def sums(table: Array, bits: int, total: Array) -> tuple[Array, Array]:
        table = jnp.pad(table[:-1], ((0, signs.shape[1] + 1 - len(table)), (0, 0)))
        copies, reference_ranks = table & ((1 << bits) - 1), table >> bits
        ranks = _product(signs, copies, within)
        squares = jnp.sum(copies[None] * ranks * ranks, axis=1, dtype=table.dtype)
        product = jnp.sum(ranks * reference_ranks[None], axis=1, dtype=table.dtype)
        return product, jnp.where(_product(unknown, copies, within) > 0, 0, squares)

    return score_from_table(measure, reference, subsets, sums)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * (shape.layers + 2) * pair_count(shape.n) + side_bytes(reference, shape)


KERNEL = Kernel("rank products", _suits, _footprint, _prepare, _score)
