"""Linear CKA against a fixed reference, in one pass over each subset's square of distances.

With r the row sums of D and k the size, ⟨HDxH, HDyH⟩ = Σ Dx·Dy − (2/k) Σ rx·ry + (Σ rx)(Σ ry) / k².
So a table with columns for Dx, Dy and their three products needs nothing but row sums.
"""

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, stage
from rsajax.engine._kernels._pair_products import MOST_SIZE, is_linear_cka
from rsajax.engine._kernels._pair_sums import LANES, UNROLLED, square_rows, total
from rsajax.measures._geometry import Distances, Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, rows_at
from rsajax.measures._precision import ratio, rescaled, root

MOST_VALUES = 2**25  # of the table


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    fits = shape.size <= MOST_SIZE and shape.draws * shape.n**2 * (3 * shape.layers + 2) <= MOST_VALUES
    wins = pair_count(shape.size) > UNROLLED  # smaller subsets are faster as pair products
    return is_linear_cka(measure) and isinstance(reference, Distances) and shape.on_cpu and fits and wins


def _prepare(layers: Geometry, reference: Geometry) -> tuple[Array, Geometry]:
    dx = jax.vmap(lambda layer: rescaled(layer.squared()), out_axes=1)(layers)
    dy = rescaled(reference.squared())[:, None]
    columns = jnp.hstack([dy, dy * dy, dx, dx * dx, dx * dy])
    return square_rows(jnp.pad(columns, ((0, 0), (0, -columns.shape[1] % LANES)))), layers


def _score(measure: Measure, prepared: tuple[Array, Geometry], reference: Geometry, subsets: Array) -> Array:
    (table, layers), size = prepared, len(subsets)
    count = layers.batch_shape[0]

    def row_sums(own: Array) -> Array:
        positions = stage(lambda: own[None] * reference.n + subsets, subsets)
        return total(rows_at(table, row) for row in positions)

    rows = jax.lax.map(row_sums, subsets)  # [size, block, columns]
    ry, yy, rx, xx, xy, _ = jnp.split(rows, [1, 2, *(2 + count * k for k in (1, 2, 3))], axis=2)

    def inner(products: Array, a: Array, b: Array) -> Array:
        return (
            jnp.sum(products - 2 / size * a * b, axis=0) + jnp.sum(a, axis=0) * jnp.sum(b, axis=0) / size**2
        )

    return jnp.minimum(ratio(inner(xy, rx, ry), root(inner(xx, rx, rx)) * root(inner(yy, ry, ry))), 1).T


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return 8 * shape.size * (3 * shape.layers + 4)


KERNEL = Kernel("CKA row sums", _suits, _footprint, _prepare, _score, least_block=8)
