"""Every matrix decomposition in rsajax, with derivatives that stay finite at repeated or zero values.

JAX's own rules divide by the gaps between singular values. A score does not depend on the basis
chosen within a group of equal ones, so those terms can be dropped.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap

from rsajax.measures._precision import ratio, root


def _lapack(function: Callable[..., Any], matrix: Array) -> Any:
    """One matrix at a time on CPU. jaxlib 0.10 splits a batch over the pool it runs in, and can deadlock."""
    finite = jnp.isfinite(matrix).all()
    one_by_one = sequential_vmap(lambda single: function(single))  # the lambda hides default arguments
    results = jax.lax.platform_dependent(jnp.where(finite, matrix, 0), cpu=one_by_one, default=function)
    return jax.tree.map(lambda result: jnp.where(finite, result, jnp.nan), results)


def solve(positive: Array, right: Array) -> Array:
    """For a small, symmetric, positive definite matrix. Under `vmap` all that share it share its inverse."""
    return _inverted(positive) @ right


@jax.custom_jvp
def _inverted(matrix: Array) -> Array:
    return _lapack(jnp.linalg.inv, matrix)


@_inverted.defjvp
def _inverted_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    inverse = _inverted(*primals)
    return inverse, -inverse @ tangents[0] @ inverse


def _rounding(values: Array) -> Array:
    return max(len(values), 8) * jnp.finfo(values.dtype).eps * jnp.max(jnp.abs(values))


def _inverse(values: Array, rounding: Array) -> Array:
    return ratio(jnp.ones_like(values), jnp.where(jnp.abs(values) > rounding, values, 0), at_zero=0)


@jax.custom_jvp
def svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Thin U, s and V, with matrix = U diag(s) Vᵀ."""
    u, s, vh = _lapack(partial(jnp.linalg.svd, full_matrices=False), matrix)
    return u, s, vh.T


@svd.defjvp
def _svd_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    (u, s, v), change = svd(*primals), tangents[0]
    inner, inverse = u.T @ change @ v, partial(_inverse, rounding=_rounding(s))
    together = (inner + inner.T) / 2 * inverse(s[None] - s[:, None])
    apart = (inner - inner.T) / 2 * inverse(s[None] + s[:, None])
    du = u @ (together + apart) + (change @ v - u @ inner) * inverse(s)[None]
    dv = v @ (together - apart) + (change.T @ u - v @ inner.T) * inverse(s)[None]
    return (u, s, v), (du, jnp.diag(inner), dv)


@jax.custom_jvp
def nuclear_norm(matrix: Array) -> Array:
    return jnp.sum(_lapack(partial(jnp.linalg.svd, compute_uv=False), matrix))


@nuclear_norm.defjvp
def _nuclear_norm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    u, s, v = svd(*primals)
    return jnp.sum(s), jnp.sum(jnp.where(s[None] > _rounding(s), u, 0) @ v.T * tangents[0])


@jax.custom_jvp
def row_basis(wide: Array) -> Array:
    """Orthonormal columns [d, n] that span the rows of [n, d]."""
    return _lapack(lambda matrix: jnp.linalg.qr(matrix.T)[0], wide)


@row_basis.defjvp
def _row_basis_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    basis, change = row_basis(*primals), tangents[0].T
    u, s, v = svd(primals[0] @ basis)
    return basis, (change - basis @ (basis.T @ change)) @ (u * _inverse(s, _rounding(s))[None]) @ v.T


@jax.custom_jvp
def _eigh(symmetric: Array) -> tuple[Array, Array]:
    return tuple(_lapack(jnp.linalg.eigh, symmetric))


@_eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    values, vectors = _eigh(*primals)
    inner = vectors.T @ tangents[0] @ vectors
    turn = inner * _inverse(values[None] - values[:, None], _rounding(values))
    return (values, vectors), (jnp.diag(inner), vectors @ turn)


def _roots(eigenvalues: Array) -> Array:
    return root(jnp.where(eigenvalues <= _rounding(eigenvalues), 0, eigenvalues))


@jax.custom_jvp
def matrix_root(symmetric: Array) -> Array:
    """The symmetric square root. Negative eigenvalues, and those within rounding of 0, are dropped."""
    values, vectors = _eigh(symmetric)
    return vectors * _roots(values)[None] @ vectors.T


@matrix_root.defjvp
def _matrix_root_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    values, vectors = _eigh(*primals)
    a, b = _roots(values)[None], _roots(values)[:, None]
    across = ratio(a - b, values[None] - values[:, None], at_zero=0)
    slopes = jnp.where(a * b > 0, ratio(jnp.ones_like(a), a + b, at_zero=0), across)
    change = vectors @ (slopes * (vectors.T @ tangents[0] @ vectors)) @ vectors.T
    return vectors * a @ vectors.T, change
