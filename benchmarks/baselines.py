"""Batched NumPy, as a skilled user would write it: reduce the features once, then gather.

Each function takes a case, systems [systems, n, d], a reference [n, 2] and subsets [count, size],
and returns [systems, count].
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

CHUNK_VALUES = 2**19  # what fits the caches


def _in_chunks(score, case, subsets):
    step = max(1, CHUNK_VALUES // (case.systems * case.size**2))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.concatenate([score(subsets[at : at + step]) for at in range(0, len(subsets), step)], axis=1)


def _centred(case, reference, rows):
    y = reference[rows]
    y = y - y.mean(1, keepdims=True)
    return y / y.std(1, keepdims=True) if case.standardized else y


def _grams(systems):
    centred = systems - systems.mean(1, keepdims=True)
    return (centred @ centred.mT).reshape(len(systems), -1)


def _gathered(grams, rows, n):
    """[systems, chunk, size²]"""
    return grams.take((rows[:, :, None] * n + rows[:, None, :]).reshape(len(rows), -1), axis=1)


def rsa(case, systems, reference, subsets):
    i, j = np.triu_indices(case.size, 1)
    distances = np.stack([squareform(pdist(x, case.distance)).ravel() for x in systems])
    fixed = squareform(pdist(reference)).ravel()

    def score(rows):
        pairs, y = rows[:, i] * case.n + rows[:, j], reference[rows]
        dy = (
            ((y[:, i] - y[:, j]) ** 2 / y.var(1, keepdims=True)).sum(-1)
            if case.standardized
            else fixed.take(pairs)
        )
        a, b = rankdata(distances.take(pairs, axis=1), axis=-1), rankdata(dy, axis=-1)
        if case.repeats:  # a condition is at 0 from its copy, so those pairs took the first ranks
            keep = rows[:, i] != rows[:, j]
            a, b = ((ranks - (2 * len(i) + 1 - keep.sum(1, keepdims=True)) / 2) * keep for ranks in (a, b))
        else:
            a, b = a - (len(i) + 1) / 2, b - (len(i) + 1) / 2
        return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))

    return _in_chunks(score, case, subsets)


def cka(case, systems, reference, subsets):
    grams, size = _grams(systems), case.size

    def score(rows):
        y = _centred(case, reference, rows)
        k, ky = _gathered(grams, rows, case.n), (y @ y.mT).reshape(len(rows), -1)
        means = (k.reshape(-1, size) @ np.full(size, 1 / size)).reshape(*k.shape[:2], size)
        centred_square = np.vecdot(k, k) - 2 * size * np.vecdot(means, means) + means.sum(-1) ** 2
        return np.vecdot(k, ky) / np.sqrt(centred_square * np.vecdot(ky, ky))

    return _in_chunks(score, case, subsets)


def procrustes(case, systems, reference, subsets):
    grams, centring = _grams(systems), np.eye(case.size) - 1 / case.size

    def score(rows):
        u, v = _centred(case, reference, rows).transpose(2, 0, 1)
        outer = [a[:, :, None] * b[:, None] for a, b in ((u, u), (v, v), (u, v))]
        weights = np.stack([*outer, np.broadcast_to(centring, outer[0].shape)], -1).reshape(len(rows), -1, 4)
        uu, vv, uv, total = (_gathered(grams, rows, case.n).swapaxes(0, 1) @ weights).T
        nuclear_squared = uu + vv + 2 * np.sqrt(np.maximum(uu * vv - uv**2, 0))
        return np.sqrt(nuclear_squared / (total * (np.vecdot(u, u) + np.vecdot(v, v))))

    return _in_chunks(score, case, subsets)


def projected_procrustes(case, systems, reference, subsets):
    grams, centring = _grams(systems), np.eye(case.size) - 1 / case.size

    def score(rows):
        y, k = _centred(case, reference, rows), _gathered(grams, rows, case.n)
        values, vectors = np.linalg.eigh(centring @ k.reshape(*k.shape[:2], case.size, -1) @ centring)
        m = (vectors[..., -2:] * np.sqrt(values[..., None, -2:])).mT @ y
        determinant = m[..., 0, 0] * m[..., 1, 1] - m[..., 0, 1] * m[..., 1, 0]
        nuclear_squared = np.sum(m**2, axis=(2, 3)) + 2 * np.abs(determinant)
        return np.sqrt(nuclear_squared / (values[..., -2:].sum(-1) * np.sum(y**2, axis=(1, 2))))

    return _in_chunks(score, case, subsets)


BY_MEASURE = {"RSA": rsa, "CKA": cka, "Procrustes": procrustes, "Procrustes, rank 2": projected_procrustes}
