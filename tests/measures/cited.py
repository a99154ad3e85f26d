"""The cited measures again, slowly, each by another route than rsajax takes."""

from itertools import permutations

import numpy as np
from scipy import linalg
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import rsajax


def centred(x):
    return x - x.mean(axis=0)


def top(x, rank):
    return x if rank is None else x @ linalg.svd(x)[2][:rank].T


def variates(x, y):
    """Hotelling's eigenproblem: the correlations, and x's variates at unit length."""
    squares, weights = linalg.eigh(x.T @ y @ linalg.solve(y.T @ y, y.T @ x), x.T @ x)
    kept = np.argsort(-squares)[: min(x.shape[1], y.shape[1])]
    return np.sqrt(squares[kept]), x @ weights[:, kept]


def cca(x, y, rank=None):
    return variates(top(centred(x), rank), top(centred(y), rank))[0].mean()


def pwcca(x, y, rank=None):
    correlations, h = variates(top(centred(x), rank), top(centred(y), rank))
    return np.average(correlations, weights=abs(h.T @ centred(x)).sum(axis=1))


def regression(x, y, rank=None):
    x, y = top(centred(x), rank), centred(y)
    return 1 - np.sum((y - x @ linalg.lstsq(x, y)[0]) ** 2) / np.sum(y**2)


def overlap(x, y, rank=None):
    x, y = top(x, rank), top(y, rank)
    return np.trace(x @ linalg.pinv(x) @ y @ linalg.pinv(y)) / max(x.shape[1], y.shape[1])


def distance_correlation(x, y, debiased=False):
    n = len(x)

    def covariance(p, q):
        a, b = cdist(p, p), cdist(q, q)
        pairs, rows, every = np.sum(a * b), a.sum(axis=0) @ b.sum(axis=0), a.sum() * b.sum()
        if debiased:
            return pairs - 2 * rows / (n - 2) + every / (n - 1) / (n - 2)
        return pairs - 2 * rows / n + every / n**2

    squared = covariance(x, y) / np.sqrt(covariance(x, x) * covariance(y, y))
    return squared if debiased else np.sqrt(squared)


def gulp(x, y, ridge=0.01):
    x, y = (centred(side) / linalg.norm(centred(side)) for side in (x, y))

    def term(a, b):
        p, q = (linalg.pinv(side.T @ side + ridge * np.eye(side.shape[1])) for side in (a, b))
        return np.trace(p @ a.T @ b @ q @ b.T @ a)

    return np.sqrt(term(x, x) + term(y, y) - 2 * term(x, y))


def padded(x, y):
    width = max(x.shape[1], y.shape[1])
    return [np.pad(side, ((0, 0), (0, width - side.shape[1]))) for side in (x, y)]


def bures(x, y, normalize=False):
    x, y = padded(*(centred(side) / linalg.norm(centred(side)) ** normalize for side in (x, y)))
    return linalg.norm(x @ linalg.orthogonal_procrustes(x, y)[0] - y)


def shape_metric(x, y, alpha=1.0):
    def whitened(side):
        values, vectors = linalg.eigh(side.T @ side)
        real = values > 1e-9
        inverse_root = vectors[:, real] / np.sqrt(values[real]) @ vectors[:, real].T
        return side @ (alpha * np.eye(len(values)) + (1 - alpha) * inverse_root)

    return 2 * np.arcsin(bures(whitened(centred(x)), whitened(centred(y)), normalize=True) / 2)


def regularised(x, ridge=0.05):
    gram = centred(x) @ centred(x).T
    return gram / np.diag(gram).mean() + ridge * np.eye(len(x))


def riemannian(x, y, ridge=0.05):
    return linalg.norm(np.log(linalg.eigvalsh(regularised(x, ridge), regularised(y, ridge))))


