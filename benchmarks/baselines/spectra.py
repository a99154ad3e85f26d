"""The options that need an eigenproblem for each score: Procrustes beyond a plane, SVCCA and its kin."""

import numpy as np

from . import tables
from .tables import centred, gathered

SVCCA_RANK, SVCCA_VARIANCE = 4, 0.99  # rsajax's defaults


def _blocks(case, grams, rows):
    return gathered(grams, rows, case.n).reshape(len(grams), len(rows), case.size, case.size)


def _spectrum(gram):
    """Of the centred matrix, with the largest first."""
    centring = np.eye(size := gram.shape[-1]) - 1 / size
    values, vectors = np.linalg.eigh(centring @ gram @ centring)
    return values[..., ::-1], vectors[..., ::-1]


def _components(gram, rank):
    values, vectors = _spectrum(gram)
    return vectors[..., :rank] * np.sqrt(values[..., None, :rank])


def procrustes(case, grams, reference):
    rank = case.options.get("rank")
    width = rank or case.size - 1

    def score(rows):
        k, y = _blocks(case, grams, rows), centred(case, reference, rows)
        y = _components(y @ y.mT, width) if case.columns > width else y
        if rank:
            x = _components(k, rank)
            singular, total = np.linalg.svdvals(x.mT @ y), np.sum(x**2, axis=(2, 3))
        else:
            singular = np.sqrt(np.linalg.eigvalsh(y.mT @ k @ y))
            total = k.reshape(*k.shape[:2], -1) @ (np.eye(case.size) - 1 / case.size).ravel()
        return singular.sum(-1) / np.sqrt(total * np.sum(y**2, axis=(1, 2)))

    return score


def svcca(case, grams, reference):
    def basis(gram, most):
        values, vectors = _spectrum(gram)
        kept = (values.cumsum(-1) - values < SVCCA_VARIANCE * values.sum(-1, keepdims=True))[..., :most]
        return vectors[..., :most] * kept[..., None, :], kept.sum(-1)

    def score(rows):
        y = centred(case, reference, rows)
        a, in_a = basis(_blocks(case, grams, rows), SVCCA_RANK)
        b, in_b = basis(y @ y.mT, min(SVCCA_RANK, case.columns))
        return np.linalg.svdvals(a.mT @ b).sum(-1) / np.minimum(in_a, in_b)

    return score


def _top(case, grams, rows):
    return _spectrum(_blocks(case, grams, rows))[1][..., : case.options["rank"]]


def regression(case, grams, reference):
    def score(rows):
        y = centred(case, reference, rows)
        return np.sum((_top(case, grams, rows).mT @ y) ** 2, axis=(2, 3)) / np.sum(y**2, axis=(1, 2))

    return score


def overlap(case, grams, reference):
    def score(rows):
        x = np.linalg.eigh(_blocks(case, grams, rows))[1][..., -case.options["rank"] :]
        return np.sum((x.mT @ np.linalg.qr(centred(case, reference, rows))[0]) ** 2, (2, 3)) / x.shape[-1]

    return score


def pwcca(case, systems, reference):
    """The variates are spread over all the conditions, so that one product gives all their loadings."""
    grams = tables.grams(case, systems)

    def score(rows):
        x, y = _top(case, grams, rows), np.linalg.qr(centred(case, reference, rows))[0]
        turn, correlations, _ = np.linalg.svd(x.mT @ y, full_matrices=False)
        variates = ((x @ turn).mT @ np.eye(case.n)[rows]).reshape(len(systems), -1, case.n)
        weights = np.reshape(
            [np.abs(v @ s).sum(1) for v, s in zip(variates, systems, strict=True)], correlations.shape
        )
        return np.vecdot(weights, correlations) / weights.sum(-1)

    return score


BY_MEASURE = {
    "LinearRegression": (tables.grams, regression),
    "EigenspaceOverlap": (lambda _, systems: (systems @ systems.mT).reshape(len(systems), -1), overlap),
    "PWCCA": (lambda _, systems: systems, pwcca),
}
