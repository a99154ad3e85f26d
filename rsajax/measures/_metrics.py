"""Distances between two sides that no rotation of either changes. For all of them, lower is better."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

from jax import Array

from rsajax.arrays._checks import check_option, check_share
from rsajax.arrays._linalg import matrix_root, solve, svd
from rsajax.arrays._namespace import xp
from rsajax.arrays._numbers import as_positive
from rsajax.arrays._precision import norm, ratio, rescaled, root
from rsajax.measures._function import Declared
from rsajax.measures._measure import Family, Measure
from rsajax.measures._procrustes import Procrustes, angle, narrow, narrowed
from rsajax.measures._side import Side


@dataclass(frozen=True, kw_only=True, repr=False)
class _Metric(Declared):
    @property
    def higher_is_better(self) -> bool:
        return False

    @property
    def _takes_rdms(self) -> bool:
        return True

    def _reduce(self, side: Side, index: int) -> Side:
        return narrowed(super()._reduce(side, index))


def _axes(x: Array) -> tuple[Array, Array]:
    """Unit principal components, and their singular values. Those that are only rounding are 0."""
    vectors, values, _ = svd(narrow(x))
    real = ratio(values, xp.max(values)) ** 2 > 64 * xp.finfo(x.dtype).eps
    return xp.where(real[None], vectors, 0), xp.where(xp.max(values) > 0, xp.where(real, values, 0), xp.nan)


def _hat(side: Side, family: Family, distance: str) -> tuple[Array, Array]:
    """The eigenvectors and eigenvalues of the matrix that takes any target to its ridge regression's fit."""
    vectors, values = _axes(rescaled(side.centred()))
    variances = values**2 / xp.sum(values**2)
    return vectors, ratio(variances, variances + family.scale, at_zero=0)


def _gulp(x: Any, y: Any, family: Family) -> Array:
    """‖Hx − Hy‖, as its parts within x's span and outside it. Those are small, and do not cancel."""
    (u, a), (v, b) = x, y
    shared = u.T @ v
    within, outside = u * a[None] - v * b[None] @ shared.T, (v - u @ shared) * b[None]
    return root(xp.sum(within**2) + xp.sum(outside**2))


def GULP(*, ridge: float = 0.01) -> Measure:
    """How far ridge regressions on the two sides can differ in what they predict (Boix-Adserà et al. 2022).

    ridge: the penalty λ, for sides that are centred and scaled to a total variance of 1.
        At 0, sides with as many features as conditions are all alike.

    >>> float(GULP(ridge=0)([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.2247
    """
    family = Family("features", scale=0.0 if ridge == 0 else as_positive("ridge", ridge))
    return _Metric(prepare=_hat, function=_gulp, name=f"GULP(ridge={ridge})", family=family)


def _partly_whitened(side: Side, family: Family, distance: str) -> Array:
    vectors, values = _axes(side.centred())
    return vectors * (family.scale * values + 1 - family.scale)[None]


def _angle(x: Array, y: Array, family: Family) -> Array:
    return angle(*sorted((rescaled(x), rescaled(y)), key=lambda side: side.shape[1]))


def ShapeMetric(*, alpha: float = 1.0) -> Measure:
    """The angle between two sides' shapes, in radians, after the best rotation (Williams et al. 2021).

    alpha: each singular value s first becomes alpha · s + 1 − alpha. So 1 is `Procrustes(angular=True)`.
        0 whitens the sides as CCA does, and then those with as many features as conditions are all alike.

    >>> float(ShapeMetric(alpha=0.5)([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.0472
    """
    check_share("alpha", alpha)
    if alpha == 1:
        return Procrustes(angular=True)
    return _Metric(
        prepare=_partly_whitened,
        function=_angle,
        name=f"ShapeMetric(alpha={alpha})",
        limits=(0.0, pi / 2),
        family=Family("features", scale=float(alpha)),
    )


def _shape(side: Side, family: Family, distance: str) -> Array:
    x = narrow(side.centred())
    return ratio(x, norm(x)) if family.statistic == "normalized" else x


def _bures(x: Array, y: Array, family: Family) -> Array:
    """By the law of cosines, in a form that does not cancel."""
    return root((norm(x) - norm(y)) ** 2 + 4 * norm(x) * norm(y) * xp.sin(_angle(x, y, family) / 2) ** 2)


def Bures(*, normalize: bool = False) -> Measure:
    """The Bures distance of the centred Gram matrices, which is ‖X − YQ‖ at the best rotation Q.

    Harvey et al. (2023) show that the two are equal.

    normalize: first scale each side to a norm of 1.

    >>> float(Bures()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    1.4142
    """
    check_option("value of normalize", normalize, (False, True))
    return _Metric(
        prepare=_shape,
        function=_bures,
        name=f"Bures(normalize={normalize})",
        limits=(0.0, sqrt(2)) if normalize else None,
        family=Family("features", "normalized" * normalize),
    )


def _roots(side: Side, family: Family, distance: str) -> tuple[Array, Array]:
    gram, identity = rescaled(side.gram()), xp.eye(side.n, dtype=side.values.dtype)
    half = matrix_root(ratio(side.n * gram, xp.sum(identity * gram)) + family.scale * identity)
    return half, solve(half, identity)


def _riemannian(x: Any, y: Any, family: Family) -> Array:
    return 2 * norm(xp.log(svd(x[1] @ y[0])[1]))


def Riemannian(*, ridge: float = 0.05) -> Measure:
    """The affine-invariant distance ‖log(K⁻¹L)‖ of the centred Gram matrices (Shahbazi et al. 2021).

    ridge: what is added to their diagonals, which are first scaled to a mean of 1. It makes them invertible.

    >>> float(Riemannian()([[0], [1], [2]], [[0], [2], [1]]).round(4))
    5.4219
    """
    family = Family("matrices", scale=as_positive("ridge", ridge))
    return _Metric(prepare=_roots, function=_riemannian, name=f"Riemannian(ridge={ridge})", family=family)
