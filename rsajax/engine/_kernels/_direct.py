"""The general kernel: take each subset's rows and apply the measure's definition."""

from functools import partial

import jax
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, side_bytes
from rsajax.measures._geometry import Geometry, Points, over_defined
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes, narrowed


def score_one(measure: Measure, layers: Geometry, reference: Geometry, rows: Array) -> Array:
    own, taken = measure._take(rows), reference.take(rows)
    return jax.vmap(lambda layer: own._score(layer.take(rows), taken, rows))(layers)


def _score(measure: Measure, layers: Geometry, reference: Geometry, subsets: Array) -> Array:
    return jax.vmap(lambda rows: score_one(measure, layers, reference, rows), 1, 1)(subsets)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return shape.layers * side_bytes(layers, shape) + side_bytes(reference, shape)


def _narrowed(layers: Geometry, reference: Geometry) -> Geometry:
    return jax.vmap(partial(over_defined, narrowed))(layers)


def _suits_narrowed(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    return isinstance(measure, Procrustes) and isinstance(layers, Points)


KERNEL = Kernel("direct", lambda *_: True, _footprint, lambda layers, _: layers, _score)
NARROWED_KERNEL = Kernel("direct, narrowed", _suits_narrowed, _footprint, _narrowed, _score)
