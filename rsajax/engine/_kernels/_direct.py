"""The general kernel: take each subset's rows and apply the measure's definition."""

import jax
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pairs_within


def score_one(measure: Measure, layers: Geometry, reference: Geometry, rows: Array) -> Array:
    taken, different = reference.take(rows), pairs_within(rows, reference.n)[1]
    return jax.vmap(lambda layer: measure._compare(layer.take(rows), taken, different))(layers)


def _score(measure: Measure, layers: Geometry, reference: Geometry, subsets: Array) -> Array:
    return jax.vmap(lambda rows: score_one(measure, layers, reference, rows), out_axes=1)(subsets)


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    def width(side: Geometry) -> int:
        return max(shape.size, side.values.shape[-1] if isinstance(side, Points) else 0)

    return 8 * shape.size * (shape.layers * width(layers) + width(reference))


KERNEL = Kernel("direct", lambda *_: True, _footprint, lambda layers: layers, _score)
