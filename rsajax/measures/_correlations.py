"""The ways to compare two vectors of distances, over the pairs that `keep` marks.

Most are the cosine between two prepared vectors. For those, a partial correlation is the same cosine
after the prepared controls are projected out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from jax import Array

from rsajax.arrays._linalg import solve
from rsajax.arrays._namespace import rows_at, xp
from rsajax.arrays._pairs import condition_count, pairs, square
from rsajax.arrays._precision import inner, norm, ratio, rescaled, root
from rsajax.arrays._ranks import centred_ranks, soft_ranks

Statistic = Literal[
    "spearman",
    "pearson",
    "cosine",
    "whitened-cosine",
    "whitened-pearson",
    "soft-spearman",
    "tau-a",
    "tau-b",
    "rho-a",
]
COSINES = ("spearman", "pearson", "cosine", "whitened-cosine", "whitened-pearson", "soft-spearman")
RANK_STATISTICS = "spearman", "rho-a", "tau-a", "tau-b"
MOST_SOFT_CONDITIONS = 1024  # soft ranks compare all pairs of pairs


def _centred(d: Array, keep: Array) -> Array:
    shifted = xp.where(keep, d - rows_at(d, xp.argmax(keep)), 0)  # exactly 0 for a constant
    return rescaled(xp.where(keep, shifted - xp.sum(shifted) / xp.maximum(xp.sum(keep), 1), 0))


def _ranks(d: Array, keep: Array) -> Array:
    return centred_ranks(d, keep).astype(d.dtype)


def _soft_ranks(d: Array, keep: Array, softness: Any) -> Array:
    if (n := condition_count(len(d))) > MOST_SOFT_CONDITIONS:
        raise ValueError(
            f'soft-spearman takes at most {MOST_SOFT_CONDITIONS} conditions, not {n}; use "pearson"'
        )
    centred = _centred(d, keep)
    deviation = norm(centred) / root(xp.maximum(xp.sum(keep, dtype=d.dtype), 1))
    return soft_ranks(ratio(centred, softness * deviation, at_zero=0), keep)


def _whitened(d: Array, keep: Array) -> Array:
    """A vector whose inner products are 2 aᵀV⁻¹b, where V is the covariance of distances under noise.

    V = 2I + SSᵀ, where S marks each pair's two conditions. So this is the residual of a ridge
    regression of d on S, which takes one equation a condition rather than one a pair.
    """
    d, links = rescaled(d), square(keep.astype(d.dtype))
    i, j = pairs(len(links))
    diagonal = xp.where(xp.eye(len(links), dtype=bool), xp.sum(links, axis=0, keepdims=True) + 2, 0)
    effects = solve(links + diagonal, xp.sum(square(d), axis=0))
    return xp.concatenate([xp.where(keep, d - effects[i] - effects[j], 0), 2**0.5 * effects])


def preparation(statistic: str, softness: Any) -> Callable[[Array, Array], Array]:
    """What a statistic reads of one vector, which must be 0 where it is not kept."""
    others: dict[str, Callable[[Array, Array], Array]] = {
        "pearson": _centred,
        "cosine": lambda d, keep: rescaled(d),
        "whitened-cosine": _whitened,
        "whitened-pearson": lambda d, keep: _whitened(_centred(d, keep), keep),
        "soft-spearman": partial(_soft_ranks, softness=softness),
    }
    return others.get(statistic, _ranks)


def _orthogonal(vector: Array, basis: list[Array]) -> Array:
    """The part orthogonal to an orthonormal basis, or 0 if only rounding is left."""
    rest = vector
    for direction in 2 * basis:  # a second pass removes the first one's rounding
        rest = rest - inner(rest, direction) * direction
    return xp.where(norm(rest) <= xp.finfo(rest.dtype).eps ** 0.75 * norm(vector), 0, rest)


def without(vector: Array, *controls: Array) -> Array:
    """The part of a vector that the controls do not explain."""
    basis: list[Array] = []
    for control in controls:
        rest = _orthogonal(control, basis)
        basis.append(ratio(rest, norm(rest), at_zero=0))
    return _orthogonal(vector, basis) if basis else vector
