"""Which float type a score is computed in, and arithmetic that is safe at zero."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax._threads import WORKER_CONTEXT
from rsajax.arrays._batched import in_any_item
from rsajax.arrays._namespace import in_numpy, replaced, stop_gradient, using_numpy, xp
from rsajax.arrays._platform import is_native, stays_on_device


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def module_of(*values: Any) -> Any:
    """`jax.numpy` if any of these arrays or numbers is traced, and otherwise NumPy."""
    return jnp if any(isinstance(value, jax.core.Tracer) for value in values) else np


@contextmanager
def float64() -> Iterator[None]:
    """Compute now, in float64, even inside a caller's `jit`. It holds for this thread only."""
    with jax.core.eval_context(), jax.enable_x64(True):
        yield


def unseen(value: Any) -> Any:
    """A new view of a NumPy array, since JAX would reuse its float32 copy of one that a `jit` closed over."""
    return value.view() if isinstance(value, np.ndarray) else value


def follow_tracers(tree: Any) -> Any:
    """Cast all but masks and indices to the float type that JAX has chosen for traced leaves, or float32."""
    traced = [leaf for leaf in jax.tree.leaves(tree) if is_traced(leaf) and not leaf.weak_type]
    floats = [leaf.dtype for leaf in traced if jnp.issubdtype(leaf.dtype, jnp.floating)]
    dtype = jnp.float64 if np.float64 in (floats or [jnp.result_type(float)]) else jnp.float32

    def cast(leaf: Any) -> Array:
        stays = jnp.result_type(leaf).kind in ("biu" if isinstance(leaf, np.ndarray) else "b")
        return jnp.asarray(unseen(leaf), None if stays else dtype)

    return jax.tree.map(cast, tree)


@contextmanager
def _precisely() -> Iterator[None]:
    with float64(), jax.default_matmul_precision("highest"):
        yield


@contextmanager
def computing(built_in: bool = True) -> Iterator[None]:
    """The context for computing on concrete inputs. Built-in work uses NumPy if the back end is native."""
    token = WORKER_CONTEXT.set(_precisely)
    try:
        with _precisely(), using_numpy(built_in and is_native()):
            yield
    finally:
        WORKER_CONTEXT.reset(token)


def matmul_precision() -> str | None:
    return jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]


@contextmanager
def tracing(follows_caller: bool = False) -> Iterator[None]:
    """Matrix products have the highest precision, or with `follows_caller` one that the caller has set."""
    chosen = matmul_precision() if follows_caller else None
    with jax.default_matmul_precision(chosen or "highest"), using_numpy(False):
        yield


def evaluate(function: Callable[..., Any], *sides: Any, built_in: bool = True) -> Any:
    """NumPy float64 from concrete sides; a JAX array, in the caller's precision, from traced ones."""
    if is_traced(sides):
        with tracing(follows_caller=True):
            return function(*follow_tracers(sides))
    with computing(built_in and not any(map(stays_on_device, jax.tree.leaves(sides)))):
        return jax.tree.map(lambda leaf: np.array(leaf)[()], function(*sides))


def root(value: Array) -> Array:
    """The square root, with a zero gradient at zero. Rounding below zero counts as zero."""
    if in_numpy():
        return xp.sqrt(xp.maximum(value, 0))
    zero = value <= 0
    return xp.where(zero, 0, xp.sqrt(xp.where(zero, 1, value)))


def ratio(numerator: Array, denominator: Array, at_zero: float = np.nan) -> Array:
    zero = denominator == 0
    if in_numpy() and not in_any_item(zero):
        return numerator / denominator  # which spares two passes
    return xp.where(zero, at_zero, numerator / xp.where(zero, 1, denominator))


def inner(a: Array, b: Array) -> Array:
    return a.ravel() @ b.ravel() if in_numpy() else xp.sum(a * b)  # NumPy would store the products


def norm(values: Array) -> Array:
    return root(inner(values, values))


class Vector(NamedTuple):
    """Values of any shape with their length, which is found once. A length of 0 makes a cosine NaN."""

    values: Array
    length: Array

    @classmethod
    def of(cls, values: Array) -> "Vector":
        return cls(values, norm(values))


def cosine(a: Vector, b: Vector) -> Array:
    return xp.clip(ratio(inner(a.values, b.values), a.length * b.length), -1, 1)


def rescaled(values: Array) -> Array:
    """Values at a scale at which their powers stay in range."""

    def divided() -> Array:
        largest = xp.max(xp.abs(values))
        return values / stop_gradient(xp.where((largest > 0) & (largest < np.inf), largest, 1))

    if not in_numpy():
        return divided()
    length = norm(values)  # NumPy would copy them, and nearly all are in range as they are
    return replaced(~((length > 1e-30) & (length < 1e30)), divided, values)
