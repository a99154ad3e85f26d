"""Batched NumPy, as a skilled user would write it: reduce the features once, then gather.

Each function takes systems [systems, n, d], a 2-D reference [n, 2] and subsets [count, size] with
ascending rows, standardises the reference in each subset, and returns [systems, count].
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

CHUNK = 128


def _in_chunks(score, subsets):
    return np.concatenate([score(subsets[at : at + CHUNK]) for at in range(0, len(subsets), CHUNK)], axis=1)


def _zscored(reference, rows):
    y = reference[rows]
    return (y - y.mean(1, keepdims=True)) / y.std(1, keepdims=True)


def _grams(systems):
    centred = systems - systems.mean(1, keepdims=True)
    return (centred @ centred.mT).reshape(len(systems), -1)


def _gathered(grams, rows, n):
    """[systems, chunk, size²]"""
    return grams.take((rows[:, :, None] * n + rows[:, None, :]).reshape(len(rows), -1), axis=1)


def rsa(systems, reference, subsets):
    n, (i, j) = len(reference), np.triu_indices(subsets.shape[1], 1)
    distances = np.stack([squareform(pdist(x, "cosine")).ravel() for x in systems])

    def score(rows):
        y = reference[rows]
        a = rankdata(distances.take(rows[:, i] * n + rows[:, j], axis=1), axis=-1) - (len(i) + 1) / 2
        b = rankdata(((y[:, i] - y[:, j]) ** 2 / y.var(1, keepdims=True)).sum(-1), axis=-1) - (len(i) + 1) / 2
        return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))

    return _in_chunks(score, subsets)


def cka(systems, reference, subsets):
    grams, size = _grams(systems), subsets.shape[1]

    def score(rows):
        y = _zscored(reference, rows)
        k, ky = _gathered(grams, rows, len(reference)), (y @ y.mT).reshape(len(rows), -1)
        means = (k.reshape(-1, size) @ np.full(size, 1 / size)).reshape(*k.shape[:2], size)
        centred_square = np.vecdot(k, k) - 2 * size * np.vecdot(means, means) + means.sum(-1) ** 2
        return np.vecdot(k, ky) / np.sqrt(centred_square * np.vecdot(ky, ky))

    return _in_chunks(score, subsets)


def procrustes(systems, reference, subsets):
    grams, size = _grams(systems), subsets.shape[1]
    centring = np.eye(size) - 1 / size

    def score(rows):
        u, v = _zscored(reference, rows).transpose(2, 0, 1)
        outer = [a[:, :, None] * b[:, None] for a, b in ((u, u), (v, v), (u, v))]
        weights = np.stack([*outer, np.broadcast_to(centring, outer[0].shape)], -1).reshape(len(rows), -1, 4)
        uu, vv, uv, total = (_gathered(grams, rows, len(reference)).swapaxes(0, 1) @ weights).T
        return np.sqrt((uu + vv + 2 * np.sqrt(np.maximum(uu * vv - uv**2, 0))) / (total * 2 * size))

    return _in_chunks(score, subsets)
