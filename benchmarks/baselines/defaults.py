"""The vowel paper's measures, against a plane."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from .tables import centred, gathered


def rsa(case, distances, reference):
    i, j = np.triu_indices(case.size, 1)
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

    return score


def cka(case, grams, reference):
    size = case.size

    def score(rows):
        y = centred(case, reference, rows)
        k, ky = gathered(grams, rows, case.n), (y @ y.mT).reshape(len(rows), -1)
        means = (k.reshape(-1, size) @ np.full(size, 1 / size)).reshape(*k.shape[:2], size)
        centred_square = np.vecdot(k, k) - 2 * size * np.vecdot(means, means) + means.sum(-1) ** 2
        return np.vecdot(k, ky) / np.sqrt(centred_square * np.vecdot(ky, ky))

    return score


def procrustes(case, grams, reference):
    centring = np.eye(case.size) - 1 / case.size

    def score(rows):
        u, v = centred(case, reference, rows).transpose(2, 0, 1)
        outer = [a[:, :, None] * b[:, None] for a, b in ((u, u), (v, v), (u, v))]
        weights = np.stack([*outer, np.broadcast_to(centring, outer[0].shape)], -1).reshape(len(rows), -1, 4)
        uu, vv, uv, total = (gathered(grams, rows, case.n).swapaxes(0, 1) @ weights).T
        nuclear_squared = uu + vv + 2 * np.sqrt(np.maximum(uu * vv - uv**2, 0))
        return np.sqrt(nuclear_squared / (total * (np.vecdot(u, u) + np.vecdot(v, v))))

    return score


def projected_procrustes(case, grams, reference):
    centring = np.eye(case.size) - 1 / case.size

    def score(rows):
        y, k = centred(case, reference, rows), gathered(grams, rows, case.n)
        values, vectors = np.linalg.eigh(centring @ k.reshape(*k.shape[:2], case.size, -1) @ centring)
        m = (vectors[..., -2:] * np.sqrt(values[..., None, -2:])).mT @ y
        determinant = m[..., 0, 0] * m[..., 1, 1] - m[..., 0, 1] * m[..., 1, 0]
        nuclear_squared = np.sum(m**2, axis=(2, 3)) + 2 * np.abs(determinant)
        return np.sqrt(nuclear_squared / (values[..., -2:].sum(-1) * np.sum(y**2, axis=(1, 2))))

    return score
