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
    def score(layer: Geometry, order: Array) -> Array:
        if measure.nan_policy == "omit":
            # Omitted conditions stay put, so that every order scores as many as the observed one.
            omitted = ~(layer.defined() & reference.defined())
            order = order.at[jnp.argsort(omitted)].set(order[jnp.argsort(omitted[order])])
        return measure._take(order)._score(layer, reference.take(order))

    def one(order: Array) -> Array:
        return jax.vmap(score, (0, None))(layers, order)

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
    Kernel(
        "permuted ranks",
        _suits_ranked,
        _footprint,
        lambda layers, _: jax.vmap(_ranked)(layers),
        _score_ranked,
    ),
    Kernel("permuted", lambda *_: True, _footprint, lambda layers, _: layers, _score),
)
