"""The nearest neighbours of many concrete conditions, a block of rows at a time, with no n × n matrix.

A matrix product in float32 finds the candidates. Its error has a known bound, so where the last place is
in doubt, direct differences in float64 settle it. The neighbours are then those of the definition.
"""

from functools import partial
from math import isqrt
from operator import itemgetter
from typing import Any, NamedTuple, TypeGuard

import jax
import numpy as np
from jax import Array

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import compiled, in_numpy, using_numpy, xp
from rsajax.arrays._pairs import condition_count, position
from rsajax.measures._measure import Measure
from rsajax.measures._neighbours import Jaccard, MutualKNN
from rsajax.measures._side import Points, Side, typical_row

BLOCK_VALUES = 2**23
SPARE = 8  # candidates beyond the k nearest
MOST_NEIGHBOURS = 2**25  # of all conditions together
EPS = np.finfo(np.float64).eps


class Graph(NamedTuple):
    pairs: np.ndarray  # i · n + j, ascending
    weights: np.ndarray  # which sum to k for each i; a single NaN if the neighbours are undefined


UNDEFINED = Graph(np.zeros(1, int), np.full(1, np.nan))


def is_by_graphs(measure: Measure) -> TypeGuard[MutualKNN | Jaccard]:
    return type(measure) in (MutualKNN, Jaccard)


def overlap(measure: MutualKNN | Jaccard, n: int, a: Graph, b: Graph, orders: Any = None) -> Any:
    """The score; or one for each of the orders [count, n], which reorder the conditions of b."""
    i, j = np.divmod(a.pairs, n)
    pairs = a.pairs if orders is None else orders[:, i] * np.int64(n) + orders[:, j]
    places = np.minimum(np.searchsorted(b.pairs, pairs), len(b.pairs) - 1)
    both = a.weights * b.weights[places] * (b.pairs[places] == pairs)
    shared = np.add.reduceat(both, np.flatnonzero(np.diff(i, prepend=-1)), axis=-1)
    return np.mean(shared / (2 * measure.k - shared if type(measure) is Jaccard else measure.k), axis=-1)


