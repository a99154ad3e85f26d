"""Distances between the rows of x [n, d], condensed. Further, trailing axes are a batch.

They come from direct differences. A Gram matrix would cancel under a large offset, and would
give equal distances different roundings, which breaks ties.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._pairs import pairs
from rsajax.measures._precision import ratio, root

SLAB = 8  # columns added in one fused loop


def _pair_sums(term: Callable[[Array, Array], Array], x: Array, weights: Array | None = None) -> Array:
    """Σ_c weights[c] · term(x[i, c], x[j, c]) for every pair, without an [n, n, d] array."""
    i, j = pairs(len(x))
    columns = x.swapaxes(0, 1)

    def add(total: Array, first: Array, second: Array, weights: Array | None) -> Array:
        for c in range(len(first)):
            value = term(first[c], second[c]) if weights is None else term(first[c], second[c]) * weights[c]
            # The maximum changes no value. It stops a fused multiply-add, under which a² + b² ≠ b² + a².
            total += jnp.maximum(value, jnp.finfo(x.dtype).min)
        return total

    if len(columns) <= SLAB:
        return add(jnp.zeros((), x.dtype), columns[:, i], columns[:, j], _widened(weights, 1))

    def add_slab(total: Array, slab: tuple[Array, Array | None]) -> tuple[Array, None]:
        return add(total, slab[0][:, :, None], slab[0][:, None, :], _widened(slab[1], 2)), None

    total = jnp.zeros((len(x), len(x), *x.shape[2:]), x.dtype)
    return jax.lax.scan(jax.checkpoint(add_slab), total, jax.tree.map(_slabs, (columns, weights)))[0][i, j]


def _widened(weights: Array | None, axes: int) -> Array | None:
    return None if weights is None else jnp.expand_dims(weights, range(1, axes + 1))


def _slabs(columns: Array) -> Array:
    padding = [(0, -len(columns) % SLAB)] + [(0, 0)] * (columns.ndim - 1)
    return jnp.pad(columns, padding).reshape(-1, SLAB, *columns.shape[1:])


def squared_euclidean(x: Array, weights: Array | None = None) -> Array:
    return _pair_sums(lambda a, b: (a - b) ** 2, x, weights)


def variances_times_n_squared(x: Array) -> Array:
    """n² · variance of each column: exact for whole numbers, and exactly 0 for a constant."""
    shifted = x - x[:1]
    return len(x) * jnp.sum(shifted**2, axis=0) - jnp.sum(shifted, axis=0) ** 2


def squared_standardized(x: Array) -> Array:
    """Squared distances between z-scored rows. Subtracting first and scaling after keeps ties."""
    spread = variances_times_n_squared(x)
    # Over a common denominator the sum is exact for data on a grid, so ties across columns hold too.
    eps = jnp.finfo(x.dtype).eps
    common = jax.lax.stop_gradient(jnp.prod(jnp.where(spread == 0, 1, spread), axis=0))
    common = jnp.where((eps < common) & (common < 1 / eps), common, 1)
    return squared_euclidean(x, ratio(common[None], spread, at_zero=0)) * (len(x) ** 2 / common)[None]


def cosine(x: Array) -> Array:
    """1 − cos, NaN against a row of zeros."""
    i, j = pairs(len(x))
    lengths = root(jnp.sum(x * x, axis=1))
    plain = 1 - ratio(_pair_sums(jnp.multiply, x), lengths[i] * lengths[j])
    # The plain form keeps the ties of sparse or whole-number rows, but cancels at small angles.
    chord = squared_euclidean(ratio(x, lengths[:, None], at_zero=0)) / 2
    return jnp.where(plain < jnp.finfo(x.dtype).eps ** 0.25, chord, plain)
