"""The two forms that a side of a comparison takes: points, or the distances between them.

`masked(keep)` leaves conditions out under static shapes. Each becomes a copy of the first kept one,
so that whatever it held reaches neither a score nor a gradient, and `keep` takes it out of all means.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal, get_args

import jax
import numpy as np
from jax import Array

from rsajax.arrays._checks import per_side
from rsajax.arrays._linalg import matrix_root
from rsajax.arrays._namespace import each, rows_at, using_numpy, xp
from rsajax.arrays._pairs import both, check_memory, condition_count, pair_count, pairs_within, square
from rsajax.arrays._precision import ratio, root
from rsajax.measures import _distances
from rsajax.measures._shrinkage import times_precision

PlainDistance = Literal["euclidean", "sqeuclidean", "cosine", "correlation", "cityblock"]
Distance = Literal[PlainDistance, "mahalanobis", "poisson"]
DISTANCES, CUSTOM = get_args(Distance), "custom"  # the last stands for a user's function
UNSCALABLE = "mahalanobis", "poisson", CUSTOM  # distances whose features cannot be standardised first
CROSSED = {"crossnobis": "sqeuclidean", "poisson-cv": "poisson"}  # and what each is, without repeats
STATIC = {"static": True}


def distance_pair(distance: str | tuple[str, str]) -> tuple[str, str]:
    return per_side("distance", distance, get_args(PlainDistance))


def stand_ins(keep: Array) -> Array:
    return xp.where(keep, xp.arange(len(keep)), xp.argmax(keep))


def kept_rows(matrix: Array, keep: Array | None) -> Array:
    return matrix if keep is None else xp.where(keep[:, *[None] * (matrix.ndim - 1)], matrix, 0)


def kept_count(side: "Side") -> Any:
    if side.keep is None:
        return len(side.values) if isinstance(side, Points) else side.n  # points may have a trailing block
    return xp.maximum(xp.sum(side.keep, dtype=side.values.dtype), 1)


def counted_pairs(side: "Side") -> Array:
    """Which pairs join two different conditions, neither of them masked."""
    if side.counted is not None:
        return side.counted
    return xp.broadcast_to(True, (pair_count(side.n),)) if side.keep is None else both(side.keep)


def double_centred(matrix: Array, side: "Side", unbiased: bool = False) -> Array:
    """A symmetric matrix less its row and column effects. Unbiased, that is U-centring, off the diagonal."""
    n = kept_count(side)
    if unbiased and side.counted is not None:
        return _without_copies(matrix, square(side.counted), n)
    counted = ~xp.eye(side.n, dtype=bool) if unbiased else xp.ones(matrix.shape, bool)
    if side.keep is not None:
        counted &= side.keep[:, None] & side.keep[None]
    effects = xp.sum(xp.where(counted, matrix, 0), axis=0) / xp.maximum(n - 2 * unbiased, 1)
    grand = xp.sum(effects) / xp.maximum(n - unbiased, 1)
    return xp.where(counted, matrix - effects[:, None] - effects[None] + grand, 0)


def _without_copies(matrix: Array, counted: Array, n: Any) -> Array:
    """U-centring that leaves out the pairs of a row with its copies, as it does the diagonal.

    For a row with w copies and the sum r, least squares gives the effect (r − S) / (n − 2w), where S is the
    sum of all effects. If one condition fills just half of the rows, S is its r, and its effect is the rest.
    """
    sums, others = xp.sum(xp.where(counted, matrix, 0), axis=0), xp.sum(counted, axis=0, dtype=matrix.dtype)
    is_half = (2 * others == n) & (others > 0)
    shares = xp.where(others > 0, ratio(xp.ones_like(sums), 2 * others - n, at_zero=0), 0)
    usual = ratio(xp.sum(sums * shares), 1 + xp.sum(shares), at_zero=0)
    total = xp.where(is_half.any(), 2 * xp.sum(xp.where(is_half, sums, 0)) / n, usual)
    effects = (sums - total) * shares
    effects = xp.where(is_half, 2 * (total - xp.sum(effects)) / n, effects)
    return xp.where(counted, matrix - effects[:, None] - effects[None], 0)


def check_width(precision: Array | None, x: Array) -> None:
    if precision is not None and len(precision) != x.shape[1]:
        raise ValueError(f"the precision is for {len(precision)} features, but there are {x.shape[1]}")


def near_origin(x: Array) -> Array:
    """Rows less the one nearest their mean: an origin that is exact, and that no outlier drags away."""
    defined = xp.isfinite(x).all(axis=1)
    mean = xp.sum(kept_rows(x, defined), axis=0, keepdims=True) / xp.sum(defined, dtype=x.dtype)
    apart = xp.sum(xp.abs(x - mean), axis=1)
    return x - rows_at(x, xp.argmin(xp.where(defined, apart, xp.inf)))[None]


def typical_row(x: np.ndarray) -> np.ndarray:
    """An origin for many concrete rows, as good as `near_origin`'s, that reads only a few of them."""
    few = np.sort(x[:: -(-len(x) // 63)], axis=0)
    return few[len(few) // 2].astype(np.float64)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Points:
    """Conditions as rows. With `standardize`, columns are z-scored over the rows held at the time of use."""

    values: Any  # [..., n, d]
    keep: Any = None  # [..., n]
    known_squared: Any = None  # `squared()`, where it is already at hand
    standardize: bool = field(default=False, metadata=STATIC)
    counted: Any = None  # as `counted_pairs` gives them

    @property
    def n(self) -> int:
        return self.values.shape[-2]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-2]

    def take(self, rows: Any) -> "Points":
        """Rows [k] give [k, d]. Rows [k, block] give [k, d, block], for the kernels."""
        keep, values = None if self.keep is None else rows_at(self.keep, rows), rows_at(self.values, rows)
        return Points(values.mT if values.ndim > 2 else values, keep, standardize=self.standardize)

    def masked(self, keep: Array) -> "Points":
        values = xp.where(keep.any(), rows_at(self.values, stand_ins(keep)), 0)
        return Points(values, keep, None, self.standardize)

    def defined(self, different: Array | None = None) -> Array:
        return xp.isfinite(self.values).all(axis=1)

    def undefined_unless(self, defined: Array) -> "Points":
        known = self.known_squared
        known = None if known is None else xp.where(both(defined), known, xp.nan)
        return Points(xp.where(defined[:, None], self.values, xp.nan), None, known, self.standardize)

    def _scales(self) -> Array:
        n = kept_count(self)
        deviations = root(_distances.variances_times_n_squared(self.values, n)) / n
        return ratio(xp.ones_like(deviations), deviations, at_zero=0)

    def coordinates(self) -> Array:
        return self.centred() if self.standardize else self.values

    def centred(self) -> Array:
        shifted = self.values - self.values[:1]  # exact under a large offset, and exactly 0 for a constant
        shifted -= xp.sum(shifted, axis=0, keepdims=True) / kept_count(self)
        centred = kept_rows(shifted, self.keep)
        return centred * self._scales()[None] if self.standardize else centred

    def gram(self) -> Array:
        check_memory(self.n)
        centred = self.centred()
        return centred @ centred.T

    def squared(self) -> Array:
        if self.known_squared is not None:
            return self.known_squared
        if self.standardize:
            return _distances.squared_standardized(self.values, kept_count(self))
        return _distances.squared_euclidean(self.values)

    def distances(self, distance: str, precision: Array | None = None) -> Array:
        match distance:
            case "euclidean":
                return root(self.squared())
            case "sqeuclidean":
                return self.squared()
            case "cosine":
                return _distances.cosine(self.coordinates())
            case "correlation":
                return _distances.correlation(self.coordinates())
            case "cityblock":
                return _distances.cityblock(self.values, self._scales() if self.standardize else None)
            case "poisson":
                return _distances.poisson(self.values)
        assert distance == "mahalanobis"
        x, n = near_origin(self.values), kept_count(self)
        if precision is None:
            return _distances.mahalanobis(x, times_precision(x, self.centred(), n, n - 1))
        check_width(precision, x)
        return _distances.mahalanobis(x, x @ precision)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Distances:
    """Conditions known only by their distances. Measures of shape read them as Euclidean."""

    values: Any  # [..., pairs]
    keep: Any = None  # [..., n]
    are_squared: bool = field(default=False, metadata=STATIC)
    counted: Any = None

    @property
    def n(self) -> int:
        return condition_count(self.values.shape[-1])

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    def take(self, rows: Any) -> "Distances":
        positions, different = pairs_within(rows, self.n)
        keep = None if self.keep is None else rows_at(self.keep, rows)
        return Distances(xp.where(different, rows_at(self.values, positions), 0), keep, self.are_squared)

    def masked(self, keep: Array) -> "Distances":
        return replace(self.take(stand_ins(keep)), keep=keep)

    def defined(self, different: Array | None = None) -> Array:
        """Whether each condition has a distance to any other."""
        known = xp.isfinite(self.values)
        return square(known if different is None else known & different).any(axis=0)

    def undefined_unless(self, defined: Array) -> "Distances":
        return Distances(xp.where(both(defined), self.values, xp.nan), None, self.are_squared)

    def coordinates(self) -> Array:
        return self.centred()

    def centred(self) -> Array:
        """Classical scaling."""
        return matrix_root(self.gram())

    def gram(self) -> Array:
        return double_centred(square(self.squared()), self) / -2

    def squared(self) -> Array:
        return self.values if self.are_squared else self.values**2

    def distances(self, distance: str, precision: Array | None = None) -> Array:
        return self.values


Side = Points | Distances


def over_defined(function: Callable[[Any], Side], side: Side) -> Side:
    """A function of all the rows, in which an undefined or masked one stays undefined and spoils no other."""
    if isinstance(side, Distances):
        return function(side)
    defined = side.defined() if side.keep is None else side.defined() & side.keep
    return function(side.masked(defined)).undefined_unless(defined)


def map_batch(function: Callable[..., Any], *sides: Side) -> Any:
    """Apply a function of single sides over their broadcast leading axes, in bounded memory."""
    shape = np.broadcast_shapes(*(side.batch_shape for side in sides))
    if not shape:
        return function(*sides)

    def flat(side: Side) -> Side | None:
        if not side.batch_shape:
            return None  # stays outside the loop, uncopied
        axes = len(side.batch_shape)
        return jax.tree.map(
            lambda leaf: xp.broadcast_to(leaf, shape + leaf.shape[axes:]).reshape(-1, *leaf.shape[axes:]),
            side,
        )

    def of_item(items: list[Side | None]) -> Any:
        return function(*(item or side for item, side in zip(items, sides, strict=True)))

    values = sum(side.n**2 + prod(side.values.shape[len(side.batch_shape) :]) for side in sides)
    results = each(of_item, [flat(side) for side in sides], values)
    return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), results)


def take_rows(side: Side, rows: np.ndarray) -> Side:
    """Distinct, known rows of a batch. NumPy values stay NumPy, and so stay float64."""

    if len(rows) == side.n and np.array_equal(rows, np.arange(side.n)):
        return side

    def between(condensed: Any) -> Any:
        with using_numpy():
            return condensed[..., pairs_within(rows, side.n)[0]]

    if isinstance(side, Points):
        known = jax.tree.map(between, side.known_squared)
        return replace(side, values=side.values[..., rows, :], known_squared=known)
    return replace(side, values=between(side.values))
