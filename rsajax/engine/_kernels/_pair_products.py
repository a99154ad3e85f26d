"""Linear CKA and Procrustes as weighted sums of a subset's squared distances D.

For a centred Gram matrix K and centred vectors a and b, aᵀKb = −½ Σ_ij D_ij a_i b_j. The weights
come from the reference alone, so they serve all layers, which lie on the last, vectorised axis.
Unlike a Gram matrix, D holds no trace of an offset or of an outlier outside the subset.

Sums are written out term by term. XLA then fuses the gathers and the arithmetic into one loop that
stores nothing, which is several times faster on CPU than a gather followed by a product.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine._kernels._direct import score_one
from rsajax.engine._kernels._kernel import Kernel, Shape, per_subset, side_bytes, stage
from rsajax.measures._cka import CKA
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs, rows_at, square
from rsajax.measures._precision import ratio, rescaled, root
from rsajax.measures._procrustes import Procrustes

MOST_SIZE = 20  # compile time grows with the number of terms
LANES = 4  # float64 values in a CPU vector


def _total(terms: Iterable[Array]) -> Array:
    return reduce(jnp.add, terms)


def _table(layers: Geometry) -> Array:
    """Squared distances [n², layers]. As a square, they are found without arithmetic or a test for repeats."""
    table = jax.vmap(lambda layer: square(rescaled(layer.squared())).ravel(), out_axes=1)(layers)
    return jnp.pad(table, ((0, 0), (0, -table.shape[1] % LANES if table.shape[1] > 2 else 0)))


def _positions(subsets: Array, n: int) -> Array:
    """The table's row for each pair of each subset, [pairs, block]."""
    i, j = pairs(len(subsets))
    return stage(lambda: rows_at(subsets, i) * n + rows_at(subsets, j), subsets)


def _dot(distances: Sequence[Array], weights: Array) -> Array:
    return _total(value * weight[:, None] for value, weight in zip(distances, weights, strict=True))


def _row_sums(distances: Any, size: int) -> list[Array]:
    i, j = pairs(size)
    return [
        _total(distances[pair] for pair in np.flatnonzero((i == row) | (j == row))) for row in range(size)
    ]


def _score_cka(
    measure: Measure, prepared: tuple[Array, Geometry], reference: Geometry, subsets: Array
) -> Array:
    """With H the centring matrix, CKA = ⟨Dx, HDyH⟩ / (‖HDxH‖_F ‖HDyH‖_F)."""
    table, layers = prepared
    size = len(subsets)
    i, j = pairs(size)
    positions = _positions(subsets, reference.n)
    dy = per_subset(lambda side: side.squared(), reference, subsets)
    means = stage(lambda: jnp.stack(_row_sums(dy, size)) / size, subsets)
    grand = jnp.mean(means, axis=0, keepdims=True)
    weights = stage(
        lambda: (
            (dy - rows_at(means, i) - rows_at(means, j) + grand)
            * ratio(jnp.ones_like(grand), grand, at_zero=0)
        ),
        subsets,
    )
    y_norm = root(ratio(2 * _total(weights * dy), grand[0], at_zero=0))

    def alignment() -> Array:
        dx = [rows_at(table, row) for row in positions]
        sums = _row_sums(dx, size)
        squares = 2 * _total(d * d for d in dx) - 2 / size * _total(r * r for r in sums)
        return ratio(2 * _dot(dx, weights), root(squares + (_total(sums) / size) ** 2) * y_norm[:, None])

    return jnp.minimum(stage(alignment, subsets)[:, : layers.batch_shape[0]].T, 1)


def _score_procrustes(
    measure: Measure, prepared: tuple[Array, Geometry], reference: Geometry, subsets: Array
) -> Array:
    """For a reference in the plane, M = YᵀKY is 2 × 2 and ‖XᵀY‖_* = √(tr M + 2√det M)."""
    assert isinstance(measure, Procrustes)
    table, layers = prepared
    size = len(subsets)
    i, j = pairs(size)
    positions = _positions(subsets, reference.n)
    y = per_subset(lambda side: side.centred(), reference, subsets)
    u, v = stage(
        lambda: tuple(ratio(y, root(jnp.sum(y * y, (0, 1), keepdims=True)), at_zero=0).swapaxes(0, 1)),
        subsets,
    )

    def product(a: Array, b: Array) -> Array:
        return rows_at(a, i) * rows_at(b, j)

    # Apart, because XLA stores a gather that has two uses, and then reads it one value at a time.
    products = (lambda: product(u, u), lambda: product(v, v), lambda: (product(u, v) + product(v, u)) / 2)
    weights = [stage(function, subsets) for function in products]

    def similarity() -> Array:
        dx = [rows_at(table, row) for row in positions]
        total = _total(dx)
        scale = ratio(jnp.full_like(total, -size), total, at_zero=0)  # −1 / ‖X‖²_F
        uu, vv, uv = (_dot(dx, weight) * scale for weight in weights)
        trace, determinant = uu + vv, uu * vv - uv * uv
        # Near a singular M the roots magnify rounding. Those rare scores are marked with −1.
        unsure = determinant <= jnp.finfo(table.dtype).eps ** 0.6 * jnp.abs(trace)
        scores = jnp.minimum(root(trace + 2 * root(determinant)), 1)
        if measure.angular:
            unsure |= scores > 1 - jnp.finfo(table.dtype).eps ** 0.25  # where the arccosine does too
            scores = jnp.arccos(jnp.where(unsure, 0, scores))
        return jnp.where(total == 0, jnp.nan, jnp.where(unsure, -1, scores))

    def settle(item: tuple[Array, Array]) -> Array:
        rows, fast = item
        return jax.lax.cond(
            jnp.any(fast < 0), lambda: score_one(measure, layers, reference, rows), lambda: fast
        )

    scores = stage(similarity, subsets)[:, : layers.batch_shape[0]]
    return jax.lax.cond(
        jnp.any(scores < 0), lambda: jax.lax.map(settle, (subsets.T, scores)), lambda: scores
    ).T


def _suits_cka(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    plain = isinstance(measure, CKA) and measure.kernel == "linear" and not measure.debiased
    return plain and shape.size <= MOST_SIZE


def _suits_procrustes(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    unprojected = isinstance(measure, Procrustes) and measure.rank is None
    planar = isinstance(reference, Points) and reference.values.shape[-1] == 2
    # An RDM need not be Euclidean, and then its K has negative eigenvalues that the definition drops.
    return unprojected and planar and isinstance(layers, Points) and shape.size <= MOST_SIZE


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 32 * pair_count(shape.size) + 24 * shape.layers + side_bytes(reference, shape)


def _prepare(layers: Geometry) -> tuple[Array, Geometry]:
    return _table(layers), layers


CKA_KERNEL = Kernel("CKA pair products", _suits_cka, _footprint, _prepare, _score_cka)
PROCRUSTES_KERNEL = Kernel(
    "Procrustes pair products", _suits_procrustes, _footprint, _prepare, _score_procrustes
)
