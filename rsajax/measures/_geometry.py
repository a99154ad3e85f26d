"""The two forms that a side of a comparison takes: points, or the distances between them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._distances import (
    cosine,
    squared_euclidean,
    squared_standardized,
    variances_times_n_squared,
)
from rsajax.measures._linalg import matrix_root
from rsajax.measures._pairs import condition_count, pairs_within, square
from rsajax.measures._precision import ratio, root

DISTANCES = ("euclidean", "cosine")


def _centre(x: Array) -> Array:
    shifted = x - x[:1]  # exact under a large offset, and exactly 0 for a constant
    return shifted - jnp.mean(shifted, axis=0, keepdims=True)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Points:
    """Conditions as rows. With `standardize`, columns are z-scored over the rows held at the time of use."""

    values: Any  # [..., n, d]
    known_squared: Any = None  # `squared()`, where it is already at hand
    standardize: bool = field(default=False, metadata={"static": True})

    @property
    def n(self) -> int:
        return self.values.shape[-2]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-2]

    def take(self, rows: Any) -> "Points":
        """Rows [k] give [k, d]. Rows [k, block] give [k, d, block], which all but `gram` accept."""
        return Points(jnp.moveaxis(self.values[rows], -1, 1), standardize=self.standardize)

    def coordinates(self) -> Array:
        if not self.standardize:
            return self.values
        deviations = root(variances_times_n_squared(self.values)) / len(self.values)
        return ratio(_centre(self.values), deviations[None], at_zero=0)

    def centred(self) -> Array:
        return self.coordinates() if self.standardize else _centre(self.values)

    def gram(self) -> Array:
        centred = self.centred()
        return centred @ centred.T

    def squared(self) -> Array:
        if self.known_squared is not None:
            return self.known_squared
        return squared_standardized(self.values) if self.standardize else squared_euclidean(self.values)

    def distances(self, distance: str) -> Array:
        return cosine(self.coordinates()) if distance == "cosine" else root(self.squared())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Distances:
    """Conditions known only by their distances. All but RSA read them as Euclidean."""

    values: Any  # [..., pairs]

    @property
    def n(self) -> int:
        return condition_count(self.values.shape[-1])

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    def take(self, rows: Any) -> "Distances":
        positions, different = pairs_within(rows, self.n)
        return Distances(jnp.where(different, self.values[positions], 0))

    def centred(self) -> Array:
        """Classical scaling."""
        return matrix_root(self.gram())

    def gram(self) -> Array:
        squared = square(self.squared())
        means = jnp.mean(squared, axis=0)
        return (means[:, None] + means[None, :] - squared - jnp.mean(means)) / 2

    def squared(self) -> Array:
        return self.values**2

    def distances(self, distance: str) -> Array:
        return self.values


Geometry = Points | Distances


def map_batch(function: Callable[..., Any], *sides: Geometry) -> Any:
    """Apply a function of single sides over their broadcast leading axes, one item at a time."""
    shape = jnp.broadcast_shapes(*(side.batch_shape for side in sides))
    if not shape:
        return function(*sides)

    def flat(side: Geometry) -> Geometry | None:
        core = side.values.shape[len(side.batch_shape) :]
        if not side.batch_shape:
            return None  # stays outside the loop, uncopied
        return replace(side, values=jnp.broadcast_to(side.values, shape + core).reshape(-1, *core))

    def one(items: list[Geometry | None]) -> Any:
        return function(*(item or side for item, side in zip(items, sides, strict=True)))

    results = jax.lax.map(one, [flat(side) for side in sides])
    return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), results)
