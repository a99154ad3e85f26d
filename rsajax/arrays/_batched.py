"""`vmap` for NumPy, so that a definition written for one comparison runs on many without compiling.

A `Batched` looks like one item, but holds all of them along hidden leading axes, one for each enclosing
`vmap`. Only the operations that the definitions use have a rule; NumPy refuses the others.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_DEPTH = ContextVar("depth", default=0)


class Batched(NDArrayOperatorsMixin):
    def __init__(self, data: np.ndarray, depth: int) -> None:
        self.data, self.depth, self.dtype = data, depth, data.dtype
        self.shape, self.ndim = data.shape[depth:], data.ndim - depth

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a batch has no one truth value")

    def __getitem__(self, index: Any) -> "Batched":
        if isinstance(index, np.ndarray | Batched):
            return take(self, index)
        return Batched(self.data[(slice(None),) * self.depth + np.index_exp[index]], self.depth)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> "Batched":
        """As in JAX, `a += b` makes a new array."""
        return _matmul(*inputs) if ufunc is np.matmul else _elementwise(ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _RULES[function](function, *arguments, **options) if function in _RULES else NotImplemented

    @property
    def T(self) -> "Batched":
        return Batched(self.data.mT, self.depth)

    def astype(self, dtype: Any) -> "Batched":
        return Batched(self.data.astype(dtype), self.depth)

    def ravel(self) -> "Batched":
        return Batched(self.data.reshape(*self.data.shape[: self.depth], -1), self.depth)

    def any(self, axis: int | None = None) -> "Batched":
        return _along(np.any, self, axis=axis)

    def all(self, axis: int | None = None) -> "Batched":
        return _along(np.all, self, axis=axis)


def _depth(*values: Any) -> int:
    return max(getattr(value, "depth", 0) for value in values)


def _lifted(value: Any, depth: int, ndim: int = 0) -> np.ndarray:
    """The data with `depth` hidden axes and at least `ndim` others. New ones have a length of 1."""
    data, hidden = (value.data, value.depth) if isinstance(value, Batched) else (np.asarray(value), 0)
    ones = (1,) * (depth - hidden + max(ndim - data.ndim + hidden, 0))
    return data.reshape(data.shape[:hidden] + ones + data.shape[hidden:])


def _elementwise(function: Callable[..., Any], *values: Any) -> Batched:
    depth, ndim = _depth(*values), max(getattr(value, "ndim", 0) for value in values)
    return Batched(
        function(*(_lifted(v, depth, ndim) if isinstance(v, Batched) else v for v in values)), depth
    )


def _matmul(a: Any, b: Any) -> Batched:
    depth = _depth(a, b)
    product = _lifted(a, depth, 2) @ _lifted(b[:, None] if b.ndim == 1 else b, depth)
    return Batched(product, depth)[0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def _along(function: Callable[..., Any], value: Batched, axis: int | None = None, **options: Any) -> Batched:
    if axis is None:
        value, axis = value.ravel(), 0
    return Batched(function(value.data, axis=axis % value.ndim + value.depth, **options), value.depth)


def _joined(function: Callable[..., Any], values: Sequence[Any]) -> Batched:
    return over_batch(lambda *arrays: function(arrays, axis=_depth(*values)), *values)


_RULES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((np.where, np.clip, np.ones_like), _elementwise),
    **dict.fromkeys((np.sum, np.prod, np.mean, np.max, np.min, np.argmax, np.argmin, np.cumsum), _along),
    **dict.fromkeys(
        (np.sort, np.argsort), lambda function, a, axis=-1, **more: _along(function, a, axis, **more)
    ),
    **dict.fromkeys((np.stack, np.concatenate), _joined),
}
_RULES[np.lexsort] = lambda function, keys: over_batch(lambda *arrays: function(arrays), *keys)


def take(table: Any, positions: Any) -> Any:
    """`table[positions]`, where either may be batched."""
    if not isinstance(positions, Batched):
        depth = _depth(table)
        rows = np.take(_lifted(table, depth), positions, axis=depth)
        return Batched(rows, depth) if depth else rows
    depth = _depth(table, positions)
    data = _lifted(table, depth)
    items = np.arange(np.prod(data.shape[:depth])).reshape(data.shape[:depth] + (1,) * positions.ndim)
    flat = data.reshape(-1, *data.shape[depth + 1 :])
    return Batched(np.take(flat, items * len(table) + _lifted(positions, depth), axis=0), depth)


def over_batch(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function that takes plain arrays with equal leading axes. A value may be None."""
    if not (depth := _depth(*values)):
        return function(*values)
    lifted = jax.tree.map(partial(_lifted, depth=depth), values)
    batch = np.broadcast_shapes(*(array.shape[:depth] for array in jax.tree.leaves(lifted)))
    results = function(
        *jax.tree.map(lambda array: np.broadcast_to(array, batch + array.shape[depth:]), lifted)
    )
    return jax.tree.map(partial(Batched, depth=depth), results)


def in_any_item(condition: Any) -> bool:
    return bool(np.any(_lifted(condition, _depth(condition))))


def vmap(function: Callable[..., Any], items: Any) -> Any:
    """A function of one item, over the leading axis of all the leaves of `items`."""
    depth, count = _DEPTH.get() + 1, len(jax.tree.leaves(items)[0])

    def revealed(result: Any) -> Any:
        data = _lifted(result, depth)
        if data.shape[depth - 1] != count:
            data = np.repeat(data, count, axis=depth - 1)
        return Batched(data, depth - 1) if depth > 1 else data

    token = _DEPTH.set(depth)
    try:
        results = function(jax.tree.map(lambda leaf: Batched(_lifted(leaf, depth - 1), depth), items))
    finally:
        _DEPTH.reset(token)
    return jax.tree.map(revealed, results)
