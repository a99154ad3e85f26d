"""Distance correlation, which is CKA of the distances themselves rather than of their squares."""

from dataclasses import dataclass

from jax import Array

from rsajax.arrays._pairs import square
from rsajax.arrays._precision import Vector, cosine, rescaled, root
from rsajax.measures._cka import Alignment, centred_kernel
from rsajax.measures._side import Distances, Side


@dataclass(frozen=True, kw_only=True, repr=False)
class DistanceCorrelation(Alignment):
    """The root of the cosine of the double-centred Euclidean distances (Székely et al. 2007).

    debiased: U-centre them, and take no root (Székely and Rizzo 2014). That takes 4 conditions.

    >>> float(DistanceCorrelation()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    0.8367
    """

    debiased: bool = False

    no_ceiling = (
        "the mean of the references' distances need not be the geometry that scores best against them"
    )
    _distances, _squared = ("euclidean", "euclidean"), False

    def reduce(self, side: Side) -> Side:
        return Distances(side.distances("euclidean"))

    def prepare(self, side: Side) -> Vector:
        return centred_kernel(rescaled(square(-side.distances("euclidean"))), side, self.debiased)

    def compare(self, x: Vector, y: Vector) -> Array:
        return cosine(x, y) if self.debiased else root(cosine(x, y))
