"""A score for each neighbourhood of features, with p-values that allow for all the others."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rsajax.arrays._checks import check_integer, check_share
from rsajax.engine._limits import check_finishes
from rsajax.engine._neighbourhoods import neighbourhood_scores
from rsajax.inputs import _sources
from rsajax.inputs._inputs import matched_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.io._progress import progress_bar
from rsajax.measures._names import as_measure
from rsajax.measures._options import Shrinkage
from rsajax.sampling._draws import draw_permutations
from rsajax.sampling._neighbourhoods import as_neighbourhoods
from rsajax.sampling._random import seed_words
from rsajax.statistics._intervals import corrected_p, known_mean, permutation_p
from rsajax.statistics._sign_flips import sign_flip_test

CHANCE_ORDERS = 31  # that find a subject's level of chance, where it is not 0
Batches = Iterator[tuple[np.ndarray, np.ndarray]]


def searchlight(
    data: Any,
    neighbours: Any,
    reference: Any,
    measure: Any = "rsa",
    *,
    permutations: int = 0,
    adjacency: Any = None,
    cluster_threshold: float = 0.05,
    nan_policy: str | None = None,
    seed: Any = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Score each neighbourhood of the features against a reference. It gives a row for each, in their order.

    data: [n, features] or `Tokens`. Or a mapping of subjects with the same features; `score` is their mean.
    neighbours: a list of arrays of indices, or a sparse matrix [neighbourhoods, features], as from `spheres`.
    permutations: adds the one-sided `p`, and `p_corrected`, which controls the family-wise error by the
        maximum statistic. One subject's conditions are shuffled; the signs of many subjects are flipped.
    adjacency: with many subjects, which neighbourhoods touch, in either form. `p_corrected` is then that of
        a neighbourhood's `cluster`, by its mass. Clusters join those whose t test passes `cluster_threshold`.
    nan_policy: a neighbourhood with a missing value is NaN. With "omit", such features are left out instead.

    >>> data = [[0, 5], [1, 0], [3, 1], [7, 2]]
    >>> searchlight(data, [[0], [1]], [[0], [1], [3], [7]])["score"].round(2).tolist()
    [1.0, -0.26]
    """
    measure, words = as_measure(measure, nan_policy), np.asarray(seed_words(seed))
    check_integer("permutations", permutations, 0)
    check_share("cluster_threshold", cluster_threshold)
    if not isinstance(measure._option("precision", 0), Shrinkage | None):
        raise ValueError('each neighbourhood has a precision of its own, so give none, or "shrinkage"')
    subjects, references = _subjects(data), list(_sources.references(reference, measure.nan_policy).values())
    if len(references) > 1:
        raise ValueError(f"a searchlight takes one reference, not {len(references)}; make a call for each")
    matrix = as_neighbourhoods(neighbours, subjects[0].width or 0, "neighbours")
    count, sign = matrix.shape[0], 1 if measure.higher_is_better else -1
    if adjacency is not None:
        if not permutations or len(subjects) < 2:
            raise ValueError("an adjacency is for a test over subjects; give several, and permutations")
        if (adjacency := as_neighbourhoods(adjacency, count, "adjacency")).shape[0] != count:
            raise ValueError(f"adjacency must have a row for each of the {count:,} neighbourhoods")
    inputs = matched_inputs(subjects, references, {"": measure}, Protocol())
    measure._check_count(n := len(inputs.inventory.labels))
    shuffles = (
        permutations if len(subjects) == 1 else CHANCE_ORDERS * (permutations and not measure._is_centred)
    )
    check_finishes(count, count * len(subjects) * (1 + shuffles))
    with progress_bar("searchlight", count * len(subjects), "neighbourhoods", progress) as bar:

        def batches(number: int) -> Batches:
            stream = f"permutations of {subjects[number].name}" if len(subjects) > 1 else "permutations"
            orders = draw_permutations(words, n, shuffles, stream) if shuffles else np.arange(n)[None]
            for numbers, scores in neighbourhood_scores(inputs, subjects[number], matrix, orders):
                yield numbers, sign * scores
                bar.update(len(numbers))

        if len(subjects) == 1:
            table = _of_one(batches(0), count)
        else:
            merits, chance = np.stack([_with_chance(batches(k), count) for k in range(len(subjects))], axis=1)
            table = {"score": known_mean(merits, 0) if measure.nan_policy == "omit" else merits.mean(axis=0)}
            if permutations:
                effects = np.where(np.isnan(table["score"]), np.nan, merits - chance)
                table |= sign_flip_test(effects, permutations, words, adjacency, cluster_threshold)
    table["score"] = sign * table["score"]
    return pd.DataFrame(table if permutations else {"score": table["score"]}).rename_axis("neighbourhood")


def _subjects(data: Any) -> list[_sources.Source]:
    """In the order of their names, so that no other order changes a flip."""
    subjects: list[_sources.Source] = []
    for name, value in sorted(_sources.by_name(data, "subject").items()):
        title = f"subject {name!r}" if isinstance(data, Mapping) else "the data"
        own, *layers = _sources.layers_of(value, title, "propagate").values()
        if layers or own.width is None:
            raise ValueError(f"{title} must be [conditions, features] or Tokens, with no further axis")
        if (subjects := [*subjects, own])[0].width != own.width:
            raise ValueError(
                f"{title} has {own.width} features, and {subjects[0].name} has {subjects[0].width}"
            )
    return subjects


def _of_one(batches: Batches, count: int) -> dict[str, np.ndarray]:
    observed, p, maxima = np.empty(count), np.empty(count), -np.inf
    for numbers, merits in batches:
        observed[numbers], p[numbers] = merits[:, 0], permutation_p(merits, "greater")
        maxima = np.fmax(maxima, np.fmax.reduce(merits, initial=-np.inf))
    return {"score": observed, "p": p, "p_corrected": corrected_p(observed, maxima)}


def _with_chance(batches: Batches, count: int) -> np.ndarray:
    found = np.zeros((2, count))
    for numbers, merits in batches:
        found[0, numbers] = merits[:, 0]
        if merits.shape[1] > 1:
            found[1, numbers] = known_mean(merits[:, 1:], axis=1)
    return found
