"""From a source's rows to its conditions, for each draw."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from jax import Array

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import compiled, vmap
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._platform import is_native
from rsajax.arrays._precision import evaluate, float64, is_traced
from rsajax.cpp import _pairwise
from rsajax.inputs._crossnobis import Folds, cross_validated
from rsajax.inputs._inventory import Inventory
from rsajax.inputs._sides import REFUSE, check_counts, check_finite
from rsajax.inputs._sources import Source
from rsajax.measures._distances import mahalanobis
from rsajax.measures._measure import Measure
from rsajax.measures._shrinkage import times_noise_precision
from rsajax.measures._side import Distances, Points, Side, near_origin, over_defined, take_rows

MEDIAN_VALUES = 2**24  # draws × tokens × features, at a time


def in_order(source: Source, inventory: Inventory) -> Side:
    """[1, rows, ...], condition by condition."""
    side = take_rows(source.read(), inventory.flat(source))
    return replace(side, values=side.values[None])


def conditions(
    source: Source,
    inventory: Inventory,
    aggregate: str = "mean",
    weights: list[np.ndarray] | None = None,
    omit: bool = False,
) -> Side:
    """[draws, n, ...], with each category's tokens weighted [draws, tokens]. Without weights, one draw."""
    if not source.has_tokens:
        return in_order(source, inventory)
    if is_traced(side := source.read()):
        raise ValueError(f"the tokens of {source.name.rstrip(',')} are traced; pool them before the call")
    pool, finite = _means if aggregate == "mean" else _medians, np.isfinite(side.values).all(axis=1)
    weights = weights or [np.ones((1, count), int) for count in inventory.counts(source)]
    if pool is _means and finite.all() and is_native():
        return Points(_pairwise.means(side.values, *inventory.places[source], np.hstack(weights)))
    pooled = np.full((len(weights[0]), len(weights), side.values.shape[1]), np.nan)
    for values, rows, counts in zip(pooled.swapaxes(0, 1), inventory.rows(source), weights, strict=True):
        known = finite[rows]
        if (usable := counts[:, known].any(axis=1) & (omit or ~counts[:, ~known].any(axis=1))).any():
            values[usable] = pool(side.values[rows[known]], counts[usable][:, known])
    return Points(pooled)


def _means(tokens: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """All draws in one product of counts and tokens, which is far cheaper than gathering rows."""
    means = counts.astype(np.float64) @ tokens / counts.sum(axis=1, keepdims=True)
    means[(counts == 1).all(axis=1)] = tokens.mean(axis=0)  # the same to the bit, however draws are batched
    return np.clip(means, tokens.min(axis=0), tokens.max(axis=0))  # so that a constant stays constant


def _medians(tokens: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each feature is sorted once. A draw's median is where its running count passes half."""
    if counts.shape == (1, counts.sum()) and counts.all():
        return np.sort(tokens, axis=0)[[(len(tokens) - 1) // 2, len(tokens) // 2]].mean(axis=0, keepdims=True)
    total, step = counts.sum(axis=1)[:, None, None], max(1, MEDIAN_VALUES // counts.size)
    medians = []
    for columns in np.split(tokens, range(step, tokens.shape[1], step), axis=1):
        order = np.argsort(columns, axis=0)
        running, ordered = np.cumsum(counts[:, order], axis=1), np.take_along_axis(columns, order, axis=0)
        middles = (np.sum(running <= place, axis=1) for place in ((total - 1) // 2, total // 2))
        medians.append(np.mean([np.take_along_axis(ordered, middle, axis=0) for middle in middles], axis=0))
    return np.concatenate(medians, axis=1)


def transformed(
    reference: Side, transform: Callable | None, name: str, labels: np.ndarray | None = None
) -> Side:
    """A reference's draws, each after the transform."""
    if transform is None:
        return reference
    name = f"{name.rstrip(',')}, after reference_transform,"
    if is_traced(reference):
        raise ValueError("a traced reference takes no reference_transform; apply it before the call")
    draws = np.asarray(reference.values).reshape(-1, *reference.values.shape[-2:])
    with float64(), np.errstate(all="ignore"):
        result = Points(np.stack([as_numbers(transform(draw), name) for draw in draws]))
    if result.values.ndim != 3 or result.n != reference.n:
        raise ValueError(f"{name} must be [{reference.n}, p], but has shape {result.values.shape[1:]}")
    check_finite(Points(result.values[0]), name, labels, np.isfinite(draws[0]).all(axis=1), REFUSE)
    return Points(result.values.reshape(*reference.values.shape[:-1], -1))


def under_noise(side: Side, source: Source, inventory: Inventory) -> Side:
    """The Mahalanobis distances of pooled draws, under the noise of the source's tokens."""
    tokens = source.read().values[inventory.flat(source)]
    finite = np.isfinite(tokens).all(axis=1)
    categories, codes = np.unique(inventory.codes(source)[finite], return_inverse=True)
    return evaluate(partial(_noise_distances, n=len(categories)), side, tokens[finite], codes)


@compiled
def _noise_distances(draws: Points, tokens: Array, codes: Array, *, n: int) -> Side:
    def distances(side: Points) -> Distances:
        x = near_origin(side.values)
        return Distances(mahalanobis(x, times_noise_precision(x, tokens, codes, n)))

    return vmap(partial(over_defined, distances), draws)  # under vmap, all draws share one estimate


def folds_of(source: Source, inventory: Inventory, measure: Measure, index: int) -> Folds:
    distance, precision = (measure._option(name, index) for name in ("distance", "precision"))
    if source.clusters is None:
        raise ValueError(
            f"{distance} needs the run of each token, and {source.name} has none; "
            "pass rsajax.Tokens(values, labels, runs)"
        )
    if (of_counts := distance == "poisson-cv") and measure.nan_policy == "omit":
        raise ValueError("poisson-cv cannot omit missing values; drop those units or trials")
    if of_counts:
        check_counts(measure, source.read(), index, source.name)
    runs = source.clusters[inventory.flat(source)]
    return Folds(inventory.codes(source), runs, None if of_counts else precision, of_counts)


def crossed(
    source: Source, inventory: Inventory, folds: Folds, weights: list[np.ndarray] | None, omit: bool
) -> Distances:
    """Cross-validated distances [draws], made again from the tokens of each draw."""
    values = source.read().values[inventory.flat(source)]

    def of_draw(copies: np.ndarray | None) -> np.ndarray:
        return evaluate(partial(cross_validated, folds=folds), folds.arguments(values, copies, omit))

    draws = [None] if weights is None else np.hstack(weights)
    with one_blas_thread():
        return Distances(np.array(list(in_threads(of_draw, draws, core_count()))), are_squared=True)
