"""Which family of kernels scores a measure, and the options that those kernels read."""

from typing import Literal, NamedTuple

from jax import Array

from rsajax.measures._cka import CKA, is_linear_cka
from rsajax.measures._distance_correlation import DistanceCorrelation
from rsajax.measures._measure import Measure
from rsajax.measures._metrics import GULP, Bures, Riemannian, ShapeMetric
from rsajax.measures._neighbours import CKNNA, Jaccard, MutualKNN, RankSimilarity, SecondOrderCosine
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._subspaces import CCA, PWCCA, EigenspaceOverlap, LinearRegression

LEAST_RIDGE = 1e-4  # under which an inverse would lose digits
STATISTICS: dict[type, str] = {
    Jaccard: "jaccard",
    RankSimilarity: "rank similarity",
    SecondOrderCosine: "second order",
    CKNNA: "cknna",
    PWCCA: "weighted",
    LinearRegression: "regression",
    EigenspaceOverlap: "overlap",
    GULP: "gulp",
    Riemannian: "riemannian",
}


class Family(NamedTuple):
    # The last four are those of `native_family`.
    name: Literal[
        "",
        "ranks",
        "cosines",
        "concordances",
        "alignment",
        "shapes",
        "neighbours",
        "fits",
        "ridged",
        "spans",
        "neighbourhoods",
    ]
    statistic: str = ""
    rank: int = 0  # components or neighbours; 0 for no limit
    scale: float | Array = 0.0  # a softness, a bandwidth, a ridge or a share
    debiased: bool = False
    rooted: bool = False  # whether the score is the root of the kernel's


def family_of(measure: Measure) -> Family:
    """The name is empty if no kernel applies, as for a user's subclass, whose formula may differ."""
    match measure if measure._is_built_in else None:
        case RSA(statistic="tau-a" | "tau-b" as statistic):
            return Family("concordances", statistic)
        case RSA(statistic="spearman" | "rho-a" as statistic, controls=()):
            return Family("ranks", statistic)
        case RSA(statistic=statistic, softness=softness):
            return Family("cosines", statistic, scale=softness)
        case CKA(kernel=kernel, bandwidth=bandwidth, debiased=debiased, sigma=None):
            return Family("alignment", kernel, scale=bandwidth, debiased=debiased)
        case DistanceCorrelation(debiased=debiased):
            return Family("alignment", "distance", debiased=bool(debiased), rooted=not debiased)
        case Procrustes(angular=angular, rank=rank):
            return Family("shapes", "angular" if angular else "similarity", rank or 0)
        case CCA(rank=rank, _variance=variance):
            # No sum reaches a share of 2, so the kernel drops no component, and leaves faint ones unsure.
            return Family("shapes", "canonical", rank or 0, variance if variance < 1 else 2.0)
        case MutualKNN(k=k):
            return Family("neighbours", rank=k)
    return Family("")


def native_family(measure: Measure) -> Family:
    """The native back end has kernels for more measures."""
    match measure if type(measure) in (*STATISTICS, Bures, ShapeMetric) else None:
        case Jaccard(k=k) | RankSimilarity(k=k) | SecondOrderCosine(k=k) | CKNNA(k=k):
            return Family("neighbourhoods", STATISTICS[type(measure)], k)
        case PWCCA(rank=rank) | LinearRegression(rank=rank) | EigenspaceOverlap(rank=rank):
            return Family("spans", STATISTICS[type(measure)], rank or 0)
        case Bures(normalize=normalize):
            return Family("fits", "normalized bures" if normalize else "bures")
        case ShapeMetric(alpha=alpha):
            return Family("fits", "whitened", scale=alpha)
        case GULP(ridge=ridge) | Riemannian(ridge=ridge) if ridge >= LEAST_RIDGE:
            return Family("ridged", STATISTICS[type(measure)], scale=ridge)
    return family_of(measure)


def is_procrustes(measure: Measure) -> bool:
    return type(measure) is Procrustes


def reads_features(measure: Measure) -> bool:
    """Whether it needs no matrix of all pairs, where the conditions outnumber the features."""
    by_columns = native_family(measure).name in ("shapes", "fits", "spans")
    return by_columns or is_linear_cka(measure) or type(measure) is GULP
