"""Numeric options of measures. They may be traced, and are checked when they are not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._precision import is_traced

CHECKED_FEATURES = 1024  # a larger precision is checked in part, since its eigenvalues would take minutes


@jax.tree_util.register_static
@dataclass(frozen=True)
class Shrinkage:
    """A precision that is to be estimated. As text, it could be no leaf of a measure."""

    def __str__(self) -> str:
        return "shrinkage"

    def __repr__(self) -> str:
        return repr(str(self))


def as_precision(value: Any, by_folds: bool = False) -> Any:
    """Where tokens are split into folds, it may also be "shrinkage", or a matrix for each fold."""
    if value is None:
        return None
    if by_folds and isinstance(value, str | Shrinkage):
        check_option("precision", str(value), ("shrinkage",))
        return Shrinkage()
    if by_folds and isinstance(value, Mapping):
        matrices = {fold: as_precision(own) for fold, own in value.items()}
        if len({np.shape(own) for own in matrices.values()}) != 1:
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
