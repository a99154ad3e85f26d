"""Centred kernel alignment (Kornblith et al. 2019)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeGuard, get_args

from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import rows_at, stop_gradient, vmap, xp
from rsajax.arrays._numbers import as_positive
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import Vector, cosine, inner, is_traced, norm, ratio, rescaled, root
from rsajax.measures._measure import FEWEST_CONDITIONS, Measure
from rsajax.measures._side import Distances, Points, Side, double_centred, kept_count

Kernel = Literal["linear", "rbf"]
Sigma = float | Array | tuple[float | Array, float | Array] | None
MOST_DEBIASED_IN_A_MATRIX = 2048  # conditions. The matrix keeps more digits beside a far outlier.


class Alignment(Measure):
    """Compares two centred matrices of the conditions, which are U-centred if `debiased`."""

    debiased: bool
    symmetric = takes_rdms = _holds_squares = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("value of debiased", self.debiased, (False, True))

    @property
    def min_conditions(self) -> int:
        return 4 if self.debiased else FEWEST_CONDITIONS

    @property
    def bounds(self) -> tuple[float, float]:
        return -1.0 if self.debiased else 0.0, 1.0

    @property
    def _reads_repeats(self) -> bool:
        return self.debiased

    @property
    def _is_centred(self) -> bool:
        return self.debiased

    @property
    def _debiased(self) -> Self | None:
        return None if self.debiased else self._with(debiased=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class CKA(Alignment):
    """`cka` with its options as a value, called as `measure(x, y, where=None)`.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> float(CKA(debiased=True)(x, x[:, :2]).round(2))
    0.26
    """

    kernel: Kernel = "linear"
    debiased: bool = False
    bandwidth: float | Array = 0.5
    sigma: Sigma = None
    hold_median: bool = False

    _omits_defaults = True
    _traced_options = ("bandwidth", "sigma")
    _per_side_options = ("sigma",)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("kernel", self.kernel, get_args(Kernel))
        check_option("value of hold_median", self.hold_median, (False, True))
        if self.kernel != "rbf" and (self.sigma is not None or self.hold_median):
            raise ValueError('sigma and hold_median are for kernel="rbf"')
        if self.sigma is not None:
            if self.hold_median or is_traced(self.bandwidth) or self.bandwidth != CKA.bandwidth:
                raise ValueError("sigma takes the place of the median, so drop bandwidth and hold_median")
            sigma: Any = self.sigma
            is_pair = isinstance(sigma, tuple | list) and len(sigma) == 2
            checked = tuple(as_positive("sigma", width) for width in (sigma if is_pair else [sigma]))
            vars(self).update(sigma=checked if is_pair else checked[0])
        vars(self).update(bandwidth=as_positive("bandwidth", self.bandwidth))

    @property
    def no_ceiling(self) -> str | None:
        return None if self.sigma is None else "a pool of references has no units in which to read sigma"

    def reduce(self, side: Side) -> Side:
        return Distances(side.squared(), are_squared=True)

    def prepare(self, side: Side) -> Vector:
        if self.kernel == "rbf":
            return centred_kernel(rbf_kernel(self, side, square(side.squared())), side, self.debiased)
        if self.debiased:  # centring removes the difference between these and the Gram matrix
            return centred_kernel(rescaled(square(-side.squared())), side, True)
        return Vector.of(rescaled(side.gram()))

    def compare(self, x: Vector, y: Vector) -> Array:
        return cosine(x, y)

    def _formula(self, x: Side, y: Side) -> Array:
        if x.counted is None and is_linear_cka(self) and prefers_features(x, y, self.debiased):
            a, b = rescaled(x.centred()), rescaled(y.centred())
            return alignment_of_features(a, b, kept_count(x), self.debiased)
        return super()._formula(x, y)

    def _pool(self, sides: Distances, pairs: Array, members: Array) -> Array:
        return ratio(members, vmap(lambda side: norm(side.gram()), sides)) @ sides.values


def is_linear_cka(measure: Measure) -> TypeGuard[CKA]:
    return type(measure) is CKA and measure.kernel == "linear"


def prefers_features(x: Side, y: Side, debiased: bool) -> bool:
    are_tall = all(isinstance(side, Points) and side.values.shape[1] < side.n for side in (x, y))
    return are_tall and (x.n > MOST_DEBIASED_IN_A_MATRIX or not debiased)


def alignment_of_features(
    x: Array, y: Array, n: Any, debiased: bool, gram: Callable[[Array], Array] = lambda a: a @ a.T
) -> Array:
    """With no n × n matrix. A centred Gram matrix's rows sum to 0, so debiasing needs only its diagonal."""
    n = n * 1.0
    first, second = ((side, xp.vecdot(side, side) if debiased else None) for side in (x, y))

    def hsic(one: tuple[Array, Any], other: tuple[Array, Any]) -> tuple[Array, Array]:
        (a, k), (b, m) = one, other
        biased = inner(product := gram(a.T) if a is b else a.T @ b, product)
        if not debiased:
            return biased, biased
        return biased - n / (n - 2) * xp.sum(k * m) + xp.sum(k) * xp.sum(m) / ((n - 1) * (n - 2)), biased

    roots = hsic_root(*hsic(first, first)) * hsic_root(*hsic(second, second))
    return xp.clip(ratio(hsic(first, second)[0], roots), -1, 1)


def hsic_root(hsic: Array, magnitude: Array) -> Array:
    """The root of a side's HSIC with itself; 0 if that is only the rounding of terms of this magnitude."""
    return root(xp.where(hsic <= 64 * xp.finfo(hsic.dtype).eps * magnitude, 0, hsic))


def centred_kernel(kernel: Array, side: Side, debiased: bool) -> Vector:
    centred = double_centred(kernel, side, debiased)
    # U-centring leaves only rounding of conditions that are all equally far apart.
    is_flat = norm(centred) <= 8 * xp.finfo(kernel.dtype).eps * norm(kernel)
    return Vector.of(rescaled(xp.where(is_flat, 0, centred)))


def rbf_kernel(measure: CKA, side: Side, squared: Array, unit: Array | float = 1) -> Array:
    """The kernel less 1, which centring removes anyway. A wide bandwidth then loses no digits.

    `squared` are the side's squared distances [n, n], where the distances are in multiples of `unit`.
    """
    if measure.sigma is not None:
        return xp.expm1(squared * ((unit / measure._option("sigma", 0)) ** 2 / -2))
    counted = (
        squared if side.keep is None else xp.where(side.keep[:, None] & side.keep[None], squared, xp.inf)
    )
    count = side.n**2 if side.keep is None else xp.sum(side.keep) ** 2
    ordered = xp.sort((stop_gradient(counted) if measure.hold_median else counted).ravel())
    middle = rows_at(ordered, xp.maximum(count - 1, 0) // 2) + rows_at(ordered, count // 2)
    median = xp.where(count > 0, middle / 2, 0)
    return xp.expm1(-ratio(squared, 2 * measure.bandwidth**2 * xp.maximum(median, 0), at_zero=0))
