"""Distances between the rows of x [n, d], condensed. In JAX, further axes are a batch.

They come from direct differences. A Gram matrix would cancel under a large offset, and would
give equal distances different roundings, which breaks ties.
"""

from typing import Any

from jax import Array

from rsajax.arrays._namespace import replaced, rows_at, stop_gradient, xp
from rsajax.arrays._pair_sums import pair_sums
from rsajax.arrays._pairs import condition_count, pairs, pairs_within, square
from rsajax.arrays._precision import ratio, root

PRIOR_WEIGHT = 0.1  # as in rsatoolbox


def squared_euclidean(x: Array, weights: Array | None = None) -> Array:
    return pair_sums("squared", x, weights=weights)


def cityblock(x: Array, weights: Array | None = None) -> Array:
    return pair_sums("absolute", x, weights=weights)


def difference_products(x: Array, z: Array) -> Array:
    """(x_i − x_j) · (z_i − z_j). With z = xP that is the squared Mahalanobis distance."""
    return pair_sums("crossed", x, z)


def mahalanobis(x: Array, z: Array) -> Array:
    """NaN where the precision in z = xP turns out not to be positive."""
    squared = difference_products(x, z)
    rounding = xp.sqrt(xp.finfo(x.dtype).eps) * xp.max(xp.sum(xp.abs(x * z), axis=1))
    return xp.where(squared < -rounding, xp.nan, root(squared))


def rates(counts: Array) -> Array:
    """Mean counts, drawn a little towards 1, so that a silent unit's has a logarithm."""
    return xp.where(counts < 0, xp.nan, (counts + PRIOR_WEIGHT) / (1 + PRIOR_WEIGHT))


def poisson(x: Array) -> Array:
    """The symmetrised Kullback–Leibler divergence of independent Poisson counts."""
    return difference_products(rates(x), xp.log(rates(x)))


def variances_times_n_squared(x: Array, n: Any) -> Array:
    """n² · variance of each column: exact for whole numbers, and exactly 0 for a constant.

    Rows beyond the n that count must be copies of the first.
    """
    shifted = x - x[:1]
    return n * xp.sum(shifted**2, axis=0) - xp.sum(shifted, axis=0) ** 2


def squared_standardized(x: Array, n: Any) -> Array:
    """Squared distances between z-scored rows. Subtracting first and scaling after keeps ties."""
    spread = variances_times_n_squared(x, n)
    # Over a common denominator the sum is exact for data on a grid, so ties across columns hold too.
    eps = xp.finfo(x.dtype).eps
    common = stop_gradient(xp.prod(xp.where(spread == 0, 1, spread), axis=0))
    common = xp.where((eps < common) & (common < 1 / eps), common, 1)
    return squared_euclidean(x, ratio(common[None], spread, at_zero=0)) * (n**2 / common)[None]


def cosine(x: Array, sizes: Array | None = None) -> Array:
    """1 − cos, NaN against a row of zeros. `sizes` are of the numbers that were rounded to give them."""
    i, j = pairs(len(x))
    lengths, eps = root(xp.sum(x * x, axis=1)), xp.finfo(x.dtype).eps
    plain = 1 - ratio(pair_sums("product", x), lengths[i] * lengths[j])
    # The plain form keeps the ties of sparse or whole-number rows, but cancels at small angles.
    small = plain < eps**0.25

    def refined() -> Array:
        chords = squared_euclidean(ratio(x, lengths[:, None], at_zero=0))
        slack = eps * (x.shape[1] ** 0.5 + ratio(lengths if sizes is None else sizes, lengths, at_zero=0))
        return _with_ties(xp.where(small, chords / 2, plain), small & (chords <= (slack[i] + slack[j]) ** 2))

    return replaced(small, refined, plain)


def _with_ties(distances: Array, same: Array) -> Array:
    """Rows that are the same but for rounding are 0 apart, and equally far from any other."""
    tied = xp.where(same, 0, distances)
    if distances.ndim == 1:
        n = condition_count(len(distances))
        positions, different = pairs_within(xp.argmax(square(same) | xp.eye(n, dtype=bool), axis=1), n)
        tied = xp.where(different, rows_at(tied, positions), 0)
    return distances + stop_gradient(tied - distances)  # which is exact, since the two are so close


def correlation(x: Array) -> Array:
    """1 − Pearson's r, NaN against a constant row."""
    shifted, d = x - x[:, :1], x.shape[1]
    centred = d * shifted - xp.sum(shifted, axis=1, keepdims=True)  # whole numbers stay whole
    return cosine(centred, 2 * d * root(xp.sum(x * x, axis=1)))
