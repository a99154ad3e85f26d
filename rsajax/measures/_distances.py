"""Distances between the rows of x [n, d], condensed. Further, trailing axes are a batch.

They come from direct differences. A Gram matrix would cancel under a large offset, and would
give equal distances different roundings, which breaks ties.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._pairs import pairs, rows_at
from rsajax.measures._platform import on_cpu
from rsajax.measures._precision import ratio, root

SLAB = 8  # columns that are written out, and so added in one fused loop
ACCELERATOR_SLAB = 256  # columns in one reduction


def _pair_sums(term: Callable[..., Array], *arrays: Array, weights: Array | None = None) -> Array:
    """Σ_c weights[c] · term(x[i, c], x[j, c], ...) for every pair, without an [n, n, d] array."""
    n, d, *batch = arrays[0].shape
    i, j = pairs(n)
    columns, dtype = [array.swapaxes(0, 1) for array in arrays], arrays[0].dtype

    def one_column(ends: list[Array], weight: Array | None) -> Array:
        value = term(*ends)
        if weight is not None:
            value *= jnp.expand_dims(weight, range(value.ndim - len(batch)))
        # The maximum changes no value. It stops a fused multiply-add, under which a² + b² ≠ b² + a².
        return jnp.maximum(value, jnp.finfo(dtype).min)

    def add(total: Array, ends: list[Any], weights: Array | None) -> Array:
        if len(ends[0]) > SLAB:
            return total + jnp.sum(jax.vmap(one_column)(ends, weights), axis=0)
        for c in range(len(ends[0])):
            total += one_column([end[c] for end in ends], None if weights is None else weights[c])
        return total

    if d <= SLAB:
        ends = [[rows_at(column, rows) for column in own] for own in columns for rows in (i, j)]
        return add(jnp.zeros((), dtype), ends, weights)

    def add_slab(total: Array, slab: Any) -> tuple[Array, None]:
        return add(total, [jnp.expand_dims(own, axis) for own in slab[0] for axis in (2, 1)], slab[1]), None

    total = jnp.zeros((n, n, *batch), dtype)
    return jax.lax.scan(jax.checkpoint(add_slab), total, jax.tree.map(_slabs, (columns, weights)))[0][i, j]


def _slabs(columns: Array) -> Array:
    slab = SLAB if on_cpu() else min(len(columns), ACCELERATOR_SLAB)
    padding = [(0, -len(columns) % slab)] + [(0, 0)] * (columns.ndim - 1)
    return jnp.pad(columns, padding).reshape(-1, slab, *columns.shape[1:])


def squared_euclidean(x: Array, weights: Array | None = None) -> Array:
    return _pair_sums(lambda a, b: (a - b) ** 2, x, weights=weights)


def cityblock(x: Array, weights: Array | None = None) -> Array:
    return _pair_sums(lambda a, b: jnp.abs(a - b), x, weights=weights)


def difference_products(x: Array, z: Array) -> Array:
    """(x_i − x_j) · (z_i − z_j). With z = xP that is the squared Mahalanobis distance."""
    return _pair_sums(lambda xi, xj, zi, zj: (xi - xj) * (zi - zj), x, z)


def mahalanobis(x: Array, z: Array) -> Array:
    """NaN where the precision in z = xP turns out not to be positive."""
    squared = difference_products(x, z)
    rounding = jnp.sqrt(jnp.finfo(x.dtype).eps) * jnp.max(jnp.sum(jnp.abs(x * z), axis=1))
    return jnp.where(squared < -rounding, jnp.nan, root(squared))


def variances_times_n_squared(x: Array, n: Any) -> Array:
    """n² · variance of each column: exact for whole numbers, and exactly 0 for a constant.

    Rows beyond the n that count must be copies of the first.
    """
    shifted = x - x[:1]
    return n * jnp.sum(shifted**2, axis=0) - jnp.sum(shifted, axis=0) ** 2


def squared_standardized(x: Array, n: Any) -> Array:
    """Squared distances between z-scored rows. Subtracting first and scaling after keeps ties."""
    spread = variances_times_n_squared(x, n)
    # Over a common denominator the sum is exact for data on a grid, so ties across columns hold too.
    eps = jnp.finfo(x.dtype).eps
    common = jax.lax.stop_gradient(jnp.prod(jnp.where(spread == 0, 1, spread), axis=0))
    common = jnp.where((eps < common) & (common < 1 / eps), common, 1)
    return squared_euclidean(x, ratio(common[None], spread, at_zero=0)) * (n**2 / common)[None]


def cosine(x: Array) -> Array:
    """1 − cos, NaN against a row of zeros."""
    i, j = pairs(len(x))
    lengths = root(jnp.sum(x * x, axis=1))
    plain = 1 - ratio(_pair_sums(jnp.multiply, x), lengths[i] * lengths[j])
    # The plain form keeps the ties of sparse or whole-number rows, but cancels at small angles.
    small = plain < jnp.finfo(x.dtype).eps ** 0.25

    def by_chords() -> Array:
        return jnp.where(small, squared_euclidean(ratio(x, lengths[:, None], at_zero=0)) / 2, plain)

    return jax.lax.cond(small.any(), by_chords, lambda: plain)


def correlation(x: Array) -> Array:
    """1 − Pearson's r, NaN against a constant row."""
    shifted = x - x[:, :1]
    return cosine(x.shape[1] * shifted - jnp.sum(shifted, axis=1, keepdims=True))  # whole numbers stay whole
