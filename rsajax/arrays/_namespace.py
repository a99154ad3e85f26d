"""The definitions are written once, and run on JAX or on NumPy. `xp` is whichever of the two is in use.

JAX traces and compiles them, for gradients and for accelerators. NumPy runs them at once, for the native
back end. So they must change no array in place that they did not make.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial, update_wrapper, wraps
from threading import Lock
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax._threads import core_count, even_step, in_threads
from rsajax.arrays import _batched
from rsajax.arrays._platform import float_info, on_cpu

MOST_PROGRAMS = 64  # each program uses memory maps, and LLVM aborts when they run out
_NAMING = Lock()  # or two threads that ask for a new program at once would each compile it
NUMPY_VALUES, ACCELERATOR_VALUES = 2**19, 2**24  # values in one batch of items

_IN_NUMPY = ContextVar("in_numpy", default=False)
in_numpy = _IN_NUMPY.get


class _Namespace:
    def __getattr__(self, name: str) -> Any:
        return getattr(np if in_numpy() else jnp, name)

    def finfo(self, dtype: Any) -> Any:
        return np.finfo(dtype) if in_numpy() else float_info(dtype)


if TYPE_CHECKING:
    import jax.numpy as xp
else:
    xp = _Namespace()

__all__ = ["xp"]


@contextmanager
def using_numpy(numpy: bool = True) -> Iterator[None]:
    """Make `xp` NumPy, in this thread and in those that `in_threads` starts from it."""
    token = _IN_NUMPY.set(numpy)
    try:
        with np.errstate(all="ignore"):  # as in JAX, NaN is a value like any other
            yield
    finally:
        _IN_NUMPY.reset(token)


@cache
def _wide_vectors() -> dict[str, int]:
    """XLA leaves a CPU's AVX-512 unused unless it is asked. A later XLA may not know the option."""
    options = {"xla_cpu_prefer_vector_width": 512}
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return options


@lru_cache(MOST_PROGRAMS)
def _program(
    function: Callable[..., Any], static: tuple[Any, ...], is_outermost: bool, *signature: Any
) -> Callable[..., Any]:
    """JAX keeps a program for as long as its function lives, so each signature gets a function of its own."""
    named = update_wrapper(partial(function, **dict(static)), function, ["__name__"], [])
    return jax.jit(named, compiler_options=_wide_vectors() if is_outermost and on_cpu() else None)


def compiled(function: Callable[..., Any], is_outermost: bool = False) -> Callable[..., Any]:
    """`jax.jit` with static keywords, which keeps only the latest programs. In NumPy it does nothing.

    Only a program that is never traced inside another can give the compiler options.
    """

    @wraps(function)
    def call(*arguments: Any, **static: Any) -> Any:
        if in_numpy():
            return function(*arguments, **static)
        leaves, structure = jax.tree.flatten(arguments)
        with _NAMING:
            program = _program(
                function, tuple(static.items()), is_outermost, structure, *map(np.shape, leaves)
            )
        return program(*arguments)

    return call


class custom_jvp(jax.custom_jvp):
    def __call__(self, *arguments: Any) -> Any:
        return self.fun(*arguments) if in_numpy() else super().__call__(*arguments)


def stop_gradient(values: Any) -> Any:
    return values if in_numpy() else jax.lax.stop_gradient(values)


def vmap(function: Callable[[Any], Any], items: Any) -> Any:
    return _batched.vmap(function, items) if in_numpy() else jax.vmap(function)(items)


def in_batches(function: Callable[[Any], Any], items: Any, together: int) -> Any:
    """`vmap` in batches, to bound memory."""
    count, together = len(jax.tree.leaves(items)[0]), max(together, 1)
    if together >= count:
        return vmap(function, items)
    if not in_numpy():
        return jax.lax.map(function, items, batch_size=together)
    step = even_step(count, together)

    def part(start: int) -> Any:
        return vmap(function, jax.tree.map(lambda leaf: leaf[start : start + step], items))

    parts = in_threads(part, range(0, count, step), core_count())
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


def each(function: Callable[[Any], Any], items: Any, values: int = 1) -> Any:
    """Map over items of that many values each. XLA on CPU is fastest one by one, and the rest in batches."""
    if not in_numpy() and on_cpu():
        return jax.lax.map(function, items)
    return in_batches(function, items, (NUMPY_VALUES if in_numpy() else ACCELERATOR_VALUES) // values)


def rows_at(table: Any, positions: Any) -> Any:
    """`table[positions]` without the bounds arithmetic, which would cost more than the read."""
    if in_numpy():
        return _batched.take(table, positions)
    return jnp.asarray(table).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def replaced(mask: Any, rare: Callable[[], Any], values: Any) -> Any:
    """`where(mask, rare(), values)`, which spares that call if the mask is empty."""
    if in_numpy():
        return np.where(mask, rare(), values) if _batched.in_any_item(mask) else values
    if not on_cpu():  # where a branch would wait for the host
        return jnp.where(mask, rare(), values)
    return jax.lax.cond(mask.any(), lambda: jnp.where(mask, rare(), values), lambda: values)


def while_loop(going: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    if not in_numpy():
        return jax.lax.while_loop(going, step, state)
    while _batched.in_any_item(unfinished := going(state)):
        state = jax.tree.map(partial(np.where, unfinished), step(state), state)
    return state


def fori_loop(count: int, step: Callable[[Any, Any], Any], state: Any) -> Any:
    if not in_numpy():
        return jax.lax.fori_loop(0, count, step, state)
    for number in range(count):
        state = step(number, state)
    return state


def on_host(function: Callable[..., Any], shape: tuple[int, ...], *matrices: Array) -> Array:
    """`function(*matrices)`, whose result has that shape. No gradient passes through it."""
    dtype = matrices[0].dtype

    def each(*batches: np.ndarray) -> np.ndarray:
        found = np.empty(batches[0].shape[:-2] + shape, dtype)
        for item in np.ndindex(batches[0].shape[:-2]):
            found[item] = function(*(batch[item] for batch in batches))
        return found

    if in_numpy():
        return _batched.over_batch(each, *matrices)

    # They cross as bytes, since the thread of a callback has x64 off, and would cut them to float32.
    def of_bytes(*batches: Any) -> np.ndarray:
        found = each(*(np.ascontiguousarray(batch).view(dtype)[..., 0] for batch in batches))
        return found[..., None].view(np.uint8)

    sent = (jax.lax.bitcast_convert_type(jax.lax.stop_gradient(part), np.uint8) for part in matrices)
    result = jax.ShapeDtypeStruct((*shape, dtype.itemsize), np.uint8)
    return jax.lax.bitcast_convert_type(
        jax.pure_callback(of_bytes, result, *sent, vmap_method="broadcast_all"), dtype
    )