def permutation_matching(x, y, metric=False):
    x, y = sorted((centred(x), centred(y)), key=lambda side: side.shape[1])
    costs = cdist(x.T, y.T, "correlation")
    if metric:
        x, y = padded(x, y)
        return min(linalg.norm(x - y[:, order]) for order in permutations(range(y.shape[1])))
    return 1 - min(
        costs[range(len(costs)), order].mean() for order in permutations(range(y.shape[1]), len(costs))
    )


def soft_matching(x, y, metric=False):
    costs = cdist(centred(x).T, centred(y).T, "sqeuclidean" if metric else "correlation")
    p, q = costs.shape
    sums = np.vstack([np.kron(np.eye(p), np.ones(q)), np.kron(np.ones(p), np.eye(q))])
    least = linprog(costs.ravel(), A_eq=sums, b_eq=[1 / p] * p + [1 / q] * q).fun
    return np.sqrt(least) if metric else 1 - least


def neighbours(x, k, distance):
    """Each row's, the nearest first."""
    return np.argsort(cdist(x, x, distance) + np.diag([np.inf] * len(x)))[:, :k].tolist()


def over_rows(score):
    def measure(x, y, k=3, distance="euclidean"):
        return np.mean(list(map(score, neighbours(x, k, distance), neighbours(y, k, distance))))

    return measure


def ranked_alike(a, b):
    ranks = [(a.index(shared) + 1, b.index(shared) + 1) for shared in a if shared in b]
    best = sum(1 / place for place in range(1, len(ranks) + 1))
    return sum(2 / ((1 + abs(r - s)) * (r + s)) for r, s in ranks) / (best or 1)


def second_order_cosine(x, y, k=3):
    scores = []
    for i, (a, b) in enumerate(zip(neighbours(x, k, "cosine"), neighbours(y, k, "cosine"), strict=True)):
        either = sorted({*a, *b})
        scores += [1 - cdist(*(1 - cdist(side[[i]], side[either], "cosine") for side in (x, y)), "cosine")]
    return np.mean(scores)


def cknna(x, y, k=3):
    n = len(x)

    def aligned(p, q):
        pairs = zip(neighbours(p, k, "cosine"), neighbours(q, k, "cosine"), strict=True)
        mask = np.array([[j in a and j in b for j in range(n)] for a, b in pairs])
        a, b = (mask * (1 - cdist(side, side, "cosine")) for side in (p, q))
        return np.trace(a @ b) + a.sum() * b.sum() / (n - 1) / (n - 2) - 2 * np.sum(a @ b) / (n - 2)

    return aligned(x, y) / np.sqrt(aligned(x, x) * aligned(y, y))


# Each maker's definition, and options to try beside its defaults.
CITED = {
    rsajax.CCA: (cca, {"rank": 2}),
    rsajax.PWCCA: (pwcca, {"rank": 2}),
    rsajax.LinearRegression: (regression, {"rank": 2}),
    rsajax.EigenspaceOverlap: (overlap, {"rank": 2}),
    rsajax.DistanceCorrelation: (distance_correlation, {"debiased": True}),
    rsajax.GULP: (gulp, {"ridge": 0}),
    rsajax.Bures: (bures, {"normalize": True}),
    rsajax.Riemannian: (riemannian, {"ridge": 0.5}),
    rsajax.ShapeMetric: (shape_metric, {"alpha": 0.3}),
    rsajax.PermutationMatching: (permutation_matching, {"metric": True}),
    rsajax.SoftMatching: (soft_matching, {"metric": True}),
    rsajax.Jaccard: (
        over_rows(lambda a, b: len({*a} & {*b}) / len({*a, *b})),
        {"k": 2, "distance": "cosine"},
    ),
    rsajax.RankSimilarity: (over_rows(ranked_alike), {"k": 4, "distance": "cityblock"}),
    rsajax.SecondOrderCosine: (second_order_cosine, {"k": 2}),
    rsajax.CKNNA: (cknna, {"k": 4}),
}
