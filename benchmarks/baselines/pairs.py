"""The options that read a subset's distances: RSA's statistics and controls, CKA's kernels, neighbours."""

import numpy as np
from scipy.stats import rankdata

from .tables import centred, gathered

SOFTNESS, BANDWIDTH, NEIGHBOURS = 0.1, 0.5, 3  # rsajax's defaults


def _pairs(case, reference):
    """A function from subsets to their pairs' places in a table, and the reference's squared distances."""
    i, j = np.triu_indices(case.size, 1)

    def gather(rows):
        columns = np.moveaxis(centred(case, reference, rows), 2, 0)
        return rows[:, i] * case.n + rows[:, j], sum((y[:, i] - y[:, j]) ** 2 for y in columns)

    return gather


def _incidence(size):
    """[pairs, size]: the two conditions of each pair."""
    return np.eye(size)[np.array(np.triu_indices(size, 1))].sum(0)


def _times(a, matrix):
    """As one matrix product, where `@` would make one for each system."""
    return (a.reshape(-1, a.shape[-1]) @ matrix).reshape(*a.shape[:-1], -1)


def _cosine(inner, a, b):
    return inner(a, b) / np.sqrt(inner(a, a) * inner(b, b))


def _partial_cosine(a, b, controls):
    """Only the reference is made orthogonal to the controls, as it is the same for every system."""
    basis = []
    for vector in (*controls, b):
        for direction in basis:
            vector = vector - np.vecdot(vector, direction)[..., None] * direction
        basis.append(vector / np.sqrt(np.vecdot(vector, vector))[..., None])
    *explained, product = (np.vecdot(a, direction) for direction in basis)
    return product / np.sqrt(np.vecdot(a, a) - sum(part**2 for part in explained))


def _soft_ranks(d):
    """tanh(a − b) is 2e²ᵃ / (e²ᵃ + e²ᵇ) − 1, which takes one exponential a pair, not one for two pairs."""
    count = d.shape[-1]
    e = np.exp((d - d.mean(-1, keepdims=True)) * (2 / SOFTNESS / d.std(-1, keepdims=True))).reshape(-1, count)
    sums, step = np.empty_like(e), 2**16 // count**2  # pairs of pairs outgrow the caches sooner
    for at in range(0, len(e), step):
        terms = e[at : at + step, :, None] + e[at : at + step, None]
        sums[at : at + step] = np.divide(1, terms, out=terms) @ np.ones(count)
    return (2 * e * sums - count).reshape(d.shape)


def _kendall(case, distances, reference):
    """Signs of 16-bit ranks, with the subsets along the last axis so that each step is a long vector."""
    gather, ranks = _pairs(case, reference), rankdata(distances, "dense", axis=1).astype(np.int16)
    corrects_ties = case.options["statistic"] == "tau-b"

    def score(rows):
        pairs, b = (np.ascontiguousarray(array.T) for array in gather(rows))
        a, balance, untied_a, untied_b = ranks.take(pairs, axis=1), 0, 0, 0
        for last in range(1, len(b)):
            signs, theirs = (
                np.sign(a[:, :last] - a[:, last, None]),
                np.sign(b[:last] - b[last]).astype(np.int16),
            )
            balance += (signs * theirs).sum(1, dtype=np.int16)
            if corrects_ties:
                untied_a += np.abs(signs).sum(1, dtype=np.int16)
                untied_b += np.abs(theirs).sum(0, dtype=float)
        return balance / (np.sqrt(untied_a * untied_b) if corrects_ties else len(b) * (len(b) - 1) / 2)

    return score


def rsa(case, distances, reference):
    statistic = case.options.get("statistic", "spearman")
    if statistic in ("tau-a", "tau-b"):
        return _kendall(case, distances, reference)
    gather, links = _pairs(case, reference), _incidence(case.size)
    controls, count = case.control_rdms().reshape(-1, case.n**2), len(links)
    # The covariance of distances is 2I + links linksᵀ, so by Woodbury its inverse is a low-rank correction.
    correction = links @ np.linalg.cholesky(np.linalg.inv(2 * np.eye(case.size) + links.T @ links))
    constant = [np.ones(count)] * (statistic == "pearson")  # ranks are centred already

    def prepared(d):
        if statistic in ("spearman", "rho-a"):
            return rankdata(d, axis=-1) - (count + 1) / 2
        return _soft_ranks(d) if statistic == "soft-spearman" else d

    def score(rows):
        pairs, squares = gather(rows)
        a, b = prepared(distances.take(pairs, axis=1)), prepared(np.sqrt(squares))
        if statistic == "rho-a":
            return 12 * np.vecdot(a, b) / (count**3 - count)
        if statistic == "whitened-cosine":
            sides = ((d, _times(d, correction)) for d in (a, b))
            return _cosine(lambda u, v: np.vecdot(u[0], v[0]) - np.vecdot(u[1], v[1]), *sides)
        return _partial_cosine(a, b, constant + [prepared(control.take(pairs)) for control in controls])

    return score


def cka(case, squares, reference):
    """From the pairs alone: centring removes a constant, so every kernel can have 0 on its diagonal."""
    size, gather, links = case.size, _pairs(case, reference), _incidence(case.size)
    by_row, by_total = (
        (size - 2, (size - 1) * (size - 2)) if case.options.get("debiased") else (size, size**2)
    )
    low, high = ((place - size) // 2 for place in ((size**2 - 1) // 2, size**2 // 2))  # past the diagonal

    def sums(k):
        if case.options.get("kernel") == "rbf":
            ordered = np.sort(k)
            k = np.exp(k * (-1 / BANDWIDTH**2 / (ordered[..., low] + ordered[..., high]))[..., None])
            k -= 1
        return k, (rows := _times(k, links)), _times(rows, np.ones((size, 1)))[..., 0]

    def hsic(k, m):
        return 2 * np.vecdot(k[0], m[0]) - 2 * np.vecdot(k[1], m[1]) / by_row + k[2] * m[2] / by_total

    def score(rows):
        pairs, y_pairs = gather(rows)
        return _cosine(hsic, sums(squares.take(pairs, axis=1)), sums(y_pairs))

    return score


def mutual_knn(case, squares, reference):
    """Without ties. A condition is its own nearest on both sides, which is taken off at the end."""

    def nearest(d):
        return d <= np.sort(d)[..., NEIGHBOURS, None]

    def score(rows):
        columns = np.moveaxis(centred(case, reference, rows), 2, 0)
        y_squares = sum((y[:, :, None] - y[:, None]) ** 2 for y in columns)
        shared = nearest(gathered(squares, rows, case.n).reshape(-1, *y_squares.shape)) & nearest(y_squares)
        return (np.count_nonzero(shared, axis=(2, 3)) / case.size - 1) / NEIGHBOURS

    return score
