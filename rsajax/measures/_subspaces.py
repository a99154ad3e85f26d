"""Measures of the spaces that two sides' features span, whichever way the features are mixed."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from jax import Array

from rsajax.arrays._checks import check_integer, check_share
from rsajax.arrays._linalg import nuclear_norm, svd
from rsajax.arrays._namespace import xp
from rsajax.arrays._precision import inner, ratio, rescaled
from rsajax.measures._function import Declared
from rsajax.measures._measure import FEWEST_CONDITIONS, Family, Measure
from rsajax.measures._side import Points


class Span(NamedTuple):
    basis: Array  # the top principal components as unit columns, zero beyond those that are kept
    size: Array  # how many are kept
    features: Array | None  # where the comparison reads them


def _span(side: Points, family: Family, distance: str) -> Span:
    x = rescaled(side.coordinates() if family.statistic == "overlap" else side.centred())
    wide, rank = x.shape[1] > len(x), family.rank or None
    vectors, values, _ = svd(x @ x.T if wide else x)
    variances = values if wide else values**2
    explained_before = ratio(xp.cumsum(variances) - variances, xp.sum(variances))
    kept = (explained_before < family.scale - 64 * xp.finfo(x.dtype).eps)[:rank]
    basis = xp.where(kept[None], vectors[:, :rank], 0)
    return Span(basis, xp.sum(kept, dtype=x.dtype), None if family.symmetric else x)


def _unless_full(score: Array, dimensions: Array, span: Span) -> Array:
    """n centred rows span n − 1 dimensions. Subspaces that overfill those must meet, whatever the data."""
    return xp.where((dimensions < len(span.basis)) & (span.size > 0), xp.minimum(score, 1), xp.nan)


def _cca(x: Span, y: Span, family: Family) -> Array:
    # The canonical correlations of two orthonormal bases are the singular values of their product.
    mean = ratio(nuclear_norm(x.basis.T @ y.basis), xp.minimum(x.size, y.size))
    return _unless_full(mean, x.size + y.size, x)


def _pwcca(x: Span, y: Span, family: Family) -> Array:
    turn, correlations, _ = svd(x.basis.T @ y.basis)
    weights = xp.sum(xp.abs((x.basis @ turn).T @ x.features), axis=1)
    weights = xp.where(xp.arange(len(weights)) < xp.minimum(x.size, y.size), weights, 0)
    return _unless_full(ratio(inner(weights, correlations), xp.sum(weights)), x.size + y.size, x)


def _regression(x: Span, y: Any, family: Family) -> Array:
    return _unless_full(ratio(xp.sum((x.basis.T @ y.features) ** 2), xp.sum(y.features**2)), x.size + 1, x)


def _overlap(x: Span, y: Span, family: Family) -> Array:
    overlap = ratio(xp.sum((x.basis.T @ y.basis) ** 2), xp.maximum(x.size, y.size) * xp.sign(y.size))
    return _unless_full(overlap, x.size + y.size - 1, x)  # rows that are not centred span one more


@dataclass(frozen=True, kw_only=True, repr=False)
class _Whole(Declared):
    """It keeps every component."""

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        self._check_count(n)
        statistic = self.family.statistic
        needed = widths[0] + 2 if statistic == "regression" else sum(widths) + (statistic != "overlap")
        if n < needed:
            warnings.warn(
                f"{self!r} needs {needed} conditions for sides of {widths[0]} and {widths[1]} independent "
                f"features, and is NaN with {n}; give it a `rank`, to keep so many principal components",
                stacklevel=1,
            )
        return self


def _measure(title: str, function: Any, family: Family, rank: int | None, variance: float = 1) -> Measure:
    if rank is not None:
        check_integer("rank", rank, 1)
    needed = {"regression": (rank or 0) + 2, "overlap": 2 * (rank or 0)}.get(family.statistic)
    return (_Whole if rank is None and title != "SVCCA" else Declared)(
        prepare=_span,
        function=function,
        name=f"{title}(rank={rank}{f', variance={variance}' if title == 'SVCCA' else ''})",
        fewest=max(FEWEST_CONDITIONS, int(needed or 2 * (rank or 0) + 1)),
        limits=(0.0, 1.0),
        family=family._replace(rank=int(rank or 0), scale=float(variance)),
    )


def SVCCA(*, rank: int | None = 4, variance: float = 0.99) -> Measure:
    """The mean canonical correlation of two sides' top principal components (Raghu et al. 2017).

    variance: each side keeps the fewest components that explain this share of its variance,
    rank: but no more than this, which takes 2 · rank + 1 conditions. `rank=None` is the published
        definition. It is NaN unless the conditions outnumber the components of both sides together.

    >>> float(SVCCA(rank=1)([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    check_share("variance", variance)
    if variance == 0:
        raise ValueError("variance must be above 0, or no component is kept")
    return _measure("SVCCA", _cca, Family("shapes", "canonical"), rank, variance)


def CCA(*, rank: int | None = None) -> Measure:
    """The mean canonical correlation. The conditions must outnumber the features of both sides together.

    rank: first keep only so many principal components of each side.

    >>> float(CCA()([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    return _measure("CCA", _cca, Family("shapes", "canonical"), rank)


def PWCCA(*, rank: int | None = None) -> Measure:
    """Canonical correlations, each weighted by how much of x its variate accounts for (Morcos et al. 2018).

    rank: as in `CCA`.

    >>> float(PWCCA()([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    return _measure("PWCCA", _pwcca, Family("features", symmetric=False), rank)


def LinearRegression(*, rank: int | None = None) -> Measure:
    """The share of y's variance that a least-squares fit on x explains (Kornblith et al. 2019).

    It is fitted and scored on the same conditions; `Ridge` holds some out. It needs 2 more than x's features.

    rank: first keep only so many principal components of x.

    >>> float(LinearRegression()([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.25
    """
    return _measure("LinearRegression", _regression, Family("features", "regression", symmetric=False), rank)


def EigenspaceOverlap(*, rank: int | None = None) -> Measure:
    """‖UᵀV‖² over the greater rank, for the sides' left singular vectors, uncentred (May et al. 2019).

    rank: first keep only so many singular vectors of each side.

    >>> float(EigenspaceOverlap()([[1], [1], [0]], [[1], [0], [0]]).round(6))
    0.5
    """
    return _measure("EigenspaceOverlap", _overlap, Family("features", "overlap"), rank)
