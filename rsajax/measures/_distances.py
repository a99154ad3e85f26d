"""Distances between the rows of x [n, d], condensed.

They come from direct differences. A Gram matrix would cancel under a large offset, and would
give equal distances different roundings, which breaks ties.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._pairs import pairs
from rsajax.measures._precision import ratio, root

NARROW = 8  # up to this width, adding whole columns beats reducing short rows


def _pair_sums(term: Callable[[Array, Array], Array], x: Array, weights: Array | None = None) -> Array:
    """Σ_c weights[c] · term(x[i, c], x[j, c]) for every pair, without an [n, n, d] array."""
    i, j = pairs(len(x))
    if x.shape[1] <= NARROW:
        terms = [term(column[i], column[j]) for column in x.T]
        if weights is not None:
            terms = [value * weight for value, weight in zip(terms, weights, strict=True)]
        # The maximum changes no value. It stops a fused multiply-add, under which a² + b² ≠ b² + a².
        return sum((jnp.maximum(value, jnp.finfo(x.dtype).min) for value in terms), jnp.zeros((), x.dtype))

    def against(row: Array) -> Array:
        return jnp.sum(term(x, row) if weights is None else term(x, row) * weights[None], axis=1)

    return jax.lax.map(jax.checkpoint(against), x[:, None])[i, j]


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
    common = jax.lax.stop_gradient(jnp.prod(jnp.where(spread == 0, 1, spread)))
    common = jnp.where((eps < common) & (common < 1 / eps), common, 1)
    return squared_euclidean(x, ratio(common, spread, at_zero=0)) * (len(x) ** 2 / common)


def cosine(x: Array) -> Array:
    """1 − cos, NaN against a row of zeros."""
    i, j = pairs(len(x))
    lengths = root(jnp.sum(x * x, axis=1))
    plain = 1 - ratio(_pair_sums(jnp.multiply, x), lengths[i] * lengths[j])
    # The plain form keeps the ties of sparse or whole-number rows, but cancels at small angles.
    chord = squared_euclidean(ratio(x, lengths[:, None], at_zero=0)) / 2
    return jnp.where(plain < jnp.finfo(x.dtype).eps ** 0.25, chord, plain)
