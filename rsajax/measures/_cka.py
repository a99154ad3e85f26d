"""Centred kernel alignment (Kornblith et al. 2019)."""

from dataclasses import dataclass, field
from typing import Any

from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import rows_at, xp
from rsajax.arrays._numbers import as_positive
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import cosine_similarity, norm, ratio, rescaled, root
from rsajax.measures._measure import FEWEST_CONDITIONS, Family, Measure
from rsajax.measures._side import STATIC, Distances, Points, Side, double_centred, kept_count

MOST_DEBIASED_IN_A_MATRIX = 2048  # conditions. The matrix keeps more digits beside a far outlier.


@dataclass(frozen=True, kw_only=True, repr=False)
class CKA(Measure):
    """`cka` with its options as a value, called as `measure(x, y, where=None)`.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> float(CKA(debiased=True)(x, x[:, :2]).round(2))
    0.26
    """

    kernel: str = field(default="linear", metadata=STATIC)
    debiased: bool = field(default=False, metadata=STATIC)
    bandwidth: Any = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("kernel", self.kernel, ("linear", "rbf"))
        check_option("value of debiased", self.debiased, (False, True))
        vars(self).update(bandwidth=as_positive("bandwidth", self.bandwidth))

    @property
    def min_conditions(self) -> int:
        return 4 if self.debiased else FEWEST_CONDITIONS

    @property
    def bounds(self) -> tuple[float, float]:
        return -1.0 if self.debiased else 0.0, 1.0

    @property
    def _family(self) -> Family:
        return Family("alignment", self.kernel, scale=self.bandwidth, debiased=self.debiased)

    def _reduce(self, side: Side, index: int) -> Side:
        if index == 1 and isinstance(side, Points) and side.values.shape[-1] * 200 < side.n:
            return Points(side.coordinates())  # its distances are quicker to compute than to fetch
        return Distances(side.squared(), are_squared=True)

    def _compare(self, x: Side, y: Side, keep: Array) -> Array:
        tall = all(isinstance(side, Points) and side.values.shape[1] < side.n for side in (x, y))
        if tall and self.kernel == "linear" and (x.n > MOST_DEBIASED_IN_A_MATRIX or not self.debiased):
            alignment = _of_features(x, y, self.debiased)
        else:
            options = self.kernel, self.debiased, self.bandwidth
            alignment = cosine_similarity(*(centred_kernel(side, *options) for side in (x, y)))
        return xp.clip(alignment, -1, 1)


def _of_features(x: Side, y: Side, debiased: bool) -> Array:
    """With no n × n matrix. A centred Gram matrix's rows sum to 0, so debiasing needs only its diagonal."""
    n = kept_count(x) * 1.0

    def hsic(a: Array, b: Array) -> tuple[Array, Array]:
        biased = xp.sum((a.T @ b) ** 2)
        if not debiased:
            return biased, biased
        k, m = xp.vecdot(a, a), xp.vecdot(b, b)
        return biased - n / (n - 2) * xp.sum(k * m) + xp.sum(k) * xp.sum(m) / ((n - 1) * (n - 2)), biased

    a, b = rescaled(x.centred()), rescaled(y.centred())
    return ratio(hsic(a, b)[0], hsic_root(*hsic(a, a)) * hsic_root(*hsic(b, b)))


def hsic_root(own: Array, magnitude: Array) -> Array:
    """The root of a side's HSIC with itself; 0 if that is only the rounding of terms of this magnitude."""
    return root(xp.where(own <= 64 * xp.finfo(own.dtype).eps * magnitude, 0, own))


def centred_kernel(side: Side, kind: str, debiased: bool, bandwidth: Any) -> Array:
    if kind == "rbf":
        kernel = _rbf(side, bandwidth)
    elif kind == "distance":
        kernel = rescaled(square(-side.distances("euclidean")))
    elif debiased:
        kernel = rescaled(square(-side.squared()))  # centring removes its difference from the Gram matrix
    else:
        return rescaled(side.gram())
    centred = double_centred(kernel, side, debiased)
    # U-centring leaves only rounding of conditions that are all equally far apart.
    flat = norm(centred) <= 8 * xp.finfo(kernel.dtype).eps * norm(kernel)
    return rescaled(xp.where(flat, 0, centred))


def _rbf(side: Side, bandwidth: Any) -> Array:
    """The kernel less 1, which centring removes anyway. A wide bandwidth then loses no digits."""
    squared = square(side.squared())
    counted = (
        squared if side.keep is None else xp.where(side.keep[:, None] & side.keep[None], squared, xp.inf)
    )
    count = side.n**2 if side.keep is None else xp.sum(side.keep) ** 2
    ordered = xp.sort(counted.ravel())
    middle = rows_at(ordered, xp.maximum(count - 1, 0) // 2) + rows_at(ordered, count // 2)
    median = xp.where(count > 0, middle / 2, 0)
    return xp.expm1(-ratio(squared, 2 * bandwidth**2 * xp.maximum(median, 0), at_zero=0))


def cka(
    x: Any,
    y: Any,
    *,
    kernel: str = "linear",
    debiased: bool = False,
    bandwidth: Any = 0.5,
    where: Any = None,
    nan_policy: str = "raise",
) -> Any:
    """The cosine between the centred kernel matrices of x [..., n, d] and y [..., n, p].

    Leading axes are a batch. So flatten maps [n, C, H, W] first, with maps.reshape(len(maps), -1).

    kernel: "linear", or "rbf": exp(−d² / (2 · bandwidth² · m)), with m the median squared distance.
    debiased: U-centre the matrices. That takes 4 conditions, and the score may be negative.
    where: a boolean mask [..., n] of the conditions to compare.
    nan_policy: "raise", "propagate", or "omit" to use the conditions that both sides have.

    >>> float(cka([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.25
    """
    return CKA(kernel=kernel, debiased=debiased, bandwidth=bandwidth, nan_policy=nan_policy)(
        x, y, where=where
    )
