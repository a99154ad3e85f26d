"""Every score as plain SciPy, one comparison at a time. Nothing here imports rsajax."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr


def centred(x):
    return x - x.mean(axis=0)


def zscored(y, over):
    varies = np.ptp(over, axis=0) > 0
    return (y - over.mean(axis=0)) * varies / np.where(varies, over.std(axis=0), 1)


def standardized_distances(y, over):
    """In exact fractions, so that true ties are ties."""
    y, over = (np.vectorize(Fraction, otypes=[object])(a) for a in (y, over))
    variances = (centred(over) ** 2).mean(axis=0)
    weights = np.array([1 / variance if variance else 0 for variance in variances])
    return np.sqrt([float((a - b) ** 2 @ weights) for a, b in combinations(y, 2)])


def spearman(a, b):
    return spearmanr(a, b).statistic if np.ptp(a) > 0 and np.ptp(b) > 0 else np.nan


def rsa(x, y, distance=("euclidean", "euclidean")):
    return spearman(pdist(x, distance[0]), pdist(y, distance[1]))


def _varies(*sides):
    return all(np.ptp(side, axis=0).any() for side in sides)


def cka(x, y):
    if not _varies(x, y):
        return np.nan
    x, y = centred(x), centred(y)
    return np.linalg.norm(x.T @ y) ** 2 / (np.linalg.norm(x @ x.T) * np.linalg.norm(y @ y.T))


def procrustes(x, y, rank=None):
    if not _varies(x, y):
        return np.nan
    x, y = centred(x), centred(y)
    if rank is not None:
        x, y = (a @ np.linalg.svd(a, full_matrices=False).Vh[:rank].T for a in (x, y))
    return np.linalg.norm(x.T @ y, "nuc") / (np.linalg.norm(x) * np.linalg.norm(y))


def subset_score(name, x, y, rows, standardize=None, distance="euclidean", rank=None):
    """One row of `score_subsets`. `distance` is that of x."""
    if len(set(rows)) < max(3, (rank or 0) + 1):
        return np.nan
    over = {None: None, "inventory": y, "subset": y[rows]}[standardize]
    x, y = x[rows], y[rows]
    if name == "rsa":
        different = np.array([a != b for a, b in combinations(rows, 2)])
        dy = pdist(y) if over is None else standardized_distances(y, over)
        return spearman(pdist(x, distance)[different], dy[different])
    y = y if over is None else zscored(y, over)
    return cka(x, y) if name == "cka" else procrustes(x, y, rank)


def subset_scores(name, layers, y, subsets, **options):
    return np.array([[subset_score(name, x, y, rows, **options) for rows in subsets] for x in layers])


def assert_close(actual, expected, tolerance=1e-10):
    """NaN must stand exactly where it is expected."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
