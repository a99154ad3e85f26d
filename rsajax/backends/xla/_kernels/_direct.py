"""The general kernel: take each subset's rows and apply the measure's definition."""

from functools import partial

import jax
from jax import Array

from rsajax.backends._definition import score_subset
from rsajax.backends._reduction import is_procrustes
from rsajax.backends.xla._kernels._kernel import Kernel, Shape, side_bytes
from rsajax.measures._geometry import Geometry, Points, over_defined
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrowed


def _score(measure: Measure, layers: Geometry, reference: Geometry, subsets: Array) -> Array:
    return jax.vmap(lambda rows: score_subset(measure, layers, reference, rows), 1, 1)(subsets)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return shape.layers * side_bytes(layers, shape) + side_bytes(reference, shape)


def _narrowed(layers: Geometry, reference: Geometry) -> Geometry:
    return jax.vmap(partial(over_defined, narrowed))(layers)


def _suits_narrowed(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    return is_procrustes(measure) and isinstance(layers, Points)


KERNEL = Kernel("direct", lambda *_: True, _footprint, lambda layers, _: layers, _score)
NARROWED_KERNEL = Kernel("direct, narrowed", _suits_narrowed, _footprint, _narrowed, _score)
