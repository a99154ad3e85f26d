"""Procrustes, Bures, CCA and SVCCA from eigenvalues, for accelerators.

A subset's centred Gram matrix K follows from its squared distances. With a rank, a layer's top components are
eigenvectors of K. Without one, ‖XᵀY‖_* is the sum of the roots of the eigenvalues of YᵀKY. The reference is
prepared by the definition, once for all layers. Where eigenvalues are too close or too small, a score is −1.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.arrays._linalg import nuclear_norm
from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import position
from rsajax.arrays._platform import float_info
from rsajax.arrays._precision import ratio, root
from rsajax.backends._families import family_of, is_procrustes
from rsajax.backends.xla._kernels._kernel import (
    Kernel,
    Shape,
    among_members,
    distinct_count,
    each_reference,
    side_bytes,
    stored,
)
from rsajax.backends.xla._kernels._tridiagonal import (
    along_eigenvectors,
    count_above,
    reflected,
    top_eigenvalues,
)
from rsajax.measures._measure import Measure
from rsajax.measures._metrics import Bures
from rsajax.measures._procrustes import narrow
from rsajax.measures._side import Points, Side

MOST_ROWS = 20  # of a matrix, since each is a step of the program
MOST_SIZE = 128
Prepared = tuple[Array, Side]  # the squared distances [pairs, layers] and a row of zeros; and the layers


def _prepare(layers: Side, reference: Side) -> Prepared:
    return jnp.pad(jax.vmap(lambda layer: layer.squared(), out_axes=1)(layers), ((0, 1), (0, 0))), layers


def _pairs(n: int, subsets: Array, size: Any) -> tuple[Array, Array]:
    """[slots, slots, block]: the place of each pair in the table, and whether it joins two conditions."""
    counted = among_members(subsets[:, None] != subsets[None], size).astype(bool)
    return position(subsets[:, None], subsets[None], n), counted


def _nuclear_norms(matrices: Array) -> Array:
    """Of [rows, columns, block, layers]. With two columns, the minors give σ₁σ₂ without cancelling."""
    if matrices.shape[1] > 2:
        return jax.vmap(jax.vmap(nuclear_norm, 2), 2)(matrices)
    a, b = matrices[:, 0], matrices[:, -1]
    minors = (a[:, None] * b[None] - b[:, None] * a[None]) * (matrices.shape[1] - 1)
    return root(jnp.sum(matrices**2, axis=(0, 1)) + root(2 * jnp.sum(minors**2, axis=(0, 1))))


def _settled(scores: Array, is_sure: Array, trace: Array) -> Array:
    """[layers, block]. A layer that is undefined needs no second try."""
    return jnp.where(jnp.isnan(trace), jnp.nan, jnp.where(is_sure & jnp.isfinite(scores), scores, -1)).T


def _angle(similarity: Array) -> Array:
    """NaN near 0, where an arccosine has half the digits."""
    return jnp.arccos(
        jnp.where(similarity > 1 - float_info(similarity.dtype).eps ** 0.25, jnp.nan, similarity)
    )


def _score_top(measure: Any, prepared: Prepared, reference: Side, subsets: Array, size: Any) -> Array:
    (table, layers), family = prepared, family_of(measure)
    rank, eps = min(family.rank, layers.values.shape[-1]), float_info(table.dtype).eps
    places, counted = _pairs(reference.n, subsets, size)
    squared = rows_at(table, stored(jnp.where(counted, places, len(table) - 1)))
    means = stored(jnp.sum(squared, axis=0) / size)
    trace = stored(jnp.sum(means, axis=0) / 2)

    # With these at hand, a step that reads the Gram matrix has registers enough to make it.
    effects, scale = stored((means - trace[None] / size, ratio(jnp.ones_like(trace), 2 * trace, at_zero=0)))
    gram = among_members((effects[:, None] + effects[None] - squared) * scale[None, None], size)
    y = each_reference(partial(measure._prepared, index=1), reference, subsets, size)
    columns = (y if is_procrustes(measure) else y.basis)[..., None]
    matrix = reflected(gram, jnp.broadcast_to(columns, (*columns.shape[:2], *trace.shape)))
    values = top_eigenvalues(matrix, rank)
    parts = stored(along_eigenvectors(matrix, values))
    is_clear = count_above(matrix, values - min(eps**0.25, 1e-3)) == jnp.arange(1, rank + 1)[:, None, None]
    if is_procrustes(measure):
        lengths = root(jnp.sum(values, axis=0) * jnp.sum(columns**2, axis=(0, 1)))
        scores = jnp.minimum(ratio(_nuclear_norms(parts * root(values)[:, None]), lengths), 1)
        return _settled(_angle(scores) if measure.angular else scores, is_clear.all(axis=0), trace)
    earlier = jnp.tri(rank, k=-1, dtype=values.dtype)[..., None, None]
    kept = jnp.sum(earlier * values[None], axis=1) < family.scale - 64 * eps
    x_size, y_size = jnp.sum(kept, axis=0, dtype=values.dtype), y.size[:, None]
    scores = ratio(_nuclear_norms(jnp.where(kept[:, None], parts, 0)), jnp.minimum(x_size, y_size))
    # The definition drops a feature that is constant but for rounding.
    is_real = trace > eps * rows_at(jnp.sum(layers.values**2, axis=2).T, subsets[0])
    is_sure = (is_clear | ~kept).all(axis=0) & is_real & (measure._needed(x_size, y_size) <= size)
    return _settled(jnp.minimum(scores, 1), is_sure, trace)


def _score_all(measure: Any, prepared: Prepared, reference: Side, subsets: Array, size: Any) -> Array:
    table, layers = prepared
    (places, counted), eps = _pairs(reference.n, subsets, size), float_info(table.dtype).eps
    squared = jnp.where(counted[..., None], rows_at(table, stored(places)), 0)  # the row of zeros would spill
    y = each_reference(lambda side: narrow(side.centred()), reference, subsets, size)[..., None]
    y_norm = root(jnp.sum(y**2, axis=(0, 1)))
    y = stored(ratio(y, y_norm[None, None], at_zero=0))
    trace = stored(jnp.sum(squared, axis=(0, 1)) / (2 * size))
    half = stored(jnp.sum(squared[:, :, None] * y[:, None], axis=0))
    scale = ratio(jnp.ones_like(trace), -2 * trace, at_zero=0)[None, None]
    form = stored(jnp.sum(y[:, :, None] * half[:, None], axis=0) * scale)
    count = min(len(form), layers.values.shape[-1], len(subsets) - 1)
    values = top_eigenvalues(reflected(form, form[:, :0]), count)
    # The others are 0 whatever the data, and their roots would be those of rounding.
    is_real = (jnp.arange(1, count + 1)[:, None] < distinct_count(subsets)[None])[..., None]
    is_sure = jnp.all((values > eps**0.6) | ~is_real, axis=0) & (trace > 0)
    scores = jnp.minimum(jnp.sum(jnp.where(is_real, root(values), 0), axis=0), 1)
    if isinstance(measure, Bures):
        a, b = (1, 1) if measure.normalize else (root(trace), y_norm)
        scores = root((a - b) ** 2 + 4 * a * b * jnp.sin(_angle(scores) / 2) ** 2)
    elif measure.angular:
        scores = _angle(scores)
    return _settled(scores, is_sure, trace)


def _suits_top(measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    family = family_of(measure)
    return (
        family.name == "shapes"
        and family.rank > 0
        and isinstance(layers, Points)
        and shape.size <= MOST_ROWS
        and not shape.on_cpu
    )


def _suits_all(measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    # An RDM need not be Euclidean, and then its K has negative eigenvalues that the definition drops.
    return (
        (type(measure) is Bures or (is_procrustes(measure) and not family_of(measure).rank))
        and isinstance(layers, Points)
        and isinstance(reference, Points)
        and min(reference.values.shape[-1], shape.size) <= MOST_ROWS
        and shape.size <= MOST_SIZE
        and not shape.on_cpu
    )


def _footprint(layers: Side, reference: Side, shape: Shape) -> int:
    return 64 * shape.layers * shape.size**2 + 8 * side_bytes(reference, shape)


TOP_KERNEL, ALL_KERNEL = (
    Kernel(
        name,
        suits,
        _footprint,
        _prepare,
        score,
        least_block=8,
        may_be_unsure=True,
        has_gradient=False,
        slow_to_compile=True,
        traffic=lambda measure, shape: 80 * shape.size**2,
        fuses=True,
    )
    for name, suits, score in (
        ("top eigenvectors", _suits_top, _score_top),
        ("all eigenvalues", _suits_all, _score_all),
    )
)
