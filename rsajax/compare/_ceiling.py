"""The noise ceiling: how well the true geometry could score against noisy references."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from rsajax.arrays._namespace import compiled, in_batches, vmap, xp
from rsajax.arrays._pairs import pairs_within, square
from rsajax.arrays._precision import evaluate
from rsajax.backends import backend_for
from rsajax.engine._request import Request
from rsajax.inputs._inputs import Subjects, make_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._sources import Systems
from rsajax.inputs._subsets import By, subset_rows
from rsajax.measures._measure import Measure, NanPolicy
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._side import Distances, Points, Side, take_rows

BLOCK_VALUES = 2**18  # subsets × references² × size², at a time
DRAWN_VALUES = 2**22  # subsets × references × size², in one request


class NoiseCeiling(NamedTuple):
    lower: np.float64 | np.ndarray  # the mean score of each reference against the pool of the others
    upper: np.float64 | np.ndarray  # the same, against the pool of all


def noise_ceiling(
    references: Systems,
    measure: MeasureLike = "rsa",
    subjects: Subjects = None,
    *,
    subsets: ArrayLike | None = None,
    by: By | None = None,
    protocol: Protocol | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy | None = None,
) -> NoiseCeiling:
    """Leave-one-out bounds on the mean score that any system can reach against several subjects.

    references: as in `sweep`: inputs by name, a list of them, or one with a leading axis.
    subjects: as in `evaluate`. A person's sessions are left out together, and count as one.
    subsets: labels [count, size], such as `result.subsets(12)`. Each bound is then [count].
    by: as in `score_subsets`, but numbers that could be either are labels.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=(20, 2))
    >>> subjects = truth + 0.5 * rng.normal(size=(6, 20, 2))
    >>> np.round(noise_ceiling(subjects), 2).tolist()
    [0.49, 0.67]
    """
    inputs = make_inputs(
        None, references, as_measure(measure), protocol=protocol, nan_policy=nan_policy, flatten=flatten
    )
    (people, owners), inventory = inputs.subjects(subjects), inputs.inventory
    if reason := no_ceiling(inputs.measure, len(people)):
        raise ValueError(reason)
    rows = np.arange(len(inventory.labels))[None]
    if subsets is not None:
        rows = subset_rows(subsets, inventory.labels, inventory.order, by, if_unclear="label")
    sides = [inputs.side(inputs.measure, source, 1) for source in inputs.references]
    bounds = ceiling_bounds(inputs.measure, sides, rows, inputs.protocol.standardize_reference, owners)
    return NoiseCeiling(*(bounds[0] if subsets is None else bounds.T))


def no_ceiling(measure: Measure, subjects: int) -> str | None:
    """Why there is no noise ceiling, if there is none."""
    if measure.no_ceiling:
        return f"{measure!r} has no noise ceiling, since {measure.no_ceiling}"
    return "a noise ceiling takes at least 2 references, of different subjects" if subjects < 2 else None


def _reduced(measure: Measure, sides: list[Side], standardize: str | None) -> list[Side]:
    reduced = [backend_for(measure).reduce(measure, side, index=1, standardize=standardize) for side in sides]
    return jax.tree.map(lambda leaf: leaf[0], reduced)


def _pooled(measure: Measure, reduced: list[Side], rows: np.ndarray, owners: np.ndarray) -> list[Side]:
    """With a draw for each row and reference. The layers are the pools of the other owners, and of all."""
    members = np.vstack([owners != owners[:, None], np.ones(len(owners))])
    return jax.tree.map(
        lambda leaf: leaf.reshape(-1, *leaf.shape[2:]),
        list(evaluate(_pools, measure, reduced, rows, members)),
    )


def pool_request(measure: Measure, pools: list[Side], order: np.ndarray | None = None) -> Request:
    """With an order, the references are shuffled against their pools."""
    request = Request(measure, None, mirrored=False)
    request.add(0, pools[0])
    request.add(1, pools[1] if order is None else take_rows(pools[1], order))
    return request


def whole_pools(
    measure: Measure, sides: list[Side], owners: np.ndarray, standardize: str | None
) -> list[Side]:
    """Of single references, pooled over all their conditions."""
    reduced = _reduced(measure, jax.tree.map(lambda leaf: leaf[None], sides), standardize)
    return _pooled(measure, reduced, np.arange(sides[0].n)[None], owners)


def pool_effects(measure: Measure, pools: list[Side], owners: np.ndarray, n: int) -> np.ndarray:
    """How much each subject raises the others' lower ceilings, by being in their pools.

    Added to the subjects' own ceilings, these give the jackknife's pseudo-values. A score of two references
    is taken as a cosine, and a pool as a sum, so no pool is made again. That is exact for a cosine or r.
    """
    references = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), pools[1])
    scores = pool_request(measure, [references, references]).scores(np.arange(n)[None])[0, :, :, 0]
    cosines = scores if measure.higher_is_better else np.cos(scores)

    def lower(kept: np.ndarray) -> np.ndarray:
        members = (owners != owners[:, None]) & kept
        inner = members @ cosines
        found = np.diag(inner) / np.sqrt(np.sum(inner * members, axis=1))
        return (found if measure.higher_is_better else np.arccos(found)) / np.bincount(owners)[owners]

    with np.errstate(all="ignore"):
        whole, others = lower(owners >= 0), owners != np.unique(owners)[:, None]
        effects = np.array([np.sum((whole - lower(kept))[kept]) for kept in others])
    return effects - effects.mean() if np.isfinite(effects).all() else np.zeros(len(effects))


def ceiling_bounds(
    measure: Measure, sides: list[Side], rows: np.ndarray, standardize: str | None, owners: np.ndarray
) -> np.ndarray:
    """[rows, 2], from references that are each [1]. A pool belongs to one subset, so each is a draw."""
    count, size = len(sides), rows.shape[1]
    measure._check_count(size)
    shares = 1 / np.bincount(owners)[owners] / (owners.max() + 1)
    reduced = _reduced(measure, sides, standardize)
    bounds, step = np.empty((len(rows), 2)), max(1, DRAWN_VALUES // (count * size**2))
    # Within a draw the row is 0, 1, 2 and so on, but for a repeat, which takes the place of its first copy.
    patterns, kinds = np.unique(
        np.argmax(rows[..., None] == rows[:, None], axis=2), axis=0, return_inverse=True
    )
    for kind, pattern in enumerate(patterns):
        alike = np.flatnonzero(kinds == kind)
        for chosen in np.split(alike, range(step, len(alike), step)):
            request = pool_request(measure, _pooled(measure, reduced, rows[chosen], owners))
            bounds[chosen] = shares @ request.scores(pattern[None]).reshape(-1, count, 2)
    return bounds


@compiled
def _pools(
    measure: Measure, sides: list[Side], subsets: Array, members: Array
) -> tuple[Distances, Distances]:
    """For each subset and reference: the pools without it and with it, [2]; and itself, [1]."""
    count, size, by_pairs = len(sides), subsets.shape[1], measure._compares_pairs
    if isinstance(measure, Procrustes):  # which then turns the shapes in no more dimensions than they have
        widest = max(side.values.shape[-1] if isinstance(side, Points) else size for side in sides)
        measure = measure._with(rank=min(measure.rank or widest, widest))

    def one(rows: Array) -> tuple[Distances, Distances]:
        taken = [side.take(rows) for side in sides]
        values = xp.stack(
            [measure._reduced(side, 1).values if by_pairs else side.squared() for side in taken]
        )
        known = xp.isfinite(values).all(axis=0)
        keep = known & pairs_within(rows, sides[0].n)[1]
        usable = Distances(
            xp.where(known[None], values, 0), xp.stack([square(keep).any(axis=0)] * count), True
        )
        pools = vmap(partial(measure._pool, usable, keep), members)
        pools = xp.where(known[None], pools, xp.nan)
        both_pools = vmap(lambda pool: xp.stack([pool, pools[-1]]), pools[:-1])
        return Distances(both_pools, None, not by_pairs), Distances(values[:, None], None, not by_pairs)

    return in_batches(one, subsets, BLOCK_VALUES // (count**2 * size**2))
