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
BFLOAT16_SIZE = 32  # a pair has at most size² / 4 copies, and bfloat16 holds whole numbers up to 256


def _suits(measure: RSA, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    fits = pair_count(shape.size) <= INT32_PAIRS or layers.values.dtype == jnp.float64
    signs = shape.draws * shape.layers * pair_count(shape.n) ** 2
    return is_ranked(measure) and not shape.on_cpu and fits and signs <= MOST_SIGNS


def _prepare(layers: Geometry, reference: Geometry) -> tuple[Array, Array]:
    distances = order_only(layers.values)
    above, below = distances[:, :, None] > distances[:, None], distances[:, :, None] < distances[:, None]
    return above.astype(jnp.bfloat16) - below.astype(jnp.bfloat16), jnp.isfinite(distances)


def _score(measure: RSA, prepared: tuple[Array, Array], reference: Geometry, subsets: Array) -> Array:
    signs, known = prepared
    narrow, precision = (
        (jnp.bfloat16, "default") if len(subsets) <= BFLOAT16_SIZE else (jnp.float32, "highest")
    )

    def sums(table: Array, bits: int, total: Array) -> tuple[Array, Array]:
        copies, reference_ranks = table[None, :-1] & ((1 << bits) - 1), table[None, :-1] >> bits
        factors = signs.astype(narrow), copies[0].astype(narrow)
        ranks = jnp.matmul(*factors, precision=precision, preferred_element_type=jnp.float32).astype(
            table.dtype
        )
        spoiled = jnp.any(~known[..., None] & (copies > 0), axis=1)
        squares = jnp.where(spoiled, 0, jnp.sum(copies * ranks * ranks, axis=1, dtype=table.dtype))
        return jnp.sum(ranks * reference_ranks, axis=1, dtype=table.dtype), squares

    return score_from_table(measure, reference, subsets, sums)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 4 * (shape.layers + 2) * pair_count(shape.n) + side_bytes(reference, shape)


KERNEL = Kernel("rank products", _suits, _footprint, _prepare, _score)
