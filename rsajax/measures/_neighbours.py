"""Measures of each condition's nearest neighbours. Those tied for the last places share them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from jax import Array

from rsajax.arrays._checks import check_integer
from rsajax.arrays._namespace import xp
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import ratio, root
from rsajax.arrays._ranks import least_in_rows
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, PlainDistance, Side, distance_pair, kept_count, kept_rows


class Neighbourhoods(NamedTuple):
    members: Array  # [n, n]: 1 for each row's k nearest others. A masked row has none
    values: Any  # [n, n]: what else the measure reads of each two conditions
    count: Any  # of the conditions that are not masked


@dataclass(frozen=True, kw_only=True, repr=False)
class _Neighbours(Measure):
    k: int = 3

    symmetric = _reads_order_alone = _holds_squares = _has_steps = True
    no_ceiling = "the references' neighbours cannot be averaged into one geometry"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("k", self.k, 1)
        vars(self).update(k=int(self.k))

    @property
    def min_conditions(self) -> int:
        return 2 * self.k + 1

    def _nearest(self, side: Side, distances: Array) -> tuple[Array, Array, Array]:
        """Each row's members, its distances [n, n] to all others, and the k least of those."""
        is_other = ~xp.eye(side.n, dtype=bool)
        if side.keep is not None:
            distances = xp.where(side.keep[:, None] & side.keep[None], distances, 0)
            is_other = is_other & side.keep[None]
        apart = xp.where(is_other, distances, xp.inf)
        least = least_in_rows(apart, self.k)
        nearer, tied = (
            (apart < least[:, -1:]).astype(apart.dtype),
            (apart == least[:, -1:]).astype(apart.dtype),
        )
        places = (self.k - xp.sum(nearer, axis=1, keepdims=True)) / xp.sum(tied, axis=1, keepdims=True)
        is_defined = xp.isfinite(distances).all() & (distances != 0).any()
        return xp.where(is_defined, kept_rows(nearer + tied * places, side.keep), xp.nan), apart, least


@dataclass(frozen=True, kw_only=True, repr=False)
class _ByDistance(_Neighbours):
    distance: PlainDistance | tuple[PlainDistance, PlainDistance] = "euclidean"

    bounds, takes_rdms, _has_gradient = (0.0, 1.0), True, False
    _per_side_options = ("distance",)

    def __post_init__(self) -> None:
        super().__post_init__()
        pair = distance_pair(self.distance)
        vars(self).update(distance=self.distance if isinstance(self.distance, str) else pair)

    @property
    def _distances(self) -> tuple[str, str]:
        return self._option("distance", 0), self._option("distance", 1)

    def reduce(self, side: Side) -> Side:
        return Distances(side.distances(self._distances[0]))

    def prepare(self, side: Side) -> Neighbourhoods:
        members = self._nearest(side, square(side.distances(self._distances[0])))[0]
        return Neighbourhoods(members, None, kept_count(side))


class MutualKNN(_ByDistance):
    """The mean share of a condition's k nearest neighbours that both sides name (Huh et al. 2024).

    k: chance is k / (n − 1), and may be half at most. So it takes 2k + 1 conditions.
    distance: as in `rdm` but for "mahalanobis" and "poisson", or one for each side. An `RDM` brings its own.

    >>> float(MutualKNN(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """

    def compare(self, x: Neighbourhoods, y: Neighbourhoods) -> Array:
        return xp.sum(x.members * y.members) / (self.k * x.count)


class Jaccard(_ByDistance):
    """The neighbours that both sides name, as a share of those that either names, averaged over conditions.

    k, distance: as in `MutualKNN`.

    >>> float(Jaccard(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """

    def compare(self, x: Neighbourhoods, y: Neighbourhoods) -> Array:
        shared = xp.sum(x.members * y.members, axis=1)
        return xp.sum(shared / (2 * self.k - shared)) / x.count


class RankSimilarity(_ByDistance):
    """How alike the two sides rank the neighbours that they share. Near ones count most (Wang et al. 2020).

    k, distance: as in `MutualKNN`.

    >>> float(RankSimilarity(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """

    def prepare(self, side: Side) -> Neighbourhoods:
        members, apart, least = self._nearest(side, square(side.distances(self._distances[0])))
        columns = (least[:, place : place + 1] for place in range(self.k))
        ranks = sum((column < apart).astype(apart.dtype) + (column <= apart) for column in columns) / 2 + 0.5
        return Neighbourhoods(members, ranks, kept_count(side))

    def compare(self, x: Neighbourhoods, y: Neighbourhoods) -> Array:
        shared, places = x.members * y.members, xp.arange(self.k, dtype=x.members.dtype)[None]
        found = xp.sum(shared * 2 / ((1 + xp.abs(x.values - y.values)) * (x.values + y.values)), axis=1)
        best = xp.sum(xp.clip(xp.sum(shared, axis=1, keepdims=True) - places, 0, 1) / (places + 1), axis=1)
        return xp.sum(ratio(found, best, at_zero=0)) / x.count


class _ByCosine(_Neighbours):
    def prepare(self, side: Side) -> Neighbourhoods:
        return self._of_cosines(side, square(side.distances("cosine")))

    def _of_cosines(self, side: Side, distances: Array) -> Neighbourhoods:
        members, apart, _ = self._nearest(side, distances)
        return Neighbourhoods(members, xp.where(apart == xp.inf, 0, 1 - apart), kept_count(side))


class SecondOrderCosine(_ByCosine):
    """The cosine between a condition's cosines to its neighbours, on the two sides (Hamilton et al. 2016).

    k: the neighbours that each side names, by cosine. Those of both sides are used.

    >>> float(SecondOrderCosine(k=1)([[1, 0], [2, 1], [1, 3]], [[0, 2], [1, 2], [3, 1]]).round(6))
    1.0
    """

    bounds = (-1.0, 1.0)

    def compare(self, x: Neighbourhoods, y: Neighbourhoods) -> Array:
        either = 1 - (1 - x.members) * (1 - y.members)
        ab, aa, bb = (xp.sum(either * a.values * b.values, axis=1) for a, b in ((x, y), (x, x), (y, y)))
        cosines = xp.where(xp.sum(either, axis=1) == 0, 0, ratio(ab, root(aa * bb)))
        return xp.clip(xp.sum(cosines) / x.count, -1, 1)


def _masked_hsic(x: Neighbourhoods, y: Neighbourhoods) -> Array:
    """The unbiased estimator, of similarities that are 0 but between the neighbours of both sides."""
    a, b, n = x.members * y.members * x.values, x.members * y.members * y.values, x.count
    crossed = 2 * xp.sum(a, axis=0) @ xp.sum(b, axis=1)
    return xp.sum(a * b.T) + xp.sum(a) * xp.sum(b) / ((n - 1) * (n - 2)) - crossed / (n - 2)


class CKNNA(_ByCosine):
    """Debiased CKA of the cosines between those neighbours that both sides name (Huh et al. 2024).

    k: the neighbours that each side names, by cosine.

    >>> x = np.random.default_rng(0).normal(size=(20, 5))
    >>> float(CKNNA()(x, 2 * x).round(6))
    1.0
    """

    symmetric = False

    def compare(self, x: Neighbourhoods, y: Neighbourhoods) -> Array:
        return ratio(_masked_hsic(x, y), root(_masked_hsic(x, x)) * root(_masked_hsic(y, y)))
