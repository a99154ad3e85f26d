"""One subject's neighbourhoods, which are the layers of a request, a few hundred at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from jax import Array
from scipy import sparse

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import compiled, each, rows_at, using_numpy, vmap
from rsajax.arrays._platform import has_only_cpus
from rsajax.arrays._precision import computing, evaluate
from rsajax.backends import backend_for, xla
from rsajax.backends._families import family_of
from rsajax.backends.xla._plan import rounded
from rsajax.engine._request import Request, single
from rsajax.engine._whitening import whitening
from rsajax.inputs._crossnobis import Halves, mean_products
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._pooling import folds_of
from rsajax.inputs._sources import Source
from rsajax.measures._distances import mahalanobis
from rsajax.measures._measure import Measure
from rsajax.measures._shrinkage import noise_of, noise_scales, over_correlations
from rsajax.measures._side import CUSTOM, Distances, Points, Side, typical_row

CPU_VALUES, ACCELERATOR_VALUES = 2**20, 2**24  # of the neighbourhoods that are scored together
Sides = Callable[[np.ndarray], Side]  # from features [count, size] to layers [1, count]


def _with_values(inputs: Inputs, source: Source, values: np.ndarray) -> tuple[Inputs, Source]:
    """The same rows, with other features."""
    other = replace(source, read=lambda: Points(values), width=values.shape[1], stored=None)
    return replace(
        inputs, inventory=replace(inputs.inventory, places={other: inputs.inventory.places[source]})
    ), other


def _columns(table: np.ndarray, members: np.ndarray) -> np.ndarray:
    """From [features, ..., n] to [count, ..., n, size]. A member of −1 only pads, and is 0."""
    return np.moveaxis(
        np.where((members < 0)[:, :, *[None] * (table.ndim - 1)], 0, table[members])
        if members.min() < 0
        else table[members],
        1,
        -1,
    )


def _times_precisions(
    x: np.ndarray, members: np.ndarray, tokens: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Each neighbourhood's x [n, size] times the precision of its own noise.

    Neighbourhoods overlap, so the noise of each feature is found once for them all.
    """
    categories, codes = np.unique(codes, return_inverse=True)
    count, dof = len(codes), len(codes) - len(categories)
    with using_numpy():
        noise = noise_of(tokens, codes, len(categories), np.ones(count))
        table, scales = (noise * (scale := noise_scales(noise, dof))).T.copy(), scale[0, members[:, None]]
        return scales * each(
            lambda item: over_correlations(item[0], rows_at(table, item[1]).T, count, dof),
            (x * scales, members),
            4 * members.shape[1] * count,
        )


@compiled
def _mahalanobis(x: Array, z: Array) -> Array:
    return vmap(lambda sides: mahalanobis(*sides), (x, z))


def _shrunk(measure: Measure, inputs: Inputs, source: Source, members: np.ndarray) -> Side:
    pooled, tokens = inputs.pooled(source, 0, False).values[0], inputs.unpooled(source).values[0]
    x = _columns((pooled - typical_row(pooled)).T, members)
    z = _times_precisions(x, members, tokens, inputs.inventory.codes(source))
    return Distances(evaluate(_mahalanobis, x, z)[None])


def _shrunk_crossed(measure: Measure, inputs: Inputs, source: Source, members: np.ndarray) -> Side:
    folds_of(source, inputs.inventory, measure, 0)  # which checks that the noise can be estimated
    folds = folds_of(source, inputs.inventory, measure._with(precision=None), 0)
    with using_numpy():
        halves = folds.halves(folds.arguments(tokens := inputs.unpooled(source).values[0]))
        *parts, present, weights = map(np.array, zip(*map(halves, range(len(folds.parts))), strict=True))  # type: ignore[arg-type]
    tests, trains = (_columns(np.moveaxis(part, -1, 0), members) for part in parts)
    for split, kept in enumerate(folds.parts[:, 1, folds.numbers]):
        trains[:, split] = _times_precisions(trains[:, split], members, tokens[kept], folds.codes[kept])
    return measure._as_read(Distances(evaluate(_crossed, tests, trains, present, weights)[None], None, True))


@compiled
def _crossed(tests: Array, trains: Array, present: Array, weights: Array) -> Array:
    def distances(parts: tuple[Array, Array]) -> Array:
        def halves(split: Array) -> Halves:
            return Halves(parts[0][split], parts[1][split], present[split], weights[split])

        return mean_products(halves, len(present), present.shape[1], tests.dtype)

    return vmap(distances, (tests, trains))


