"""Distances between two sides that no rotation of either changes. For all of them, lower is better."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

from jax import Array

from rsajax.arrays._checks import check_option, check_share
from rsajax.arrays._linalg import matrix_root, singular_values, solve
from rsajax.arrays._namespace import xp
from rsajax.arrays._numbers import as_positive
from rsajax.arrays._precision import norm, ratio, rescaled, root
from rsajax.measures._components import components, varying
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes, angle, narrow, narrowed
from rsajax.measures._side import Distances, Side, kept_count


class _Metric(Measure):
    higher_is_better = False
    symmetric = takes_rdms = True

    @property
    def no_ceiling(self) -> str | None:
        return "no formula gives the geometry that is nearest to several references by this distance"

    @property
    def _whitens(self) -> bool:
        """Whether a faint component counts in full. Only the features as given show if it is real."""
        return False

    def reduce(self, side: Side) -> Side:
        return super().reduce(side) if self._whitens else narrowed(super().reduce(side))


def _axes(x: Array) -> tuple[Array, Array]:
    vectors, values = components(x)
    return vectors, xp.where(xp.max(values) > 0, values, xp.nan)


def _angle(x: Array, y: Array) -> Array:
    return angle(*sorted((rescaled(x), rescaled(y)), key=lambda side: side.shape[1]))


@dataclass(frozen=True, kw_only=True, repr=False)
class GULP(_Metric):
    """How far ridge regressions on the two sides can differ in what they predict (Boix-Adserà et al. 2022).

    ridge: the penalty λ, for sides that are centred and scaled to a total variance of 1.
        At 0, sides with as many features as conditions are all alike.

    >>> float(GULP(ridge=0)([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.2247
    """

    ridge: float = 0.01

    _counts_dimensions = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ridge != 0:
            as_positive("ridge", self.ridge)

    @property
    def _whitens(self) -> bool:
        return self.ridge == 0

    def prepare(self, side: Side) -> tuple[Array, Array]:
        """The eigenvectors and eigenvalues of H, which takes any target to its ridge regression's fit."""
        vectors, values = _axes(rescaled(varying(side)))
        variances = values**2 / xp.sum(values**2)
        return vectors, ratio(variances, variances + self.ridge, at_zero=0)

    def compare(self, x: Any, y: Any) -> Array:
        """‖Hx − Hy‖, as its parts within x's span and outside it. Those are small, and do not cancel."""
        (u, a), (v, b) = x, y
        shared = u.T @ v
        within, outside = u * a[None] - v * b[None] @ shared.T, (v - u @ shared) * b[None]
        return root(xp.sum(within**2) + xp.sum(outside**2))


@dataclass(frozen=True, kw_only=True, repr=False)
class ShapeMetric(_Metric):
    """The angle between two sides' shapes, in radians, after the best rotation (Williams et al. 2021).

    alpha: each singular value s first becomes alpha · s + 1 − alpha. So 1 is `Procrustes(angular=True)`.
        0 whitens the sides as CCA does, and then those with as many features as conditions are all alike.

    >>> float(ShapeMetric(alpha=0.5)([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.0472
    """

    alpha: float = 1.0

    bounds = (0.0, pi / 2)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("alpha", self.alpha)

    def __repr__(self) -> str:
        return repr(self._as_procrustes()) if self.alpha == 1 else super().__repr__()

    @property
    def no_ceiling(self) -> str | None:
        return None if self.alpha == 1 else super().no_ceiling

    @property
    def _whitens(self) -> bool:
        return self.alpha < 1

    _counts_dimensions = _whitens

    def prepare(self, side: Side) -> Array:
        vectors, values = _axes(varying(side))
        return vectors * (self.alpha * values + 1 - self.alpha)[None]

    def compare(self, x: Array, y: Array) -> Array:
        return _angle(x, y)

    def _as_procrustes(self) -> Procrustes:
        return Procrustes(angular=True, nan_policy=self.nan_policy)

    def _for_shapes(self, n: int, x_width: int, y_width: int) -> Measure:
        if self.alpha == 1 and self._is_built_in:  # which has kernels, and a noise ceiling
            return self._as_procrustes()
        return super()._for_shapes(n, x_width, y_width)


@dataclass(frozen=True, kw_only=True, repr=False)
class Bures(_Metric):
    """The Bures distance of the centred Gram matrices, which is ‖X − YQ‖ at the best rotation Q.

    Harvey et al. (2023) show that the two are equal.

    normalize: first scale each side to a norm of 1.

    >>> float(Bures()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.4142
    """

    normalize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("value of normalize", self.normalize, (False, True))

    @property
    def bounds(self) -> tuple[float, float] | None:
        return (0.0, sqrt(2)) if self.normalize else None

    def prepare(self, side: Side) -> Array:
        x = narrow(side.centred())
        return ratio(x, norm(x)) if self.normalize else x

    def compare(self, x: Array, y: Array) -> Array:
        """By the law of cosines, in a form that does not cancel."""
        return root((norm(x) - norm(y)) ** 2 + 4 * norm(x) * norm(y) * xp.sin(_angle(x, y) / 2) ** 2)


@dataclass(frozen=True, kw_only=True, repr=False)
class Riemannian(_Metric):
    """The affine-invariant distance ‖log(K⁻¹L)‖ of the centred Gram matrices (Shahbazi et al. 2021).

    ridge: what is added to their diagonals, which are first scaled to a mean of 1. It makes them invertible.

    >>> float(Riemannian()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    5.4219
    """

    ridge: float = 0.05

    _holds_squares = _counts_dimensions = True

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive("ridge", self.ridge)

    def prepare(self, side: Side) -> tuple[Array, Array]:
        """The matrix's root, and the inverse of that. A masked row has the same ridge on both sides."""
        gram, identity = rescaled(side.gram()), xp.eye(side.n, dtype=side.values.dtype)
        half = matrix_root(
            ridged := ratio(kept_count(side) * gram, xp.sum(identity * gram)) + self.ridge * identity
        )
        if isinstance(side, Distances):  # which may be so far from Euclidean that the ridge leaves no root
            is_root = norm(half @ half - ridged) <= xp.finfo(half.dtype).eps ** 0.5 * norm(ridged)
            half = xp.where(is_root, half, xp.nan)
        return half, solve(half, identity)

    def compare(self, x: Any, y: Any) -> Array:
        return 2 * norm(xp.log(singular_values(x[1] @ y[0])))
