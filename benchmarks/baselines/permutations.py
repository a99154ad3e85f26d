"""Label permutations. An order changes no rank, mean or norm, so a chunk of them is a matrix product."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata


def _unit(a):
    return a / np.linalg.norm(a, axis=-1, keepdims=True)


def _products(weights, matrix, i, j):
    return lambda orders: weights @ matrix.take((orders * len(matrix))[:, i] + orders[:, j]).T


def rsa(case, distances, reference):
    i, j = np.triu_indices(case.n, 1)
    sides = distances[:, i * case.n + j], pdist(reference)
    a, b = (_unit(rankdata(d, axis=-1) - (len(i) + 1) / 2) for d in sides)
    return _products(a, squareform(b), i, j)


def cka(case, grams, reference):
    (i, j), y = np.triu_indices(case.n), reference - reference.mean(0)
    weights = _unit(grams)[:, i * case.n + j] * np.where(i == j, 1, 2)
    return _products(weights, y @ y.T / np.linalg.norm(y.T @ y), i, j)


def procrustes(case, grams, reference):
    grams, y = grams.reshape(-1, case.n, case.n), reference - reference.mean(0)
    values, vectors = np.linalg.eigh(grams / np.linalg.trace(grams)[:, None, None])
    x = np.hstack(vectors[..., 1:] * np.sqrt(values[:, None, 1:]))  # centring leaves n − 1 components
    columns = y.T / np.linalg.norm(y)

    def score(orders):
        u, v = ((column.take(orders) @ x).reshape(len(orders), len(grams), -1) for column in columns)
        uu, vv, uv = np.vecdot(u, u), np.vecdot(v, v), np.vecdot(u, v)
        return np.sqrt(uu + vv + 2 * np.sqrt(np.maximum(uu * vv - uv**2, 0))).T

    return score


BY_MEASURE = {"RSA": rsa, "CKA": cka, "Procrustes": procrustes}
