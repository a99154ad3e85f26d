"""Linear CKA against a fixed reference, in one pass over each subset's square of distances.

With r the row sums of D and k the size, ⟨HDxH, HDyH⟩ = Σ Dx·Dy − (2/k) Σ rx·ry + (Σ rx)(Σ ry) / k².
So a table with columns for Dx, Dy and their three products needs nothing but row sums. Those are gathered,
or, where a subset is much of the inventory, they are one product with the subsets' membership.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, stage
from rsajax.engine._kernels._pair_products import DENSE_WASTE, MOST_SIZE, Prepared, is_linear_cka
from rsajax.engine._kernels._pair_sums import UNROLLED, in_whole_vectors, membership, square_rows, total
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, rows_at
from rsajax.measures._precision import ratio, rescaled, root

MOST_VALUES = 2**25  # of the table
CPU_DENSE_WASTE = 4


def _suits(dense: bool, measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    fits = shape.draws * shape.n**2 * (3 * shape.layers + 2) <= MOST_VALUES
    fixed = not getattr(reference, "standardize", False)
    large = pair_count(shape.size) > UNROLLED  # smaller subsets are faster as pair products
    if dense:
        wins = large and shape.n**2 <= (CPU_DENSE_WASTE if shape.on_cpu else DENSE_WASTE) * shape.size**2
    else:
        wins = large and shape.size <= MOST_SIZE
    return is_linear_cka(measure) and fixed and fits and wins


def _columns(layers: Geometry, reference: Geometry) -> Array:
    """[pairs, columns]: Dy and each Dx, then their squares, then each Dx·Dy."""
    dx = jax.vmap(lambda layer: rescaled(layer.squared()), out_axes=1)(layers)
    d = jnp.hstack([rescaled(reference.squared())[:, None], dx])
    # 0 × NaN would spoil every subset. An undefined distance has a vast negative square, and so no norm.
    squares = jnp.where(jnp.isfinite(d), d * d, -(jnp.finfo(d.dtype).max ** 0.5))
    d = jnp.where(jnp.isfinite(d), d, 0)
    return jnp.hstack([d, squares, d[:, :1] * d[:, 1:]])


def _prepare_gathered(layers: Geometry, reference: Geometry) -> Prepared:
    columns = _columns(layers, reference)
    return square_rows(in_whole_vectors(columns)), layers


def _prepare_dense(layers: Geometry, reference: Geometry) -> Prepared:
    return square_rows(_columns(layers, reference)).reshape(layers.n, -1).T, layers


def _alignment(rows: Array, copies: Array, size: int, layers: Geometry) -> Array:
    """From row sums [rows, columns, block], and each row's copies [rows, 1, block]."""
    sides = layers.batch_shape[0] + 1
    sums, squares, products, _ = jnp.split(jnp.sum(copies * rows, axis=0), [sides, 2 * sides, 3 * sides - 1])
    r = rows[:, :sides]
    norms = root(squares - 2 / size * jnp.sum(copies * r * r, axis=0) + (sums / size) ** 2)
    centring = sums * sums[:1] / size**2 - 2 / size * jnp.sum(copies * r[:, :1] * r, axis=0)
    return jnp.minimum(ratio(products + centring[1:], norms[1:] * norms[:1]), 1)


def _score_gathered(measure: Measure, prepared: Prepared, reference: Geometry, subsets: Array) -> Array:
    table, layers = prepared

    def row_sums(own: Array) -> Array:
        positions = stage(lambda: own[None] * reference.n + subsets, subsets)
        return total(rows_at(table, row) for row in positions)

    rows = jax.lax.map(row_sums, subsets).mT
    return _alignment(rows, jnp.ones((), rows.dtype), len(subsets), layers)


def _score_dense(measure: Measure, prepared: Prepared, reference: Geometry, subsets: Array) -> Array:
    (table, layers), n = prepared, reference.n
    members = membership(subsets, n, table.dtype).T
    rows = (table @ members).reshape(n, len(table) // n, -1)
    return _alignment(rows, members[:, None], len(subsets), layers)


def _footprint(dense: bool, layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 8 * (shape.n if dense else shape.size) * (3 * shape.layers + 4)


KERNELS = tuple(
    Kernel(name, partial(_suits, dense), partial(_footprint, dense), prepare, score, least_block)
    for name, dense, prepare, score, least_block in (
        ("CKA dense row sums", True, _prepare_dense, _score_dense, 64),
        ("CKA row sums", False, _prepare_gathered, _score_gathered, 8),
    )
)
