"""Whitening each neighbourhood by the noise that the residuals of a GLM show in it."""

from collections.abc import Callable

import numpy as np

from rsajax.arrays._namespace import each, rows_at, using_numpy
from rsajax.measures._shrinkage import residual_precision


def whitening(residuals: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From residuals [rows, features] to a function of columns [count, ..., n, size] and their members.

    The root is the symmetric one, so that each feature stays itself as far as it can.
    """
    rows, features = residuals.shape
    table = np.zeros((features + 1, rows))  # a member of −1 only pads, and stays 0
    table[:-1] = residuals.T

    def whitened(columns: np.ndarray, members: np.ndarray) -> np.ndarray:
        count, size = members.shape
        with using_numpy():
            precisions = each(
                lambda row: residual_precision(rows_at(table, row).T, dof=rows - 1),
                members % len(table),
                4 * size * max(rows, size),
            )
        scales, axes = np.linalg.eigh(precisions)
        roots = axes * np.sqrt(np.maximum(scales, 0))[:, None] @ axes.mT
        return (columns.reshape(count, -1, size) @ roots).reshape(columns.shape)

    return whitened