def _sides(
    measure: Measure, inputs: Inputs, source: Source, values: np.ndarray, residuals: np.ndarray | None
) -> Sides:
    crosses, distance = inputs.is_crossed(measure, source, 0), measure._option("distance", 0)
    whitened = None if residuals is None else whitening(residuals)

    def columns(table: np.ndarray, members: np.ndarray) -> np.ndarray:
        taken = _columns(table, members)
        return whitened(taken, members) if whitened else taken

    def one_by_one(members: np.ndarray) -> Side:
        """Each has a noise of its own to estimate."""
        used, places = np.unique(members, return_inverse=True)
        alone, part = _with_values(inputs, source, values[:, used] * (used >= 0))
        return (_shrunk_crossed if crosses else _shrunk)(measure, alone, part, places.reshape(members.shape))

    has_noise = distance == "mahalanobis" and inputs.inventory.counts(source).max() > 1
    if has_noise or (crosses and measure._option("precision", 0)):
        return one_by_one
    if crosses:
        folds = folds_of(source, inputs.inventory, measure, 0)
        with computing():
            halves = folds.halves(folds.arguments(values[inputs.inventory.flat(source)]))
            tests, trains, *rest = map(np.array, zip(*map(halves, range(len(folds.parts))), strict=True))  # type: ignore[arg-type]
        parts = np.moveaxis(np.stack([tests, trains]), -1, 0).copy()
        return lambda members: measure._as_read(
            Distances(evaluate(_crossed, *columns(parts, members).swapaxes(0, 1), *rest)[None], None, True)
        )
    alone, whole = _with_values(inputs, source, values)
    table = alone.pooled(whole, 0, False).values[0].T.copy()

    def points(members: np.ndarray) -> Points:
        taken, pads = columns(table, members), members[:, None] < 0
        if distance == "correlation" and pads.any():  # to which a row's own mean adds nothing
            taken = np.where(
                pads, taken.sum(axis=2, keepdims=True) / np.sum(~pads, axis=2, keepdims=True), taken
            )
        return Points(taken[None])

    return points


def _batches(
    matrix: sparse.csr_array, chosen: np.ndarray, most: Callable[[int], int], pads: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Neighbourhoods of one size: their numbers, and their members. Padded, they take few shapes."""
    sizes = np.diff(matrix.indptr)
    widths = np.array([rounded(size, 1) for size in sizes.tolist()]) if pads else sizes
    for width in np.unique(widths[chosen]).tolist():
        alike, step = chosen[widths[chosen] == width], most(width)
        for numbers in np.split(alike, range(step, len(alike), step)):
            padded = np.resize(numbers, step) if pads and len(alike) > step else numbers
            members = matrix.indices.take(matrix.indptr[padded, None] + np.arange(width), mode="clip")
            yield numbers, np.where(np.arange(width) < sizes[padded, None], members, -1)


def neighbourhood_scores(
    inputs: Inputs, source: Source, matrix: sparse.csr_array, orders: np.ndarray, residuals: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of neighbourhoods: their numbers, and their scores [references, count, orders]."""
    measure, values = inputs.measure, source.read().values
    missing = ~np.isfinite(values)[inputs.inventory.flat(source)].all(axis=0)
    if residuals is not None:
        missing, residuals = missing | np.isnan(residuals).any(axis=0), np.nan_to_num(residuals)
    if missing.any():
        values = np.where(missing, 0, values)
        if measure.nan_policy == "omit":
            matrix = sparse.csr_array(matrix.multiply(~missing[None])) != 0
    is_scored = (np.diff(matrix.indptr) > 0) & ~(matrix @ missing)
    yield (
        np.flatnonzero(~is_scored),
        np.broadcast_to(np.nan, (len(inputs.references), np.sum(~is_scored), len(orders))),
    )
    sides, n = _sides(measure, inputs, source, values, residuals), len(inputs.inventory.labels)
    references = [single(inputs.side(measure, reference, 1)) for reference in inputs.references]

    def score(batch: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        # An encoding model predicts the voxels from the model, so there the sides change places.
        request = Request(
            measure, inputs.protocol.standardize_reference, mirrored=measure._predicts, narrow=False
        )
        request.add(0, sides(batch[1]))
        for reference in references:
            request.add(1, reference)
        return batch[0], request.scores(orders, permuted=len(orders) > 1)[0, :, : len(batch[0])]

    budget = CPU_VALUES if backend_for(measure) is not xla.BACKEND or has_only_cpus() else ACCELERATOR_VALUES
    pads = (
        backend_for(measure) is xla.BACKEND
        and bool(family_of(measure).name)
        and measure._distances[0] != CUSTOM
    )
    batches = _batches(
        matrix,
        np.flatnonzero(is_scored),
        lambda width: max(1, budget // max(n * n // 2, n * width, len(orders))),
        pads,
    )
    with one_blas_thread():
        yield from in_threads(score, batches, core_count())
