"""Centred kernel alignment (Kornblith et al. 2019)."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._checks import check_option
from rsajax.measures._geometry import Distances, Geometry, Points
from rsajax.measures._measure import STATIC, Measure
from rsajax.measures._precision import norm, ratio, rescaled


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class CKA(Measure):
    """`cka` with its options as a value, called as `measure(x, y)`."""

    kernel: str = field(default="linear", metadata=STATIC)
    debiased: bool = field(default=False, metadata=STATIC)

    def __post_init__(self) -> None:
        check_option("kernel", self.kernel, ("linear",))
        check_option("value of debiased", self.debiased, (False,))

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _reduce(self, side: Geometry, index: int) -> Distances:
        return Distances(side.distances("euclidean"))

    def _compare(self, x: Geometry, y: Geometry, different: Array | None) -> Array:
        if all(isinstance(side, Points) and side.values.shape[1] < side.n for side in (x, y)):
            a, b = rescaled(x.centred()), rescaled(y.centred())  # tall sides need no n × n matrix
            alignment = ratio(jnp.sum((a.T @ b) ** 2), norm(a.T @ a) * norm(b.T @ b))
        else:
            a, b = rescaled(x.gram()), rescaled(y.gram())
            alignment = ratio(jnp.sum(a * b), norm(a) * norm(b))
        return jnp.minimum(alignment, 1)


def cka(x: Any, y: Any, *, kernel: str = "linear", debiased: bool = False) -> Any:
    """Linear CKA, ‖XᵀY‖²_F / (‖XXᵀ‖_F ‖YYᵀ‖_F), of x [..., n, d] and y [..., n, p] after centring.

    An `RDM` is read as Euclidean distances.

    >>> float(cka([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.25
    """
    return CKA(kernel=kernel, debiased=debiased)(x, y)
