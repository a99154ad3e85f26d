"""Linear CKA against a fixed reference, from the row sums of each subset's square of distances.

With r the row sums of D and k the size, ⟨HDxH, HDyH⟩ = Σ Dx·Dy − (2/k) Σ rx·ry + (Σ rx)(Σ ry) / k².
So a table with columns for Dx, Dy and their three products needs nothing but row sums. Where a subset is
much of the inventory, those are one matrix product with the subsets' membership.
"""

from typing import Any

from jax import Array

from rsajax.arrays._namespace import stop_gradient, vmap, xp
from rsajax.arrays._precision import ratio, root
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

MOST_VALUES = 2**25  # of the table


def is_plain_cka(measure: Measure) -> bool:
    return is_linear_cka(measure) and not measure.debiased


def balanced(side: Side) -> Array:
    """Squared distances, scaled so that both the typical and the largest can be squared again.

    Scaled by the largest, a single far row would make all the others underflow. One that is too far for any
    scale is undefined, and spoils only its own subsets.
    """
    squared = side.squared()
    size, top = xp.abs(stop_gradient(squared)), float(xp.finfo(squared.dtype).max)
    counted = (size > 0) & (size < xp.inf)
    logs = xp.log(xp.where(counted, size, 1))
    typical = xp.sum(logs) / xp.maximum(xp.sum(counted, dtype=logs.dtype), 1)
    excess = xp.max(xp.where(counted, logs - typical, 0))
    scaled = squared / (xp.exp(typical) * xp.minimum(xp.exp(excess / 2), top**0.3))
    return xp.where(xp.abs(scaled) < top**0.4, scaled, xp.nan)


def columns(layers: Side, reference: Side) -> Array:
    """[pairs, columns]: Dy and each Dx, then their squares, then each Dx·Dy."""
    d = xp.hstack([balanced(reference)[:, None], vmap(balanced, layers).T])
    # 0 × NaN would spoil every subset. An undefined distance has a vast negative square, and so no norm.
    squares = xp.where(xp.isfinite(d), d * d, -(float(xp.finfo(d.dtype).max) ** 0.9))
    d = xp.where(xp.isfinite(d), d, 0)
    return xp.hstack([d, squares, d[:, :1] * d[:, 1:]])


def alignment(rows: Array, copies: Any, size: Any, layers: Side) -> Array:
    """From row sums [rows, columns, block], and each row's copies [rows, 1, block]."""
    sides = layers.batch_shape[0] + 1
    sums, squares, products, _ = xp.split(xp.sum(copies * rows, axis=0), [sides, 2 * sides, 3 * sides - 1])
    r = rows[:, :sides]
    norms = root(squares - 2 / size * xp.sum(copies * r * r, axis=0) + (sums / size) ** 2)
    centring = sums * sums[:1] / size**2 - 2 / size * xp.sum(copies * r[:, :1] * r, axis=0)
    return xp.minimum(ratio(products + centring[1:], norms[1:] * norms[:1]), 1)
