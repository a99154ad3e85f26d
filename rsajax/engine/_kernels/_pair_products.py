"""Linear CKA and Procrustes as weighted sums of a subset's squared distances D.

For a centred Gram matrix K and centred vectors a and b, aᵀKb = −½ Σ_ij D_ij a_i b_j. The weights
come from the reference alone, so they serve all layers, which lie on the last, vectorised axis.
Unlike a Gram matrix, D holds no trace of an offset or of an outlier outside the subset.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine._kernels._direct import score_one
from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.measures._cka import CKA
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs, pairs_within
from rsajax.measures._precision import ratio, rescaled, root
from rsajax.measures._procrustes import Procrustes

CKA_MOST_SIZE = 32  # row sums by an incidence matrix cost size³


def _table(layers: Geometry) -> Array:
    """Squared distances [pairs + 1, layers]. The last row, of zeros, is a condition against its copy."""
    return jnp.pad(jax.vmap(lambda layer: rescaled(layer.squared()), out_axes=1)(layers), ((0, 1), (0, 0)))


def _gather(table: Array, subsets: Array, n: int) -> Array:
    """[block, pairs of a subset, layers]"""
    positions, different = pairs_within(subsets.T, n)
    rows = jax.lax.optimization_barrier(jnp.where(different, positions, len(table) - 1).T)
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _score_cka(measure: Measure, table: Array, reference: Geometry, subsets: Array) -> Array:
    size = subsets.shape[1]
    first, second = pairs(size)
    incidence = (np.eye(size)[first] + np.eye(size)[second]).astype(table.dtype)  # [pairs, size]

    def gram_norm(squared: Array, sums: Array) -> Array:
        """2‖K‖_F, from the squared distances and their row sums."""
        return root(2 * jnp.sum(squared**2, 1) - 2 / size * jnp.sum(sums**2, 1) + (sums.sum(1) / size) ** 2)

    dx = _gather(table, subsets, reference.n)
    dy = jax.vmap(lambda rows: rescaled(reference.take(rows).squared()))(subsets)
    y_sums = dy @ incidence
    # ⟨HDxH, HDyH⟩ = ⟨Dx, HDyH⟩, so only the reference needs centring.
    centred = dy - y_sums @ incidence.T / size + y_sums.sum(1, keepdims=True) / size**2
    weights = jnp.concatenate([centred[:, None], jnp.broadcast_to(incidence.T, (len(dy), size, len(first)))], 1)
    products = weights @ dx
    scale = gram_norm(dx, products[:, 1:]) * gram_norm(dy, y_sums)[:, None]
    return jnp.minimum(ratio(2 * products[:, 0], scale), 1).T


def _score_procrustes(
    measure: Measure, prepared: tuple[Array, Geometry], reference: Geometry, subsets: Array
) -> Array:
    """For a reference in the plane, M = YᵀKY is 2 × 2 and ‖XᵀY‖_* = √(tr M + 2√det M)."""
    table, layers = prepared
    size = subsets.shape[1]
    i, j = pairs(size)
    y = jax.vmap(lambda rows: rescaled(reference.take(rows).centred()))(subsets)
    u, v = jax.lax.optimization_barrier((y[..., 0], y[..., 1]))
    mean_square = jnp.sum(u * u + v * v, axis=1, keepdims=True) / size
    weights = [
        -u[:, i] * u[:, j],
        -v[:, i] * v[:, j],
        -(u[:, i] * v[:, j] + u[:, j] * v[:, i]) / 2,
        jnp.broadcast_to(mean_square, (len(y), len(i))),  # gives ‖X‖²_F ‖Y‖²_F
    ]
    products = jnp.stack(weights, axis=1) @ _gather(table, subsets, reference.n)
    uu, vv, uv = (ratio(products[:, entry], products[:, 3]) for entry in range(3))
    trace, determinant = uu + vv, uu * vv - uv * uv
    scores = jnp.minimum(root(trace + 2 * root(determinant)), 1)

    # Near a singular M the roots magnify rounding, so those rare subsets go by the definition.
    unsure = jnp.any(determinant <= jnp.finfo(table.dtype).eps ** 0.6 * jnp.abs(trace), axis=1)

    def settle(item: tuple[Array, Array, Array]) -> Array:
        rows, doubt, fast = item
        return jax.lax.cond(doubt, lambda: score_one(measure, layers, reference, rows), lambda: fast)

    return jax.lax.cond(unsure.any(), lambda: jax.lax.map(settle, (subsets, unsure, scores)), lambda: scores).T


def _suits_cka(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    return isinstance(measure, CKA) and shape.size <= CKA_MOST_SIZE


def _suits_procrustes(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    planar = isinstance(reference, Points) and reference.values.shape[-1] == 2
    # An RDM need not be Euclidean, and then its K has negative eigenvalues that the definition drops.
    return isinstance(measure, Procrustes) and measure.rank is None and planar and isinstance(layers, Points)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 8 * pair_count(shape.size) * (shape.layers + 4)


CKA_KERNEL = Kernel("CKA pair products", _suits_cka, _footprint, _table, _score_cka)
PROCRUSTES_KERNEL = Kernel(
    "Procrustes pair products",
    _suits_procrustes,
    _footprint,
    lambda layers: (_table(layers), layers),
    _score_procrustes,
)
