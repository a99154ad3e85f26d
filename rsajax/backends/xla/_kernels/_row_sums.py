"""Linear CKA by row sums, which are gathered, or are one product with the subsets' membership."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import pair_count
from rsajax.backends._row_sums import MOST_VALUES, alignment, columns, is_plain_cka
from rsajax.backends.xla._kernels._kernel import Kernel, Shape, in_subset, stage
from rsajax.backends.xla._kernels._pair_products import DENSE_WASTE, MOST_SIZE, Prepared
from rsajax.backends.xla._kernels._pair_sums import UNROLLED, in_whole_vectors, membership, square_rows, total
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

CPU_DENSE_WASTE = 4


def _suits(dense: bool, measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    fits = shape.draws * shape.references * shape.n**2 * (3 * shape.layers + 2) <= MOST_VALUES
    fixed = not getattr(reference, "standardize", False)
    large = pair_count(shape.size) > UNROLLED  # smaller subsets are faster as pair products
    if dense:
        wins = large and shape.n**2 <= (CPU_DENSE_WASTE if shape.on_cpu else DENSE_WASTE) * shape.size**2
    else:
        wins = large and shape.size <= MOST_SIZE
    return is_plain_cka(measure) and fixed and fits and wins


def _prepare_gathered(layers: Side, reference: Side) -> Prepared:
    return square_rows(in_whole_vectors(columns(layers, reference))), layers


def _prepare_dense(layers: Side, reference: Side) -> Prepared:
    return square_rows(columns(layers, reference)).reshape(layers.n, -1).T, layers


def _score_gathered(
    measure: Measure, prepared: Prepared, reference: Side, subsets: Array, size: Any
) -> Array:
    table, layers = prepared

    def row_sums(member: Array) -> Array:
        positions = stage(lambda: in_subset(member[None] * reference.n + subsets, size), subsets)
        return total(rows_at(table, row) for row in positions)

    rows = jax.lax.map(row_sums, subsets).mT
    return alignment(in_subset(rows, size), jnp.ones((), rows.dtype), size, layers)


def _score_dense(measure: Measure, prepared: Prepared, reference: Side, subsets: Array, size: Any) -> Array:
    (table, layers), n = prepared, reference.n
    members = membership(subsets, size, n, table.dtype).T
    rows = (table @ members).reshape(n, len(table) // n, -1)
    return alignment(rows, members[:, None], size, layers)


def _footprint(dense: bool, layers: Side, reference: Side, shape: Shape) -> int:
    return 8 * (shape.n if dense else shape.size) * (3 * shape.layers + 4)


KERNELS = tuple(
    Kernel(name, partial(_suits, dense), partial(_footprint, dense), prepare, score, least_block, True)
    for name, dense, prepare, score, least_block in (
        ("CKA dense row sums", True, _prepare_dense, _score_dense, 64),
        ("CKA row sums", False, _prepare_gathered, _score_gathered, 8),
    )
)