def _least(matrix: Any, count: int) -> tuple[Any, Any]:
    """The least few of each row, and their columns. They lie in the few groups whose minima are least."""
    if not in_numpy():
        negated, places = jax.lax.top_k(-matrix, count)
        return -negated, places
    rows, n = matrix.shape
    depth = isqrt(n // count)
    groups = n // depth
    minima = matrix[:, : depth * groups].reshape(rows, depth, groups).min(axis=1)
    chosen = np.argpartition(minima, count - 1)[:, :count, None] + groups * np.arange(depth)
    columns = np.hstack([chosen.reshape(rows, -1), np.tile(np.arange(depth * groups, n), (rows, 1))])
    values = np.take_along_axis(matrix, columns, 1)
    best = np.argpartition(values, count - 1)[:, :count]
    return np.take_along_axis(values, best, 1), np.take_along_axis(columns, best, 1)


@compiled
def _candidates(points: Array, rows: Array, *, count: int) -> tuple[Array, Array]:
    """Squared distances less the row's own squared length, which is the last column of the points."""
    queries = xp.hstack([-2 * points[rows, :-1], xp.ones((len(rows), 1), points.dtype)])
    return _least(queries @ points.T, count)


class _ByProducts:
    """Points under a distance that orders them as the Euclidean one does, or does on the unit sphere."""

    def __init__(self, x: np.ndarray, distance: str) -> None:
        self._x, self._distance, d = x, distance, x.shape[1]
        self.rounding = 0.0  # within which two settled distances tie
        if distance in ("cosine", "correlation"):
            centred = x if distance == "cosine" else Points(x.T).centred().T
            lengths = np.sqrt(np.vecdot(centred, centred))
            self._x = centred / lengths[:, None]
            self.rounding = 8 * EPS * (d**0.5 + np.median(np.sqrt(np.vecdot(x, x)) / lengths))
        origin, self._step = typical_row(self._x), max(1, BLOCK_VALUES // 64 // d)
        reach = 2 * np.max([self._x.max(axis=0) - origin, origin - self._x.min(axis=0)])
        self.is_defined = bool(2 * self.rounding < reach < np.inf)
        points = np.empty((len(x), d + 1), np.float32)
        for start in range(0, len(x), self._step):
            scaled = (self._x[start : start + self._step] - origin) / reach
            points[start : start + len(scaled), :-1] = scaled
            points[start : start + len(scaled), -1] = np.vecdot(scaled, scaled)
        self._lengths, self._points = points[:, -1:].astype(float), xp.asarray(points)
        self._floor = 1e-36 * d + 16 * d**0.5 * self.rounding / reach

    def candidates(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        values, columns = map(np.asarray, _candidates(self._points, rows, count=count))
        return values + self._lengths[rows], columns

    def doubt(self, rows: np.ndarray, values: np.ndarray) -> Any:
        """Twice the bound on a candidate's error. Its own length is at most the row's plus the distance."""
        return 6e-7 * (self._x.shape[1] + 4) * (self._lengths[rows] + np.abs(values)) + self._floor

    def settled(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Exact squared distances. Columns are added in order, as in the definition, so ties are the same."""
        parts = (slice(start, start + self._step) for start in range(0, len(i) + 1, self._step))
        squared = np.concatenate(
            [np.cumsum((self._x[i[at]] - self._x[j[at]]) ** 2, axis=1)[:, -1].copy() for at in parts]
        )
        return squared if self._distance == "sqeuclidean" else np.sqrt(squared)


class _ByTable:
    rounding = 0.0

    def __init__(self, condensed: np.ndarray) -> None:
        self._table, self._n = condensed, condition_count(len(condensed))
        self.is_defined = bool(np.isfinite(condensed).all() and condensed.any())

    def candidates(self, rows: np.ndarray, count: int) -> tuple[Any, Any]:
        with using_numpy():
            return _least(self.settled(rows[:, None], np.arange(self._n)), count)

    def doubt(self, rows: np.ndarray, values: np.ndarray) -> Any:
        return 0

    def settled(self, i: Any, j: Any) -> np.ndarray:
        with using_numpy():
            return self._table[position(i, j, self._n)]


def _of_rows(search: _ByProducts | _ByTable, n: int, k: int, count: int, rows: np.ndarray) -> list[Graph]:
    values, columns = search.candidates(rows, min(count, n))
    farthest, values = values.max(axis=1), np.where(columns == rows[:, None], np.inf, values)
    last = np.partition(values, k - 1)[:, k - 1 : k]
    doubt = search.doubt(rows, last)
    near = values <= last + doubt
    complete = (farthest > (last + doubt)[:, 0]) | (count >= n)
    unsure = near & (values >= last - doubt) & (complete & (near.sum(axis=1) > k))[:, None]
    apart = np.where(near, -1e300, np.inf)
    apart[unsure] = search.settled(rows[np.nonzero(unsure)[0]], columns[unsure])
    last = np.partition(apart, k - 1)[:, k - 1 : k]
    nearer, tied = apart < last - search.rounding, np.abs(apart - last) <= search.rounding
    weights = nearer + tied * (k - nearer.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    kept = (weights > 0) & complete[:, None]
    found = [Graph((rows[:, None] * n + columns)[kept], weights[kept])]
    return found if complete.all() else found + _of_rows(search, n, k, 8 * count, rows[~complete])


def nearest(side: Side, k: int, distance: str) -> Graph:
    """Each condition's k nearest others. Those tied for the last places share them."""
    n, parts, held = side.n, [], 0
    with np.errstate(all="ignore"), one_blas_thread():
        by_products = isinstance(side, Points) and distance != "cityblock"
        search = (
            _ByProducts(np.asarray(side.coordinates()), distance)
            if by_products
            else _ByTable(np.asarray(side.distances(distance)))
        )
        if not search.is_defined:
            return UNDEFINED
        blocks = np.array_split(np.arange(n), min(n, max(2 * core_count(), n * n // BLOCK_VALUES)))
        for graphs in in_threads(partial(_of_rows, search, n, k, k + 1 + SPARE), blocks, core_count()):
            parts += graphs
            if (held := held + sum(len(graph.pairs) for graph in graphs)) > MOST_NEIGHBOURS:
                raise ValueError(
                    f"these {n:,} conditions have over {MOST_NEIGHBOURS:,} neighbours in all, counting ties; "
                    "lower k, or drop the rows that are copies"
                )
    pairs, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(pairs)
    return Graph(pairs[order], weights[order])


def graphs_of(measure: MutualKNN | Jaccard, side: Side, index: int) -> np.ndarray:
    """Of a batch, in an array of its shape."""
    graphs = np.empty(side.batch_shape, object)
    for item in np.ndindex(graphs.shape):
        graphs[item] = nearest(jax.tree.map(itemgetter(item), side), measure.k, measure._distances[index])
    return graphs
