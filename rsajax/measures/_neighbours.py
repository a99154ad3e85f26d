"""Mutual nearest neighbours (Huh et al. 2024)."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.measures._arrays import xp
from rsajax.measures._checks import check_integer
from rsajax.measures._function import Function, distance_pair
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Family, Measure
from rsajax.measures._nearest import nearest, overlap
from rsajax.measures._pairs import square
from rsajax.measures._precision import computing, is_traced

MOST_IN_A_MATRIX = 512  # conditions


def _neighbours(side: Geometry, k: int, distance: str) -> Array:
    """[n, n]: 1 for each row's k nearest others. Those tied for the last places share them."""
    condensed = side.distances(distance)
    apart = xp.where(xp.eye(side.n, dtype=bool), xp.inf, square(condensed))
    last = xp.sort(apart, axis=1)[:, k - 1 : k]
    nearer, tied = (apart < last).astype(apart.dtype), (apart == last).astype(apart.dtype)
    places = (k - xp.sum(nearer, axis=1, keepdims=True)) / xp.sum(tied, axis=1, keepdims=True)
    defined = xp.isfinite(condensed).all() & (condensed != 0).any()
    return xp.where(defined, nearer + tied * places, xp.nan)


def _mutual_knn(x: Geometry, y: Geometry, family: Family) -> Array:
    k, (of_x, of_y) = family.rank, family.distances
    return xp.sum(_neighbours(x, k, of_x) * _neighbours(y, k, of_y)) / (k * x.n)


@dataclass(frozen=True, kw_only=True, repr=False)
class Neighbours(Function):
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


def MutualKNN(*, k: int = 3, distance: str | tuple[str, str] = "euclidean") -> Measure:
    """The mean share of a condition's k nearest neighbours that both sides name, called as `measure(x, y)`.

    k: chance is k / (n − 1), and may be half at most. So it takes 2k + 1 conditions.
    distance: as in `rdm` but for "mahalanobis" and "poisson", or one for each side. An `RDM` brings its own.

    >>> float(MutualKNN(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """
    check_integer("k", k, 1)
    return Neighbours(
        function=_mutual_knn,
        name=f"MutualKNN(k={k}, distance={distance!r})",
        fewest=2 * int(k) + 1,
        limits=(0.0, 1.0),
        family=Family("neighbours", rank=int(k)),
        distance=distance_pair(distance),
    )
