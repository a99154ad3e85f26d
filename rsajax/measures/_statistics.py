"""The ways to compare two vectors of distances, over the pairs that `keep` marks.

Most are the cosine between two prepared vectors. For those, a partial correlation is the same cosine
after the prepared controls are projected out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from rsajax.measures._linalg import solve
from rsajax.measures._pairs import condition_count, pairs, square
from rsajax.measures._precision import cosine_similarity, norm, ratio, rescaled, root
from rsajax.measures._ranks import centred_ranks, kendall_sum, soft_ranks

COSINES = ("spearman", "pearson", "cosine", "whitened-cosine", "soft-spearman")
STATISTICS = (*COSINES, "tau-a", "tau-b", "rho-a")
MOST_SOFT_CONDITIONS = 1024  # soft ranks compare all pairs of pairs


def _centred(d: Array, keep: Array) -> Array:
    shifted = jnp.where(keep, d - d[jnp.argmax(keep)], 0)  # exactly 0 for a constant
    return rescaled(jnp.where(keep, shifted - jnp.sum(shifted) / jnp.maximum(jnp.sum(keep), 1), 0))


def _ranks(d: Array, keep: Array) -> Array:
    return centred_ranks(d, keep).astype(d.dtype)


def _soft_ranks(d: Array, keep: Array, softness: Any) -> Array:
    if (n := condition_count(len(d))) > MOST_SOFT_CONDITIONS:
        raise ValueError(
            f'soft-spearman takes at most {MOST_SOFT_CONDITIONS} conditions, not {n}; use "pearson"'
        )
    centred = _centred(d, keep)
    deviation = norm(centred) / root(jnp.maximum(jnp.sum(keep, dtype=d.dtype), 1))
    return soft_ranks(ratio(centred, softness * deviation, at_zero=0), keep)


def _whitened(d: Array, keep: Array) -> Array:
    """A vector whose inner products are 2 aᵀV⁻¹b, where V is the covariance of distances under noise.

    V = 2I + SSᵀ, where S marks each pair's two conditions. So this is the residual of a ridge
    regression of d on S, which takes one equation a condition rather than one a pair.
    """
    d, links = rescaled(d), square(keep.astype(d.dtype))
    i, j = pairs(len(links))
    effects = solve(links + jnp.diag(jnp.sum(links, axis=0) + 2), jnp.sum(square(d), axis=0))
    return jnp.concatenate([jnp.where(keep, d - effects[i] - effects[j], 0), 2**0.5 * effects])


def preparation(statistic: str, softness: Any) -> Callable[[Array, Array], Array]:
    """What a statistic reads of one vector, which must be 0 where it is not kept."""
    others: dict[str, Callable[[Array, Array], Array]] = {
        "pearson": _centred,
        "cosine": lambda d, keep: rescaled(d),
        "whitened-cosine": _whitened,
        "soft-spearman": partial(_soft_ranks, softness=softness),
    }
    return others.get(statistic, _ranks)


def _without(vector: Array, basis: list[Array]) -> Array:
    """The part orthogonal to an orthonormal basis, or 0 if only rounding is left."""
    rest = vector
    for direction in 2 * basis:  # a second pass removes the first one's rounding
        rest -= jnp.sum(rest * direction) * direction
    return jnp.where(norm(rest) <= jnp.finfo(rest.dtype).eps ** 0.75 * norm(vector), 0, rest)


def compare(statistic: str, a: Array, b: Array, controls: list[Array], keep: Array, softness: Any) -> Array:
    count = jnp.sum(keep, dtype=a.dtype)
    if statistic in ("tau-a", "tau-b"):
        untied = root(kendall_sum(a, a, keep)) * root(kendall_sum(b, b, keep))
        scale = untied if statistic == "tau-b" else jnp.sign(untied) * count * (count - 1) / 2
        return ratio(kendall_sum(a, b, keep), scale)
    a, b, *controls = (preparation(statistic, softness)(d, keep) for d in (a, b, *controls))
    if statistic == "rho-a":
        return ratio(jnp.sum(a * b), jnp.sign(norm(a)) * jnp.sign(norm(b)) * (count**3 - count) / 3)
    basis: list[Array] = []
    for control in controls:
        rest = _without(control, basis)
        basis.append(ratio(rest, norm(rest), at_zero=0))
    return cosine_similarity(_without(a, basis), _without(b, basis)) if basis else cosine_similarity(a, b)
