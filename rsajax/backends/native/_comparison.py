"""What a native kernel is asked to score."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, map_batch

ROUNDING, CLEAR = 1e-13, 1e-6  # of the top eigenvalue. One between the two might be either.


@dataclass(frozen=True)
class StackPair:
    measure: Measure
    layers: Side  # [draws, layers]
    references: Side  # [draws, references]
    permuted: bool
    known: np.ndarray | None = None  # [pairs], where single distances are omitted

    @property
    def is_standardized(self) -> bool:
        return isinstance(self.references, Points) and self.references.standardize

    def of(self, draws: list[int], references: list[int], layers: list[int]) -> "StackPair":
        return replace(
            self,
            layers=jax.tree.map(lambda leaf: leaf[np.ix_(draws, layers)], self.layers),
            references=jax.tree.map(lambda leaf: leaf[np.ix_(draws, references)], self.references),
        )


def embedded(own: StackPair) -> StackPair:
    """For Procrustes. If an RDM is Euclidean, its points can be found once, rather than in every subset."""
    return replace(own, layers=_as_points(own.layers), references=_as_points(own.references))


def _as_points(side: Side) -> Side:
    if isinstance(side, Points) or not np.isfinite(side.values).all():
        return side
    values, vectors = np.linalg.eigh(map_batch(lambda item: item.gram(), side))
    shares = values / values[..., -1:]
    if not np.all((shares > CLEAR) | (np.abs(shares) < ROUNDING)):
        return side
    width = np.count_nonzero(shares > CLEAR, axis=-1).max()
    points = Points((vectors * np.sqrt(np.where(shares > CLEAR, values, 0))[..., None, :])[..., -width:])
    faithful = np.allclose(map_batch(lambda item: item.squared(), points), side.squared(), 1e-12, 0)
    return replace(points, known_squared=side.squared()) if faithful else side
