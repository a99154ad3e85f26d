"""Batched NumPy, as a skilled user would write it: reduce the features once, then gather.

A scorer takes a case, the systems' table [systems, n²] and the reference [n, columns]. It returns a
function from a chunk of subsets [chunk, size] to scores [systems, chunk].
"""

from dataclasses import replace

import numpy as np

from . import defaults, others, pairs, permutations, spectra, tables

CHUNK_VALUES = 2**19  # what fits the caches


def _chosen(case):
    """The table and the scorer: the most specialised that the case's options allow."""
    options = case.options.keys() - {"distance", "angular"}
    if found := (others.BY_MEASURE | spectra.BY_MEASURE).get(case.measure):
        return found
    table = {"RSA": tables.distances, "MutualKNN": tables.squares}.get(case.measure, tables.grams)
    if case.permuted:
        return table, permutations.BY_MEASURE[case.measure]
    if case.measure == "RSA":
        return table, pairs.rsa if options or case.controls else defaults.rsa
    if case.measure == "CKA":
        return (tables.squares, pairs.cka) if options else (table, defaults.cka)
    if case.measure == "Procrustes" and case.columns == 2:
        return table, {None: defaults.procrustes, 2: defaults.projected_procrustes}[case.options.get("rank")]
    rest = {"Procrustes": spectra.procrustes, "SVCCA": spectra.svcca, "MutualKNN": pairs.mutual_knn}
    return table, rest[case.measure]


def _in_chunks(score, case, subsets):
    step = max(1, CHUNK_VALUES // ((1 if case.permuted else case.systems) * case.size**2))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.concatenate([score(subsets[at : at + step]) for at in range(0, len(subsets), step)], axis=1)


def score(case, systems, reference, subsets):
    """[systems, count]"""
    reduce, scorer = _chosen(case)
    table, reference = reduce(case, systems), tables.coordinates(reference) if case.rdms else reference
    if case.missing:  # subsets that keep as many conditions are scored together, with no mask to carry
        kept, scores = case.present[subsets], np.empty((case.systems, len(subsets)))
        sizes = kept.sum(1)
        for size in np.unique(sizes).tolist():
            sized, smaller = sizes == size, replace(case, size=size)
            rows = subsets[sized][kept[sized]].reshape(-1, size)
            scores[:, sized] = _in_chunks(scorer(smaller, table, reference), smaller, rows)
    else:
        scores = _in_chunks(scorer(case, table, reference), case, subsets)
    return np.arccos(scores) if case.options.get("angular") else scores
