"""Pearson, the cosines, debiased CKA and distance correlation, by a few passes over gathered distances.

Each is the cosine of two matrices D_ij − e_i − e_j, whose effects e follow from the row sums of D. One
pass finds those, and others sum the products and the squares. None stores a layer's D.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import position, square
from rsajax.arrays._platform import float_info
from rsajax.arrays._precision import ratio, root
from rsajax.backends._families import Family, family_of
from rsajax.backends.xla._kernels._kernel import (
    Kernel,
    Shape,
    among_members,
    reference_distances,
    side_bytes,
    stored,
    sums,
)
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

STATISTICS = "pearson", "cosine", "whitened-pearson", "whitened-cosine"
WHITENING_RIDGE = 2


# Makes [slots, slots, block, layers], turned over or not. That changes no value of a symmetric matrix. But
# XLA would store one that two sums share, and does not see that these are the same.
Matrix = Callable[[bool], Array]


class Centred(NamedTuple):
    """At a scale at which they can be squared."""

    residuals: Matrix
    effects: Array  # [slots, block, layers]


def _suits(measure: Measure, layers: Side, reference: Side, shape: Shape) -> bool:
    family = family_of(measure)
    if shape.on_cpu:  # where the formula is quicker
        return False
    if family.name == "alignment":
        return family.statistic == "distance" or (family.statistic == "linear" and family.debiased)
    return family.statistic in STATISTICS and not measure._controls


def _least_squares(row_sums: Array, others: Array, size: Any, ridge: int) -> Array:
    """The effects, when a row's pairs with its w copies are left out: (n − 2w + ridge) e + Σe = r.

    Where that factor is 0, Σe is the row's r, and its effect is what the other rows leave.
    """
    factors, used, total_of = 2 * others - size + ridge, others > 0, partial(jnp.sum, axis=0, keepdims=True)
    shares = ratio(used.astype(others.dtype), factors, at_zero=0)
    is_free = (used & (factors == 0)).astype(others.dtype)
    free = ratio(is_free, total_of(is_free), at_zero=0)
    weights = jnp.where(total_of(is_free) > 0, free, ratio(shares, 1 + total_of(shares), at_zero=0))
    total = total_of(row_sums * weights)
    effects = (row_sums - total) * shares
    return effects + free * (total - total_of(effects))


def _centred(family: Family, matrix: Matrix, counted: Array, size: Any) -> Centred:
    def kept(values: Array) -> Array:
        return jnp.where(counted, values, 0)

    is_pearson, is_whitened = "pearson" in family.statistic, "whitened" in family.statistic
    origin: Any = 0
    if is_pearson:  # one of its own distances, so that a constant becomes exactly 0
        is_first = jnp.arange(len(counted))[:, None, None] == jnp.argmax(counted[0], axis=0, keepdims=True)
        origin = stored(jnp.sum(jnp.where(is_first, matrix(False)[0], 0), axis=0)[None, None])
    row_sums, sizes = stored(sums(d := kept(matrix(False) - origin), jnp.abs(d)))
    others = jnp.sum(counted, axis=0, dtype=row_sums.dtype)

    mean = jnp.sum(row_sums, axis=0, keepdims=True) / jnp.sum(others, axis=0, keepdims=True)
    if is_whitened or family.debiased:
        rest = row_sums - others * mean if is_pearson else row_sums
        effects = _least_squares(rest, others, size, WHITENING_RIDGE * is_whitened)
    else:
        effects = row_sums / size - mean / 2 if family.rooted else jnp.zeros_like(mean)
    scale = ratio(jnp.ones_like(mean), jnp.sum(sizes, axis=0, keepdims=True), at_zero=0)
    effects, mean, scale = stored((effects * scale, mean, scale))

    def residuals(turned: bool) -> Array:
        distances = matrix(turned) - origin - mean[None] if is_pearson else matrix(turned)
        return kept(distances * scale[None] - effects[:, None] - effects[None])

    return Centred(residuals, effects)


def _score(measure: Measure, table: Array, reference: Side, subsets: Array, size: Any) -> Array:
    family, different = family_of(measure), (subsets[:, None] != subsets[None])[..., None]
    counted = among_members(jnp.ones_like(different) if family.rooted else different, size)

    places = stored(position(subsets[:, None], subsets[None], reference.n))

    def layers(turned: bool) -> Array:
        return jnp.where(different, rows_at(table, places.swapaxes(0, 1) if turned else places), 0)

    dy = reference_distances(measure, reference, subsets, size)
    dy = rows_at(dy, square(jnp.arange(len(dy), dtype=jnp.int32)))[..., None]
    x = _centred(family, layers, counted, size)
    y = _centred(family, lambda _: jnp.where(different, dy, 0), counted, size)
    weights = stored(y.residuals(False))

    def inner(a: Centred, b: Centred, by_row: Array) -> Array:
        """A square counts each pair twice."""
        ridge = 2 * WHITENING_RIDGE * a.effects * b.effects if "whitened" in family.statistic else 0
        return jnp.sum(by_row + ridge, axis=0)

    def length(side: Centred, by_row: Array) -> Array:
        squares = inner(side, side, by_row)
        if family.name != "alignment":
            return root(squares)
        # As in `centred_kernel`, nothing is left if the effects explain all but rounding.
        explained = 4 * size * jnp.sum(side.effects**2, axis=0)
        return root(jnp.where(squares <= (8 * float_info(squares.dtype).eps) ** 2 * explained, 0, squares))

    (products,), (squares,) = sums(x.residuals(True) * weights), sums(x.residuals(False) ** 2)
    lengths = length(x, squares) * length(y, jnp.sum(weights**2, axis=0))
    scores = jnp.clip(ratio(inner(x, y, products), lengths), -1, 1).T
    return root(scores) if family.rooted else scores


def _footprint(layers: Side, reference: Side, shape: Shape) -> int:
    return 32 * shape.size * (shape.size + shape.layers) + 4 * side_bytes(reference, shape)


KERNEL = Kernel(
    "centred sums",
    _suits,
    _footprint,
    lambda layers, _: layers.values.T,
    _score,
    has_gradient=False,
    fuses=True,
)
