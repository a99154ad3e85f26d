"""Procrustes on RDMs. If one is Euclidean, points can be found for it once, rather than in every subset."""

from dataclasses import replace

import numpy as np

from rsajax.backends.native._comparison import Comparison
from rsajax.measures._geometry import Geometry, Points, map_batch

ROUNDING, CLEAR = 1e-13, 1e-6  # of the top eigenvalue. One between the two might be either.


def embedded(own: Comparison) -> Comparison:
    return replace(own, layers=_as_points(own.layers), reference=_as_points(own.reference))


def _as_points(side: Geometry) -> Geometry:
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
