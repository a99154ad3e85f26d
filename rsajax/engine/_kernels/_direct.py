"""The general kernel: take each subset's rows and apply the measure's definition."""

import jax
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, side_bytes
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pairs_within
from rsajax.measures._procrustes import Procrustes, narrowed


def score_one(measure: Measure, layers: Geometry, reference: Geometry, rows: Array) -> Array:
    taken, different = reference.take(rows), pairs_within(rows, reference.n)[1]
    return jax.vmap(lambda layer: measure._compare(layer.take(rows), taken, different))(layers)


def _score(measure: Measure, layers: Geometry, reference: Geometry, subsets: Array) -> Array:
    return jax.vmap(lambda rows: score_one(measure, layers, reference, rows), out_axes=1)(subsets)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return shape.layers * side_bytes(layers, shape) + side_bytes(reference, shape)


def _suits_narrowed(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    return isinstance(measure, Procrustes) and isinstance(layers, Points)


KERNEL = Kernel("direct", lambda *_: True, _footprint, lambda layers: layers, _score)
NARROWED_KERNEL = Kernel("direct, narrowed", _suits_narrowed, _footprint, jax.vmap(narrowed), _score)
