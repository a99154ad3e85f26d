"""Mutual nearest neighbours (Huh et al. 2024), as a plain function of two sides."""

from jax import Array

from rsajax.measures._arrays import xp
from rsajax.measures._checks import check_integer, per_side
from rsajax.measures._function import make_measure
from rsajax.measures._geometry import DISTANCES, Points
from rsajax.measures._measure import Family, Measure
from rsajax.measures._pairs import square


def _neighbours(x: Points, k: int, distance: str) -> Array:
    """[n, n]: 1 for each row's k nearest others. Those tied for the last places share them."""
    condensed = x.distances(distance)
    apart = xp.where(xp.eye(x.n, dtype=bool), xp.inf, square(condensed))
    last = xp.sort(apart, axis=1)[:, k - 1 : k]
    nearer, tied = (apart < last).astype(apart.dtype), (apart == last).astype(apart.dtype)
    places = (k - xp.sum(nearer, axis=1, keepdims=True)) / xp.sum(tied, axis=1, keepdims=True)
    defined = xp.isfinite(condensed).all() & (condensed != 0).any()
    return xp.where(defined, nearer + tied * places, xp.nan)


def _mutual_knn(x: Points, y: Points, family: Family) -> Array:
    k, (of_x, of_y) = family.rank, family.distances
    return xp.sum(_neighbours(x, k, of_x) * _neighbours(y, k, of_y)) / (k * x.n)


def MutualKNN(*, k: int = 3, distance: str | tuple[str, str] = "euclidean") -> Measure:
    """The mean share of a condition's k nearest neighbours that both sides name, called as `measure(x, y)`.

    k: chance is k / (n − 1), and may be half at most. So it takes 2k + 1 conditions.
    distance: as in `rdm` but for "mahalanobis", or a tuple with one for each side.

    >>> float(MutualKNN(k=1)([[0], [1], [3], [7]], [[0], [1], [3], [-4]]))
    0.75
    """
    check_integer("k", k, 1)
    distances = per_side("distance", distance, [name for name in DISTANCES if name != "mahalanobis"])
    name = f"MutualKNN(k={k}, distance={distance!r})"
    measure = make_measure(_mutual_knn, min_conditions=2 * k + 1, bounds=(0, 1), name=name)
    return measure._with(family=Family("neighbours", rank=int(k)), distance=distances)
