"""The precision of noise: a user's, or from a covariance that is shrunk as in Schäfer and Strimmer (2005)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._linalg import solve
from rsajax.arrays._namespace import compiled, in_numpy, xp
from rsajax.arrays._numbers import Names, are_named, as_numbers, axis_names, in_order_of
from rsajax.arrays._precision import inner, is_traced, ratio, root

FEWEST_RESIDUALS = 3
CHECKED_FEATURES = 1024  # a larger precision is checked in part, since its eigenvalues would take minutes


@jax.tree_util.register_static
@dataclass(frozen=True)
class Shrinkage:
    """Marks a precision that is to be estimated. A plain string could not be a leaf of a measure's pytree."""

    def __str__(self) -> str:
        return "shrinkage"

    def __repr__(self) -> str:
        return repr(str(self))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NamedPrecision:
    """A precision with the names of its features. It becomes a bare matrix once it meets a side."""

    matrix: Any
    names: Names = field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def ordered(self, names: Names) -> Any:
        return in_order_of(names, self.names, in_order_of(names, self.names, self.matrix).T).T


def _of_table(table: Any) -> Any:
    rows, columns = (axis_names(axis) for axis in table.axes)
    values = as_numbers(table, "the precision")
    if rows and columns and set(rows) == set(columns):
        values = in_order_of(columns, rows, values.T).T
    elif are_named(rows) and are_named(columns):
        raise ValueError("the rows and the columns of a precision must name the same features")
    else:
        columns = rows if are_named(rows) else columns
    matrix = as_precision(values)
    return NamedPrecision(matrix, columns) if columns else matrix


def as_precision(value: Any, by_folds: bool = False) -> Any:
    """Where tokens are split into folds, it may also be "shrinkage", or a matrix for each fold."""
    if value is None or isinstance(value, NamedPrecision):
        return value
    if hasattr(value, "iloc") and hasattr(value, "columns"):
        return _of_table(value)
    if by_folds and isinstance(value, str | Shrinkage):
        check_option("precision", str(value), ("shrinkage",))
        return Shrinkage()
    if by_folds and isinstance(value, Mapping):
        matrices = {fold: as_precision(matrix) for fold, matrix in value.items()}
        if len({np.shape(matrix) for matrix in matrices.values()}) != 1:
            raise ValueError("the precisions of all folds must have one shape, [d, d]")
        return matrices
    matrix = as_numbers(value, "the precision")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"a precision is [d, d], not of shape {matrix.shape}")
    if is_traced(matrix):
        return matrix
    if not np.isfinite(matrix).all():
        raise ValueError("the precision has a non-finite value")
    corner = matrix[:CHECKED_FEATURES, :CHECKED_FEATURES]
    eigenvalues = np.linalg.eigvalsh(corner + corner.T)
    if eigenvalues[0] < -1e-5 * eigenvalues[-1]:
        raise ValueError("the precision has a negative eigenvalue; it must be the inverse of a covariance")
    return matrix


def noise_scales(residuals: Array, dof: Any) -> Array:
    """[1, d]: what gives each feature a variance of 1, or 0 for one without noise."""
    variances = xp.vecdot(residuals.T, residuals.T)[None] / dof
    return ratio(xp.ones_like(variances), root(variances), at_zero=0)


def times_precision(x: Array, residuals: Array, count: Any, dof: Any) -> Array:
    """x [n, d] times the inverse of that covariance. A feature without noise is given no weight.

    `count` rows of residuals [rows, d] are real, and the others are 0.
    """
    scale = noise_scales(residuals, dof)
    return over_correlations(x * scale, residuals * scale, count, dof) * scale


def over_correlations(x: Array, z: Array, count: Any, dof: Any) -> Array:
    """The same, once both are scaled by `noise_scales`.

    All the work is in the smaller of the two Gram matrices of z, so many features need no d × d matrix.
    """
    rows, width = z.shape
    gram = z.T @ z if width <= rows else z @ z.T

    # Sums over pairs of different features: of squared correlations, and of their sampling variances.
    squares = (z * z).T
    by_feature, by_row = squares @ xp.ones(rows, z.dtype), xp.ones(width, z.dtype) @ squares
    strength = (inner(gram, gram) - inner(by_feature, by_feature)) / (count - 1) ** 2
    fourth = (inner(by_row, by_row) - inner(squares, squares)) / (count - 1)
    intensity = ratio(count / dof**2 * (fourth - strength), xp.maximum(strength, 0), at_zero=1)
    intensity = xp.clip(intensity, xp.sqrt(xp.finfo(z.dtype).eps), 1)  # above 0, for an inverse to exist

    weight = (1 - intensity) / dof
    system = intensity * xp.eye(len(gram), dtype=z.dtype) + weight * gram
    if width <= rows:
        return solve(system, x.T).T
    return (x - weight * solve(system, z @ x.T).T @ z) / intensity  # Woodbury's identity


def category_totals(values: Array, codes: Any, n: int) -> Array:
    """Sums by category. Every category must have a token."""
    if not in_numpy():
        return jax.ops.segment_sum(values, codes, n)
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)).tolist()
    return xp.stack([values[order[start:stop]].sum(axis=0) for start, stop in pairwise([0, *ends])])


def category_means(values: Array, codes: Any, n: int, weights: Array) -> Array:
    """A token's weight is its number of copies. One with none may hold anything."""
    totals = category_totals(xp.where(weights[:, None] > 0, values * weights[:, None], 0), codes, n)
    return ratio(totals, category_totals(weights, codes, n)[:, None], at_zero=0)


def noise_of(values: Any, codes: Any, n: int, weights: Any) -> Array:
    """The tokens less their categories' means, times the roots of their weights."""
    shifted = values - values[xp.argsort(codes, stable=True)[xp.searchsorted(xp.sort(codes), codes)]]
    residuals = shifted - category_means(shifted, codes, n, weights)[codes]
    return xp.where(weights[:, None] > 0, residuals * root(weights)[:, None], 0)


def times_noise_precision(x: Array, values: Array, codes: Any, n: int, weights: Any = None) -> Array:
    """x times the precision of the tokens within their categories."""
    weights = xp.ones(len(codes), x.dtype) if weights is None else weights
    residuals = noise_of(values, codes, n, weights)
    counts = category_totals(weights, codes, n)
    return times_precision(x, residuals, xp.sum(counts), xp.sum(xp.maximum(counts - 1, 0)))


@compiled
def residual_precision(residuals: Array, *, dof: float) -> Array:
    """[d, d], from the residuals [rows, d] of any fit."""
    centred = residuals - residuals[:1]  # exactly 0 for a feature without noise
    centred -= xp.mean(centred, axis=0, keepdims=True)
    matrix = times_precision(xp.eye(centred.shape[1], dtype=centred.dtype), centred, len(centred), dof)
    return (matrix + matrix.T) / 2
