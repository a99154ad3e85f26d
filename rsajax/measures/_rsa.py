"""Representational similarity analysis: the rank correlation of two sides' distances."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._checks import check_option, per_side
from rsajax.measures._geometry import DISTANCES, Distances, Geometry, map_batch
from rsajax.measures._inputs import as_side
from rsajax.measures._measure import STATIC, Measure
from rsajax.measures._precision import evaluate, ratio, root
from rsajax.measures._ranks import centred_ranks


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class RSA(Measure):
    """`rsa` with its options as a value, called as `measure(x, y)`."""

    distance: str | tuple[str, str] = field(default="euclidean", metadata=STATIC)
    statistic: str = field(default="spearman", metadata=STATIC)

    def __post_init__(self) -> None:
        pair = per_side("distance", self.distance, DISTANCES)
        object.__setattr__(self, "distance", pair[0] if pair[0] == pair[1] else pair)
        check_option("statistic", self.statistic, ("spearman",))

    def _reduce(self, side: Geometry, index: int) -> Distances:
        return Distances(side.distances(per_side("distance", self.distance, DISTANCES)[index]))

    def _compare(self, x: Geometry, y: Geometry, different: Array | None) -> Array:
        dx, dy = self._reduce(x, 0).values, self._reduce(y, 1).values
        keep = jnp.ones(dx.shape, bool) if different is None else different
        a, b = centred_ranks(dx, keep).astype(dx.dtype), centred_ranks(dy, keep).astype(dx.dtype)
        spearman = ratio(jnp.sum(a * b), root(jnp.sum(a * a)) * root(jnp.sum(b * b)))
        defined = jnp.all(jnp.isfinite(dx) & jnp.isfinite(dy), where=keep)
        return jnp.where(defined, jnp.clip(spearman, -1, 1), jnp.nan)


def rsa(x: Any, y: Any, *, distance: str | tuple[str, str] = "euclidean", statistic: str = "spearman") -> Any:
    """Spearman's correlation between the distances of x [..., n, d] and those of y [..., n, p].

    `distance` is "euclidean" or "cosine", or a pair with one for each side; a side given as an `RDM`
    brings its own. Exactly equal distances share their average rank.

    >>> float(rsa([[0], [1], [3], [7]], [[0], [2], [5], [20]]).round(6))
    1.0
    """
    return RSA(distance=distance, statistic=statistic)(x, y)


def rdm(x: Any, *, distance: str = "euclidean") -> Any:
    """The distances between the rows of x [..., n, d], as [..., n(n−1)/2] in the order of SciPy's `pdist`.

    >>> rdm([[0, 0], [3, 4], [6, 8]]).tolist()
    [5.0, 10.0, 5.0]
    """
    check_option("distance", distance, DISTANCES)
    return evaluate(partial(_distances, distance=distance), as_side(x, "x")[0])


@partial(jax.jit, static_argnames="distance")
def _distances(x: Geometry, distance: str) -> Array:
    return map_batch(lambda side: side.distances(distance), x)
