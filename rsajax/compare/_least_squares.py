"""Many small least-squares fits at once.

Each function takes the normal equations: `gram` [..., parts, parts], with a diagonal of 1 or 0, and `moments`
[..., targets, parts]. It gives weights of the latter shape.
"""

import numpy as np
from scipy.optimize import nnls

REDUNDANT, WELL_POSED = 1e-12, 1e-6  # eigenvalues
MOST_SWAPS, BLOCK_VALUES = 8, 2**20


def _as_regression(gram: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The eigenvectors and the roots of the eigenvalues, whose product is a design; and its targets."""
    values, vectors = np.linalg.eigh(gram)
    roots = np.sqrt(np.where(values > REDUNDANT, values, 0))[..., None, :]
    return vectors, roots, moments @ vectors / np.where(roots > 0, roots, np.inf)


def free_weights(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    vectors, roots, targets = _as_regression(gram, moments)
    return targets / np.where(roots > 0, roots, np.inf) @ vectors.mT


def _by_swaps(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Block principal pivoting on [fits, parts]: drop the parts with negative weights, take back those that
    would help, and fit again. A fit that has not settled by then is NaN."""
    weights, fits = np.full(moments.shape, np.nan), np.arange(len(moments))
    used = np.ones(moments.shape, bool)
    for _ in range(MOST_SWAPS):
        system = np.where(used[:, None] & used[:, :, None], gram, np.eye(gram.shape[-1]))
        found = np.linalg.solve(system, (used * moments)[..., None])
        wrong = np.where(used, found[..., 0] < 0, moments > (gram @ found)[..., 0])
        left = wrong.any(axis=1)
        weights[fits[~left]] = found[~left, :, 0]
        fits, gram, moments, used = fits[left], gram[left], moments[left], (used ^ wrong)[left]
    return weights


def nonnegative_weights(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """SciPy's solver takes one fit a call, so it gets only those that swaps cannot settle."""
    vectors, roots, targets = _as_regression(gram, moments)
    weights, parts = np.full(targets.shape, np.nan), gram.shape[-1]
    gram, designs = (
        np.broadcast_to(array[..., None, :, :], (*targets.shape, parts))
        for array in (gram, (vectors * roots).mT)
    )
    places = np.argwhere(np.broadcast_to(roots.min(axis=-1) ** 2 > WELL_POSED, targets.shape[:-1]))
    for block in np.array_split(places, 1 + len(places) * parts**2 // BLOCK_VALUES):
        weights[*block.T] = _by_swaps(gram[*block.T], np.broadcast_to(moments, targets.shape)[*block.T])
    for fit in np.argwhere(np.isnan(weights[..., 0])):
        weights[*fit] = nnls(designs[*fit], targets[*fit], maxiter=100 * parts)[0]
    return weights
