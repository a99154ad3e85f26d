"""A caller's function inside compiled code: with its faults explained, and its decompositions safe."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap

from rsajax.arrays._platform import on_cpu
from rsajax.arrays._precision import tracing

LAPACK = re.compile(
    r"= (svd|eigh?|qr|geqrf|geqp3|householder_product|ormqr|cholesky|lu|schur|hessenberg"
    r"|tridiagonal|tridiagonal_solve|triangular_solve)\b"
)
IN_NUMPY = "keep it as it is, with make_measure(function, numpy=True)"
REMEDIES = {
    jax.errors.TracerArrayConversionError: "use jax.numpy and jax.scipy in place of NumPy and SciPy",
    jax.errors.TracerBoolConversionError: "use jnp.where in place of `if`, `min` or `max` on a value",
    jax.errors.ConcretizationTypeError: (
        "keep values as arrays, without float(), int() or .item(), and let no shape depend on them"
    ),
    jax.errors.TracerIntegerConversionError: "index JAX arrays, not lists, and loop only over shapes",
    jax.errors.NonConcreteBooleanIndexError: "use jnp.where(mask, values, 0) in place of values[mask]",
}


def scalar_of(function: Callable[..., Any], name: str, x: Array, y: Array) -> Array:
    """`function(x, y)`, as one real number of the sides' type."""

    def checked(x: Array, y: Array) -> Array:
        try:
            score = function(x, y)
        except Exception as error:
            raise ValueError(f"the measure {name} {_fault(error, x, y)}") from error
        if fault := _no_scalar(score):
            raise ValueError(f"the measure {name} must return a scalar, not {fault}")
        return jnp.asarray(score, x.dtype)

    if on_cpu() and LAPACK.search(str(jax.make_jaxpr(checked)(x, y))):
        closed, traced = jax.closure_convert(checked, x, y)
        return _one_by_one(closed)(x, y, *traced)
    return checked(x, y)


def _has_gradient(function: Callable[..., Array], sides: Any) -> bool:
    """JAX calls a rule of differentiation only for a value whose derivative may not be 0."""
    called = []
    watch = jax.custom_jvp(lambda score: score)
    watch.defjvp(lambda score, change: called.append(True) or (score[0], change[0]))  # type: ignore[func-returns-value]
    jax.eval_shape(lambda *own: jax.jvp(lambda *moved: watch(function(*moved)), own, own), *sides)
    return bool(called)


def warning_if_flat(function: Callable[..., Array], name: str, *sides: Any) -> Any:
    """The sides, unchanged. Differentiating them gives a warning if that function has no gradient."""
    same = jax.custom_jvp(lambda own: own)

    @same.defjvp
    def _(values: Any, changes: Any) -> Any:
        with tracing():
            if not _has_gradient(function, values[0]):
                warnings.warn(
                    f"the measure {name} has no gradient, so JAX gives zero; train with another, such as "
                    "CKA, or wrap the input in jax.lax.stop_gradient",
                    stacklevel=1,
                )
        return values[0], changes[0]

    return same(sides)


def _fault(error: Exception, x: Array, y: Array) -> str:
    for kind, remedy in REMEDIES.items():
        if isinstance(error, kind):
            return f"cannot be traced by JAX ({type(error).__name__}); {remedy}; or {IN_NUMPY}"
    return (
        f"failed when JAX traced it with x {list(x.shape)} and y {list(y.shape)}; it must be a function "
        f"f(x, y) in jax.numpy that takes those shapes. {type(error).__name__}: {error}"
    )


def _no_scalar(score: Any) -> str | None:
    if isinstance(score, int | float):
        return None
    if score is None:
        return "None; end it with `return`"
    if not hasattr(score, "dtype"):
        return f"a {type(score).__name__}; return the score alone"
    if score.shape:
        return f"shape {score.shape}; reduce it, as with jnp.mean or jnp.squeeze"
    return "a complex number; take jnp.real or jnp.abs of it" if jnp.iscomplexobj(score) else None


def _one_by_one(function: Callable[..., Array]) -> Callable[..., Array]:
    """Under `vmap`, a loop. On CPU, jaxlib 0.10 can deadlock when LAPACK is handed two batches at once.

    Such a loop cannot be transposed, so its derivative is the gradient, taken inside it.
    """
    looped = jax.custom_jvp(lambda *arrays: sequential_vmap(lambda own: function(*own))(arrays))

    @looped.defjvp
    def _(arrays: tuple[Array, ...], changes: tuple[Array, ...]) -> tuple[Array, Any]:
        score, slopes = sequential_vmap(jax.value_and_grad(lambda own: function(*own)))(arrays)
        return score, sum(jnp.sum(a * b) for a, b in zip(slopes, changes, strict=True))

    return looped
