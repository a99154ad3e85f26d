"""The three commonest measures as plain functions, and `rdm`."""

from collections.abc import Callable, Sequence
from typing import Any

from jax import Array
from numpy.typing import ArrayLike

from rsajax.arrays._checks import check_option
from rsajax.arrays._devices import keeping_devices
from rsajax.arrays._mesh import on_any_mesh
from rsajax.arrays._namespace import compiled
from rsajax.arrays._precision import evaluate
from rsajax.compare._single import matched_sides
from rsajax.inputs._rdm import RDM
from rsajax.inputs._sources import Layers
from rsajax.measures._cka import CKA, Kernel, Sigma
from rsajax.measures._correlations import Statistic
from rsajax.measures._measure import NanPolicy, Score
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA, AnyDistance, Precision
from rsajax.measures._side import DISTANCES, Distance, Side, map_batch, over_defined


def rsa(
    x: Layers,
    y: Layers,
    *,
    distance: AnyDistance | tuple[AnyDistance, AnyDistance] = "euclidean",
    statistic: Statistic = "spearman",
    precision: Precision | tuple[Precision, Precision] = None,
    controls: RDM | Sequence[RDM] = (),
    softness: float | Array = 0.1,
    squared: bool | None = None,
    where: ArrayLike | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy = "raise",
) -> Score:
    """Compare the distances within x [..., n, d] with those within y [..., n, p].

    distance, precision: as in `rdm`, or a tuple with one for each side. An `RDM` brings its own distances.
        With `Tokens`, the distance may also be "crossnobis" or "poisson-cv".
    statistic: "spearman", "pearson", "cosine", "whitened-cosine", "whitened-pearson", "tau-a", "tau-b",
        "rho-a" or "soft-spearman". Rank statistics have zero gradient; the soft one is there for training.
    controls: RDMs to partial out of both sides.
    softness: the width of a soft rank's step, in standard deviations of the distances.
    squared: whether Euclidean distances and RDMs are all squared, or none is. By default, each is as given.
    where: a boolean mask [..., n] of the conditions to compare.
    flatten: each array is [n, ...], with all that follows its first axis as features.
    nan_policy: "raise", "propagate", or "omit" to use the pairs that both sides have.

    >>> float(rsa([[0], [1], [3], [7]], [[0], [2], [5], [20]]).round(6))
    1.0
    """
    return RSA(
        distance=distance,
        statistic=statistic,
        precision=precision,
        controls=controls,
        softness=softness,
        squared=squared,
        nan_policy=nan_policy,
    )(x, y, where=where, flatten=flatten)


@on_any_mesh
@keeping_devices
def rdm(
    x: Layers,
    *,
    distance: Distance | Callable[[Any, Any], Any] = "euclidean",
    precision: ArrayLike | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy = "raise",
) -> Score:
    """The distances between the rows of x [..., n, d], as [..., n(n−1)/2] in the order of SciPy's `pdist`.

    distance: "euclidean", "sqeuclidean", "cosine", "correlation", "cityblock", "mahalanobis", "poisson",
        or your own function of two rows.
    precision: [d, d], for "mahalanobis". Without one, a shrinkage estimate is made from the rows of x.
    nan_policy: unless it is "raise", a row with a non-finite value has NaN distances.

    >>> rdm([[0, 0], [3, 4], [6, 8]]).tolist()
    [5.0, 10.0, 5.0]
    """
    if not callable(distance):
        check_option("distance", distance, DISTANCES)
    measure = RSA(distance=distance, precision=precision, nan_policy=nan_policy)
    sides = matched_sides(x, None, measure, flatten=flatten)
    return sides.map(lambda side, _: evaluate(_distances, sides.inputs.measure, side))


@compiled
def _distances(measure: RSA, x: Side) -> Array:
    def reduce(side: Side) -> Side:
        return measure.reduce(side)

    return map_batch(
        reduce if measure.nan_policy == "raise" else lambda side: over_defined(reduce, side), x
    ).values


def cka(
    x: Layers,
    y: Layers,
    *,
    kernel: Kernel = "linear",
    debiased: bool = False,
    bandwidth: float | Array = 0.5,
    sigma: Sigma = None,
    hold_median: bool = False,
    where: ArrayLike | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy = "raise",
) -> Score:
    """The cosine between the centred kernel matrices of x [..., n, d] and y [..., n, p].

    Leading axes are a batch, so maps [n, C, H, W] need `flatten`.

    kernel: "linear", or "rbf": exp(−d² / (2 · bandwidth² · m)), with m the median squared distance.
    sigma: a fixed width instead, for exp(−d² / (2 · sigma²)); or a pair, with one for each side.
    hold_median: keep m out of the gradient, where it puts much weight on the few rows that set it.
    debiased: U-centre the matrices. That takes 4 conditions, and the score may be negative.
    where: a boolean mask [..., n] of the conditions to compare.
    flatten: each array is [n, ...], with all that follows its first axis as features.
    nan_policy: "raise", "propagate", or "omit" to use the conditions that both sides have.

    >>> float(cka([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.25
    """
    return CKA(
        kernel=kernel,
        debiased=debiased,
        bandwidth=bandwidth,
        sigma=sigma,
        hold_median=hold_median,
        nan_policy=nan_policy,
    )(x, y, where=where, flatten=flatten)


def procrustes(
    x: Layers,
    y: Layers,
    *,
    rank: int | None = None,
    angular: bool = False,
    where: ArrayLike | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy = "raise",
) -> Score:
    """Procrustes similarity, ‖XᵀY‖_* / (‖X‖_F ‖Y‖_F), of x [..., n, d] and y [..., n, p] after centring.

    rank: first project each wider side on its top principal components. That takes `rank + 1` conditions.
    angular: return the arccosine, in radians. It is a metric, and lower is better.
    where: a boolean mask [..., n] of the conditions to compare.
    flatten: each array is [n, ...], with all that follows its first axis as features.
    nan_policy: "raise", "propagate", or "omit" to use the conditions that both sides have.

    >>> float(procrustes([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    return Procrustes(rank=rank, angular=angular, nan_policy=nan_policy)(x, y, where=where, flatten=flatten)
