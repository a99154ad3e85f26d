"""Every matrix decomposition in rsajax, with derivatives that stay finite at repeated or zero values.

JAX's own rules divide by the gaps between singular values. A score does not depend on the basis
chosen within a group of equal ones, so those terms can be dropped.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import Array
from jax.custom_batching import sequential_vmap

from rsajax.arrays import _jacobi
from rsajax.arrays._batched import over_batch
from rsajax.arrays._namespace import custom_jvp, in_numpy, xp
from rsajax.arrays._platform import on_cpu
from rsajax.arrays._precision import ratio, root


def _decomposed(function: Callable[..., Any], in_steps: Callable[..., Any], matrix: Array) -> Any:
    """One matrix at a time on CPU, where jaxlib 0.10 splits a batch over its own pool, and can deadlock."""
    finite = xp.isfinite(matrix).all()
    usable = xp.where(finite, matrix, 0)
    # The steps check their own result, which a caller's lower precision would fail.
    precisely = jax.default_matmul_precision("highest")
    elsewhere = precisely(in_steps) if min(matrix.shape) <= _jacobi.MOST_COLUMNS else function
    if in_numpy():
        results = over_batch(function, usable)
    elif on_cpu():  # though the program may be exported
        one_by_one = sequential_vmap(lambda single: _plain(function(single)))
        results = jax.lax.platform_dependent(
            usable, cpu=one_by_one, default=lambda operand: _plain(elsewhere(operand))
        )
    else:
        results = elsewhere(usable)
    return jax.tree.map(lambda result: xp.where(finite, result, xp.nan), results)


def _plain(results: Any) -> Any:
    return tuple(results) if isinstance(results, tuple) else results


def solve(positive: Array, right: Array) -> Array:
    """For a small, symmetric, positive definite matrix. Under `vmap` all that share it share its inverse."""
    return _inverted(positive) @ right


@custom_jvp
def _inverted(matrix: Array) -> Array:
    # NumPy raises where JAX gives NaN, so an undefined matrix must not become zeros.
    finite = xp.isfinite(matrix).all()
    inverse = _decomposed(
        xp.linalg.inv, _jacobi.inverse, xp.where(finite, matrix, xp.eye(len(matrix), dtype=matrix.dtype))
    )
    return xp.where(finite, inverse, xp.nan)


@_inverted.defjvp
def _inverted_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    inverse = _inverted(*primals)
    return inverse, -inverse @ tangents[0] @ inverse


def _rounding(values: Array) -> Array:
    return max(len(values), 8) * xp.finfo(values.dtype).eps * xp.max(xp.abs(values))


def _diagonal(matrix: Array) -> Array:
    return xp.sum(xp.where(xp.eye(len(matrix), dtype=bool), matrix, 0), axis=0)  # `diag` lowers to a branch


def _inverse(values: Array, rounding: Array) -> Array:
    return ratio(xp.ones_like(values), xp.where(xp.abs(values) > rounding, values, 0), at_zero=0)


@custom_jvp
def svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Thin U, s and V, with matrix = U diag(s) Vᵀ."""
    u, s, vh = _decomposed(partial(xp.linalg.svd, full_matrices=False), _jacobi.svd, matrix)
    return u, s, vh.T


@svd.defjvp
def _svd_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    (u, s, v), change = svd(*primals), tangents[0]
    inner, inverse = u.T @ change @ v, partial(_inverse, rounding=_rounding(s))
    together = (inner + inner.T) / 2 * inverse(s[None] - s[:, None])
    apart = (inner - inner.T) / 2 * inverse(s[None] + s[:, None])
    du = u @ (together + apart) + (change @ v - u @ inner) * inverse(s)[None]
    dv = v @ (together - apart) + (change.T @ u - v @ inner.T) * inverse(s)[None]
    return (u, s, v), (du, _diagonal(inner), dv)


@custom_jvp
def singular_values(matrix: Array) -> Array:
    return _decomposed(partial(xp.linalg.svd, compute_uv=False), _jacobi.singular_values, matrix)


singular_values.defjvp(lambda primals, tangents: tuple(part[1] for part in _svd_jvp(primals, tangents)))


@custom_jvp
def nuclear_norm(matrix: Array) -> Array:
    return xp.sum(singular_values(matrix))


@nuclear_norm.defjvp
def _nuclear_norm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    u, s, v = svd(*primals)
    return xp.sum(s), xp.sum(xp.where(s[None] > _rounding(s), u, 0) @ v.T * tangents[0])


@custom_jvp
def row_basis(wide: Array) -> Array:
    """Columns [d, n] that span the rows of [n, d]. They are orthonormal, but any spare ones may be 0."""
    return _decomposed(lambda matrix: xp.linalg.qr(matrix.mT)[0], _jacobi.row_basis, wide)


@row_basis.defjvp
def _row_basis_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    basis, change = row_basis(*primals), tangents[0].T
    u, s, v = svd(primals[0] @ basis)
    return basis, (change - basis @ (basis.T @ change)) @ (u * _inverse(s, _rounding(s))[None]) @ v.T


@custom_jvp
def _eigh(symmetric: Array) -> tuple[Array, Array]:
    return tuple(_decomposed(xp.linalg.eigh, _jacobi.eigh, symmetric))


@_eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    values, vectors = _eigh(*primals)
    inner = vectors.T @ tangents[0] @ vectors
    turn = inner * _inverse(values[None] - values[:, None], _rounding(values))
    return (values, vectors), (_diagonal(inner), vectors @ turn)


def _roots(eigenvalues: Array) -> Array:
    return root(xp.where(eigenvalues <= _rounding(eigenvalues), 0, eigenvalues))


@custom_jvp
def matrix_root(symmetric: Array) -> Array:
    """The symmetric square root. Negative eigenvalues, and those within rounding of 0, are dropped."""
    values, vectors = _eigh(symmetric)
    return vectors * _roots(values)[None] @ vectors.T


@matrix_root.defjvp
def _matrix_root_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    values, vectors = _eigh(*primals)
    a, b = _roots(values)[None], _roots(values)[:, None]
    across = ratio(a - b, values[None] - values[:, None], at_zero=0)
    slopes = xp.where(a * b > 0, ratio(xp.ones_like(a), a + b, at_zero=0), across)
    change = vectors @ (slopes * (vectors.T @ tangents[0] @ vectors)) @ vectors.T
    return vectors * a @ vectors.T, change
