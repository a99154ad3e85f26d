"""Label permutations: each row reorders the reference, and any controls, against layers that stay put."""

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.engine._kernels._kernel import Kernel, Shape, side_bytes
from rsajax.measures._geometry import Distances, Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._ranks import centred_ranks
from rsajax.measures._rsa import RSA


def _score(measure: Measure, layers: Geometry, reference: Geometry, orders: Array) -> Array:
    def one(order: Array) -> Array:
        return jax.vmap(measure._take(order)._score, (0, None))(layers, reference.take(order))

    return jax.vmap(one, 1, 1)(orders)


def _ranked(side: Geometry) -> Distances:
    known = jnp.isfinite(side.values)
    return Distances(jnp.where(known, centred_ranks(side.values, known).astype(side.values.dtype), jnp.nan))


def _score_ranked(measure: Measure, layers: Geometry, reference: Geometry, orders: Array) -> Array:
    """A permutation moves ranks without changing them, so Spearman is Pearson on ranks taken once."""
    assert isinstance(measure, RSA)
    pearson = measure._with(statistic="pearson", controls=tuple(map(_ranked, measure.controls)))
    return _score(pearson, layers, _ranked(measure._reduce(reference, 1)), orders)


def _suits_ranked(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    return isinstance(measure, RSA) and measure.statistic == "spearman" and measure.nan_policy != "omit"


def _footprint(layers: Geometry, reference: Geometry, shape: Shape) -> int:
    return side_bytes(reference, shape) // 2  # the layers are shared, and a longer block shares them further


KERNELS = (
    Kernel("permuted ranks", _suits_ranked, _footprint, jax.vmap(_ranked), _score_ranked),
    Kernel("permuted", lambda *_: True, _footprint, lambda layers: layers, _score),
)
