"""Distance correlation, which is CKA of the distances themselves rather than of their squares."""

from dataclasses import dataclass, field

from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import xp
from rsajax.arrays._precision import cosine_similarity, root
from rsajax.measures._cka import centred_kernel
from rsajax.measures._function import Declared
from rsajax.measures._measure import Family, Measure
from rsajax.measures._side import STATIC, Side


@dataclass(frozen=True, kw_only=True, repr=False)
class _OfDistances(Declared):
    squared: bool = field(default=False, metadata=STATIC)  # so a squared RDM is read as its roots


def _kernel(side: Side, family: Family, distance: str) -> Array:
    return centred_kernel(side, family.statistic, family.debiased, None)


def _correlation(x: Array, y: Array, family: Family) -> Array:
    cosine = xp.clip(cosine_similarity(x, y), -1, 1)
    return root(cosine) if family.rooted else cosine


def DistanceCorrelation(*, debiased: bool = False) -> Measure:
    """The root of the cosine of the double-centred Euclidean distances (Székely et al. 2007).

    debiased: U-centre them, and take no root (Székely and Rizzo 2014). That takes 4 conditions.

    >>> float(DistanceCorrelation()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    0.8367
    """
    check_option("value of debiased", debiased, (False, True))
    return _OfDistances(
        prepare=_kernel,
        function=_correlation,
        name=f"DistanceCorrelation(debiased={debiased})",
        fewest=3 + bool(debiased),
        limits=(-1.0 if debiased else 0.0, 1.0),
        distance=("euclidean", "euclidean"),
        family=Family("alignment", "distance", debiased=bool(debiased), rooted=not debiased),
    )
