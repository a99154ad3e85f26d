"""Measures of each condition's nearest neighbours. Those tied for the last places share them."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_integer
from rsajax.arrays._namespace import xp
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import computing, is_traced, ratio, root
from rsajax.backends.large._nearest import nearest, overlap
from rsajax.measures._function import Declared, distance_pair
from rsajax.measures._measure import Family, Measure
from rsajax.measures._side import Side

MOST_IN_A_MATRIX = 512  # conditions
OF_MATRICES = Family("matrices", "neighbours")


def _nearest(side: Side, k: int, distance: str) -> tuple[Array, Array, Array]:
    """[n, n]: 1 for each row's k nearest others. Also all the distances, and each row's k least."""
    condensed = side.distances(distance)
    apart = xp.where(xp.eye(side.n, dtype=bool), xp.inf, square(condensed))
    least = xp.sort(apart, axis=1)[:, :k]
    nearer, tied = (apart < least[:, -1:]).astype(apart.dtype), (apart == least[:, -1:]).astype(apart.dtype)
    places = (k - xp.sum(nearer, axis=1, keepdims=True)) / xp.sum(tied, axis=1, keepdims=True)
    defined = xp.isfinite(condensed).all() & (condensed != 0).any()
    return xp.where(defined, nearer + tied * places, xp.nan), apart, least


def _members(side: Side, family: Family, distance: str) -> Array:
    return _nearest(side, family.rank, distance)[0]


def _mutual_knn(x: Array, y: Array, family: Family) -> Array:
    return xp.sum(x * y) / (family.rank * len(x))


def _jaccard(x: Array, y: Array, family: Family) -> Array:
    shared = xp.sum(x * y, axis=1)
    return xp.mean(shared / (2 * family.rank - shared))


def _with_ranks(side: Side, family: Family, distance: str) -> tuple[Array, Any]:
    members, apart, least = _nearest(side, family.rank, distance)
    places = (least[:, k : k + 1] for k in range(family.rank))
    return members, sum((own < apart).astype(apart.dtype) + (own <= apart) for own in places) / 2 + 0.5


def _rank_similarity(x: Any, y: Any, family: Family) -> Array:
    shared, places = x[0] * y[0], xp.arange(family.rank, dtype=x[0].dtype)[None]
    found = xp.sum(shared * 2 / ((1 + xp.abs(x[1] - y[1])) * (x[1] + y[1])), axis=1)
    best = xp.sum(xp.clip(xp.sum(shared, axis=1, keepdims=True) - places, 0, 1) / (places + 1), axis=1)
    return xp.mean(ratio(found, best, at_zero=0))


def _with_cosines(side: Side, family: Family, distance: str) -> tuple[Array, Array]:
    members, apart, _ = _nearest(side, family.rank, "cosine")
    return members, xp.where(xp.eye(side.n, dtype=bool), 0, 1 - apart)


def _second_order_cosine(x: Any, y: Any, family: Family) -> Array:
    either = 1 - (1 - x[0]) * (1 - y[0])
    ab, aa, bb = (xp.sum(either * a[1] * b[1], axis=1) for a, b in ((x, y), (x, x), (y, y)))
    return xp.clip(xp.mean(ratio(ab, root(aa * bb))), -1, 1)


def _masked_hsic(x: Any, y: Any) -> Array:
    """The unbiased estimator, of similarities that are 0 but between the neighbours of both sides."""
    a, b, n = x[0] * y[0] * x[1], x[0] * y[0] * y[1], len(x[0])
    crossed = 2 * xp.sum(a, axis=0) @ xp.sum(b, axis=1)
    return xp.sum(a * b.T) + xp.sum(a) * xp.sum(b) / ((n - 1) * (n - 2)) - crossed / (n - 2)


def _cknna(x: Any, y: Any, family: Family) -> Array:
    return ratio(_masked_hsic(x, y), root(_masked_hsic(x, x)) * root(_masked_hsic(y, y)))


@dataclass(frozen=True, kw_only=True, repr=False)
class Neighbours(Declared):
    def _evaluate(self, function: Callable[..., Any], *sides: Any) -> Any:
        if is_traced(sides) or sides[0].n <= MOST_IN_A_MATRIX:
            return super()._evaluate(function, *sides)
        self._check_sides(*sides)
        graphs = [np.empty(side.batch_shape, object) for side in sides]
        with computing():
            for own, side, distance in zip(graphs, sides, self._family.distances, strict=True):
                for item in np.ndindex(own.shape):
                    own[item] = nearest(jax.tree.map(itemgetter(item), side), self.family.rank, distance)
        return np.vectorize(overlap, [float])(*graphs)[()]


def _measure(
    title: str, k: int, family: Family = OF_MATRICES, kind: type[Declared] = Declared, **members: Any
) -> Measure:
    check_integer("k", k, 1)
    options = f"k={k}"
    if "distance" in members:
        options += f", distance={members['distance']!r}"
        members["distance"] = distance_pair(members["distance"])
    members = {"limits": (0.0, 1.0)} | members
    return kind(
        name=f"{title}({options})", fewest=2 * int(k) + 1, family=family._replace(rank=int(k)), **members
    )


def MutualKNN(*, k: int = 3, distance: str | tuple[str, str] = "euclidean") -> Measure:
    """The mean share of a condition's k nearest neighbours that both sides name (Huh et al. 2024).

    k: chance is k / (n − 1), and may be half at most. So it takes 2k + 1 conditions.
    distance: as in `rdm` but for "mahalanobis" and "poisson", or one for each side. An `RDM` brings its own.

    >>> float(MutualKNN(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """
    return _measure(
        "MutualKNN",
        k,
        Family("neighbours"),
        Neighbours,
        prepare=_members,
        function=_mutual_knn,
        distance=distance,
    )


def Jaccard(*, k: int = 3, distance: str | tuple[str, str] = "euclidean") -> Measure:
    """The neighbours that both sides name, as a share of those that either names, averaged over conditions.

    k, distance: as in `MutualKNN`.

    >>> float(Jaccard(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """
    return _measure("Jaccard", k, distance=distance, prepare=_members, function=_jaccard)


def RankSimilarity(*, k: int = 3, distance: str | tuple[str, str] = "euclidean") -> Measure:
    """How alike the two sides rank the neighbours that they share. Near ones count most (Wang et al. 2020).

    k, distance: as in `MutualKNN`.

    >>> float(RankSimilarity(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """
    return _measure("RankSimilarity", k, distance=distance, prepare=_with_ranks, function=_rank_similarity)


def SecondOrderCosine(*, k: int = 3) -> Measure:
    """The cosine between a condition's cosines to its neighbours, on the two sides (Hamilton et al. 2016).

    k: the neighbours that each side names, by cosine. Those of both sides are used.

    >>> float(SecondOrderCosine(k=1)([[1, 0], [2, 1], [1, 3]], [[0, 2], [1, 2], [3, 1]]).round(6))
    1.0
    """
    return _measure(
        "SecondOrderCosine", k, prepare=_with_cosines, function=_second_order_cosine, limits=(-1.0, 1.0)
    )


def CKNNA(*, k: int = 3) -> Measure:
    """Debiased CKA of the cosines between those neighbours that both sides name (Huh et al. 2024).

    k: the neighbours that each side names, by cosine.

    >>> x = np.random.default_rng(0).normal(size=(20, 5))
    >>> float(CKNNA()(x, 2 * x).round(6))
    1.0
    """
    family = OF_MATRICES._replace(symmetric=False)
    return _measure("CKNNA", k, family, prepare=_with_cosines, function=_cknna, limits=None)
