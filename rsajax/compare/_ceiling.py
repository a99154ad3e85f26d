"""The noise ceiling: how well the true geometry could score against noisy references."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from rsajax.arrays._checks import quote
from rsajax.arrays._linalg import svd
from rsajax.arrays._namespace import compiled, in_batches, rows_at, vmap, while_loop, xp
from rsajax.arrays._pairs import pairs_within, square
from rsajax.arrays._precision import evaluate, norm, ratio
from rsajax.backends import backend_for
from rsajax.engine._request import Request
from rsajax.inputs import _sources
from rsajax.inputs._inputs import matched_inputs
from rsajax.inputs._labels import as_labels, rows_of
from rsajax.inputs._protocol import Protocol
from rsajax.measures._correlations import preparation
from rsajax.measures._function import Function
from rsajax.measures._measure import Family, Measure
from rsajax.measures._names import as_measure
from rsajax.measures._procrustes import project
from rsajax.measures._side import Distances, Points, Side

BLOCK_VALUES = 2**18  # subsets × references² × size², at a time
DRAWN_VALUES = 2**22  # subsets × references × size², in one request
MOST_TURNS = 200


class NoiseCeiling(NamedTuple):
    lower: Any  # the mean score of each reference against the pool of the others
    upper: Any  # the same, against the pool of all


def noise_ceiling(
    references: Any,
    measure: Any = "rsa",
    *,
    subsets: Any = None,
    protocol: Protocol | None = None,
    nan_policy: str | None = None,
) -> NoiseCeiling:
    """Leave-one-out bounds on the mean score that any system can reach against several subjects.

    references: as in `sweep`: inputs by name, or one with a leading axis.
    subsets: labels [count, size], such as `result.subsets(12)`. Each bound is then [count].

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=(20, 2))
    >>> subjects = truth + 0.5 * rng.normal(size=(6, 20, 2))
    >>> np.round(noise_ceiling(subjects), 2).tolist()
    [0.49, 0.67]
    """
    measure, protocol = as_measure(measure, nan_policy), protocol or Protocol()
    sources = list(_sources.references(references, measure.nan_policy).values())
    if len(sources) < 2 or measure._controls:
        raise ValueError("a noise ceiling takes at least 2 references, and a measure without controls")
    inputs = matched_inputs([], sources, {"": measure}, protocol)
    labels = inputs.inventory.labels
    rows = np.arange(len(labels))[None] if subsets is None else subset_rows(subsets, labels)
    sides = [inputs.side(measure, source, 1) for source in sources]
    bounds = ceiling_bounds(measure, sides, rows, protocol.standardize_reference)
    return NoiseCeiling(*(bounds[0] if subsets is None else bounds.T))


def subset_rows(subsets: Any, labels: np.ndarray) -> np.ndarray:
    table = np.asarray(subsets, dtype=object)
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"subsets must be labels [count, size], not of shape {table.shape}")
    wanted = as_labels(table.ravel(), "subsets")
    rows = rows_of(wanted, labels)
    if (rows < 0).any():
        raise ValueError(f"subsets name {quote(np.unique(wanted[rows < 0]))}, which are not conditions")
    return rows.reshape(table.shape)


def has_pool(measure: Measure) -> bool:
    return not isinstance(measure, Function) and not measure._controls


def _reduced(measure: Measure, sides: list[Side], standardize: str | None) -> list[Side]:
    reduced = [backend_for(measure).reduce(measure, side, index=1, standardize=standardize) for side in sides]
    return jax.tree.map(lambda leaf: leaf[0], reduced)


def _request(measure: Measure, reduced: list[Side], rows: np.ndarray, owners: np.ndarray) -> Request:
    """With a draw for each row and reference. Its layers are the pools of the other owners, and of all."""
    members = np.vstack([owners != owners[:, None], np.ones(len(owners))])
    request = Request(measure, None, mirrored=False)
    for index, side in enumerate(evaluate(_pools, measure, reduced, rows, members)):
        request.add(index, jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), side))
    return request


def pool_request(measure: Measure, sides: list[Side], owners: np.ndarray, standardize: str | None) -> Request:
    """Of single references, pooled over all their conditions."""
    reduced = _reduced(measure, jax.tree.map(lambda leaf: leaf[None], sides), standardize)
    return _request(measure, reduced, np.arange(sides[0].n)[None], owners)


def ceiling_bounds(
    measure: Measure, sides: list[Side], rows: np.ndarray, standardize: str | None
) -> np.ndarray:
    """[rows, 2], from references that are each [1]. A pool belongs to one subset, so each is a draw."""
    count, size = len(sides), rows.shape[1]
    measure._check_count(size)
    if isinstance(measure, Function):
        raise ValueError(f"the measure {measure!r} is a plain function, so references have no pool under it")
    reduced = _reduced(measure, sides, standardize)
    bounds, step = np.empty((len(rows), 2)), max(1, DRAWN_VALUES // (count * size**2))
    # Within a draw the row is 0, 1, 2 and so on, but for a repeat, which takes the place of its first copy.
    patterns, kinds = np.unique(
        np.argmax(rows[..., None] == rows[:, None], axis=2), axis=0, return_inverse=True
    )
    for kind, pattern in enumerate(patterns):
        alike = np.flatnonzero(kinds == kind)
        for chosen in np.split(alike, range(step, len(alike), step)):
            request = _request(measure, reduced, rows[chosen], np.arange(count))
            bounds[chosen] = request.scores(pattern[None]).reshape(-1, count, 2).mean(axis=1)
    return bounds


@compiled
def _pools(
    measure: Measure, sides: list[Side], subsets: Array, members: Array
) -> tuple[Distances, Distances]:
    """For each subset and reference: the pools without it and with it, [2]; and itself, [1]."""
    count, size, by_pairs = len(sides), subsets.shape[1], measure._family.compares_pairs

    def one(rows: Array) -> tuple[Distances, Distances]:
        taken = [side.take(rows) for side in sides]
        values = xp.stack([measure._reduce(own, 1).values if by_pairs else own.squared() for own in taken])
        known = xp.isfinite(values).all(axis=0)
        keep = known & pairs_within(rows, sides[0].n)[1]
        usable = Distances(
            xp.where(known[None], values, 0), xp.stack([square(keep).any(axis=0)] * count), True
        )
        pools = vmap(partial(_pool, measure._family, usable, keep), members)
        pools = xp.where(known[None], pools, xp.nan)
        both_pools = vmap(lambda pool: xp.stack([pool, pools[-1]]), pools[:-1])
        return Distances(both_pools, None, not by_pairs), Distances(values[:, None], None, not by_pairs)

    return in_batches(one, subsets, BLOCK_VALUES // (count**2 * size**2))


def _pool(family: Family, sides: Distances, keep: Array, members: Array) -> Array:
    """The consensus of those RDMs [references, pairs] that `members` weighs 1 rather than 0."""
    if family.name == "shapes":
        return _mean_shape(sides, members, family.rank or None)
    if family.name == "alignment":
        return ratio(members, vmap(lambda side: norm(side.gram()), sides)) @ sides.values
    statistic = family.statistic.removeprefix("whitened-")  # as in rsatoolbox
    prepared = vmap(lambda own: preparation(statistic, family.scale)(own, keep), sides.values)
    return (
        ratio(members, vmap(norm, prepared)) if statistic in ("pearson", "cosine") else members
    ) @ prepared


def _mean_shape(sides: Distances, members: Array, rank: int | None) -> Array:
    """Generalised Procrustes analysis: turn each shape towards the mean, and average again."""
    shapes = vmap(lambda side: project(side.centred(), rank), sides)
    shapes = shapes * ratio(members, vmap(norm, shapes))[:, None, None]

    def turned(shape: Array, mean: Array) -> Array:
        u, _, v = svd(shape.T @ mean)
        return shape @ u @ v.T

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        mean = xp.sum(vmap(lambda shape: turned(shape, state[0]), shapes), axis=0)
        return mean, norm(mean) / norm(state[0]) - 1, state[2] + 1

    start = rows_at(shapes, xp.argmax(members)), xp.ones((), shapes.dtype), xp.zeros((), int)
    return Points(
        while_loop(lambda state: (state[1] > 1e-12) & (state[2] < MOST_TURNS), improve, start)[0]
    ).squared()
