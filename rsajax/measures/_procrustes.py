"""Procrustes similarity: how well one side fits the other under rotation, reflection and scale."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._checks import check_integer
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._linalg import nuclear_norm, row_basis, svd
from rsajax.measures._measure import FEWEST_CONDITIONS, STATIC, Measure
from rsajax.measures._pairs import square
from rsajax.measures._precision import norm, ratio, rescaled, root


def _narrow(x: Array) -> Array:
    """The same rows, rotated into at most as many columns as there are rows."""
    return x if x.shape[1] <= x.shape[0] else x @ row_basis(x)


def narrowed(side: Points) -> Points:
    """A whole inventory in at most n columns, which spares every subset the full width."""
    x, squared = side.values, side.squared()
    if x.shape[1] <= side.n:
        return side
    apart = square(root(squared))
    medoid = x[jnp.argmin(jnp.sum(apart, axis=1))]  # an origin that no outlier can drag away
    first_copy = jnp.argmax(apart == 0, axis=1)  # so that equal rows stay exactly equal
    return Points(_narrow(x - medoid[None])[first_copy], known_squared=squared)


def _project(x: Array, rank: int | None) -> Array:
    """Centred rows on their top principal components."""
    if rank is None or x.shape[1] <= rank:
        return x
    return x @ svd(x)[2][:, :rank]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class Procrustes(Measure):
    """`procrustes` with its options as a value, called as `measure(x, y)`."""

    rank: int | None = field(default=None, metadata=STATIC)

    def __post_init__(self) -> None:
        if self.rank is not None:
            check_integer("rank", self.rank, 1)

    @property
    def min_conditions(self) -> int:
        return max(FEWEST_CONDITIONS, (self.rank or 0) + 1)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _reduce(self, side: Geometry, index: int) -> Geometry:
        # Distances alone would do, but a singular value taken from them has only half the digits.
        if not isinstance(side, Points):
            return side
        points = Points(side.coordinates(), known_squared=side.squared())
        return narrowed(points) if index == 1 else points  # layers are narrowed by the kernel that needs it

    def _compare(self, x: Geometry, y: Geometry, different: Array | None) -> Array:
        a, b = (_project(rescaled(side.centred()), self.rank) for side in (x, y))
        a, b = sorted((a, b), key=lambda side: side.shape[1])  # one narrow side keeps the SVD small
        nuclear = nuclear_norm(b.T @ _narrow(a))
        return jnp.minimum(ratio(nuclear, norm(a) * norm(b)), 1)


def procrustes(x: Any, y: Any, *, rank: int | None = None) -> Any:
    """Procrustes similarity, ‖XᵀY‖_* / (‖X‖_F ‖Y‖_F), of x [..., n, d] and y [..., n, p] after centring.

    With `rank`, each wider side is first projected on its top `rank` principal components, which
    takes `rank + 1` conditions. An `RDM` is read as Euclidean distances.

    >>> float(procrustes([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    return Procrustes(rank=rank)(x, y)
