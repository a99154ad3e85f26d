"""Features reduced once to a table [systems, n²], and the gathers that read it."""

import numpy as np
from scipy.spatial.distance import pdist, squareform


def _mahalanobis(x):
    """With Schäfer and Strimmer's shrinkage, from n × n matrices alone."""
    z, dof = (x - x.mean(0)) / x.std(0, ddof=1), len(x) - 1
    gram, squared = z @ z.T, z**2
    first = np.sum(gram**2) / dof**2 - x.shape[1]
    second = (np.sum(squared.sum(1) ** 2) - np.sum(squared**2)) / dof
    intensity = np.clip(len(x) / dof**2 * (second - first) / first, 0, 1)
    values, vectors = np.linalg.eigh(gram)
    return pdist(vectors * np.sqrt(np.abs(values) / (intensity + (1 - intensity) * values / dof)))


def distances(case, systems):
    condensed = (
        _mahalanobis(x) if case.distance == "mahalanobis" else pdist(x, case.distance) for x in systems
    )
    return np.stack([squareform(d).ravel() for d in condensed])


def squares(case, systems):
    return np.stack([squareform(pdist(x, "sqeuclidean")).ravel() for x in systems])


def _gram_of(rdm):
    centring = np.eye(n := rdm.shape[-1]) - 1 / n
    return centring @ (-(rdm**2) / 2) @ centring


def grams(case, systems):
    if case.rdms:
        return _gram_of(systems).reshape(len(systems), -1)
    centred = systems - systems.mean(1, keepdims=True)
    return (centred @ centred.mT).reshape(len(systems), -1)


def coordinates(rdm):
    """Classical scaling, in as few columns as the distances need."""
    values, vectors = np.linalg.eigh(_gram_of(rdm))
    kept = values > 1e-12 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def centred(case, reference, rows):
    y = reference[rows]
    y = y - y.mean(1, keepdims=True)
    return y / y.std(1, keepdims=True) if case.standardized else y


def gathered(table, rows, n):
    """[systems, chunk, size²]"""
    return table.take((rows[:, :, None] * n + rows[:, None, :]).reshape(len(rows), -1), axis=1)
