"""Singular vector canonical correlation analysis (Raghu et al. 2017), as a plain function of two sides."""

from jax import Array

from rsajax.measures._arrays import xp
from rsajax.measures._checks import check_integer, check_share
from rsajax.measures._function import make_measure
from rsajax.measures._geometry import Points
from rsajax.measures._linalg import nuclear_norm, svd
from rsajax.measures._measure import FEWEST_CONDITIONS, Family, Measure
from rsajax.measures._precision import ratio, rescaled


def components(side: Points, rank: int | None, variance: float) -> tuple[Array, Array]:
    """The top principal components as unit columns, zero beyond those that are kept; and how many are."""
    x = rescaled(side.centred())
    wide = x.shape[1] > len(x)
    vectors, values, _ = svd(x @ x.T if wide else x)
    variances = values if wide else values**2
    explained_before = ratio(xp.cumsum(variances) - variances, xp.sum(variances))
    kept = (explained_before < variance - 64 * xp.finfo(x.dtype).eps)[:rank]
    return xp.where(kept[None], vectors[:, :rank], 0), xp.sum(kept, dtype=x.dtype)


def mean_correlation(x: tuple[Array, Array], y: tuple[Array, Array]) -> Array:
    (a, in_a), (b, in_b) = x, y
    # The canonical correlations of two orthonormal bases are the singular values of their product.
    mean = ratio(nuclear_norm(a.T @ b), xp.minimum(in_a, in_b))
    # n centred rows span n − 1 dimensions. Subspaces that overfill those must meet, whatever the data.
    return xp.where(in_a + in_b < len(a), xp.minimum(mean, 1), xp.nan)


def _svcca(x: Points, y: Points, family: Family) -> Array:
    return mean_correlation(*(components(side, family.rank or None, family.scale) for side in (x, y)))


def SVCCA(*, rank: int | None = 4, variance: float = 0.99) -> Measure:
    """The mean canonical correlation of two sides' top principal components, called as `measure(x, y)`.

    variance: each side keeps the fewest components that explain this share of its variance,
    rank: but no more than this. That takes 2 · rank + 1 conditions. With None there is no limit, and
        the score is NaN unless the conditions outnumber the components of both sides together.

    >>> float(SVCCA(rank=1)([[0], [1], [2]], [[0], [2], [1]]).round(6))
    0.5
    """
    if rank is not None:
        check_integer("rank", rank, 1)
    check_share("variance", variance)
    if variance == 0:
        raise ValueError("variance must be above 0, or no component is kept")
    return make_measure(
        _svcca,
        min_conditions=FEWEST_CONDITIONS if rank is None else 2 * rank + 1,
        bounds=(0, 1),
        name=f"SVCCA(rank={rank}, variance={variance})",
    )._with(family=Family("shapes", "canonical", rank=int(rank or 0), scale=float(variance)))
