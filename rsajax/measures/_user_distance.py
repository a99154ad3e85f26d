"""A user's own distance between two rows."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._batched import over_batch
from rsajax.arrays._namespace import ACCELERATOR_VALUES, in_numpy
from rsajax.arrays._pairs import pairs
from rsajax.arrays._precision import computing, float64


@dataclass(frozen=True, repr=False)
class UserDistance:
    function: Callable[[Any, Any], Any]
    behaviour: str = ""  # a hash of a few of its values, so that a changed function is recompiled

    def __repr__(self) -> str:
        return f"{getattr(self.function, '__qualname__', type(self.function).__name__)}{self.behaviour}"

    def marked(self, width: int) -> Self:
        try:
            with float64():
                rows = np.random.default_rng(0).uniform(size=(4, 2, width))
                values = np.array([self.function(a, b) for a, b in rows], float)
        except Exception:  # any real fault shows when it is used
            return replace(self, behaviour=f"#{secrets.token_hex(4)}")
        return replace(self, behaviour=f"#{hashlib.sha256(values.tobytes()).hexdigest()[:8]}")

    def _of_pairs(self, a: Any, b: Any) -> Any:
        if (found := jax.vmap(self.function)(a, b)).shape != (len(a),):
            raise ValueError(
                f"the distance {self!r} must give one number for two rows, not {found.shape[1:]}"
            )
        return found.astype(a.dtype)

    def _concrete(self, values: np.ndarray) -> np.ndarray:
        (n, d), (i, j) = values.shape[-2:], pairs(values.shape[-2])
        blocks = np.array_split(np.arange(len(i)), -(-len(i) * d // ACCELERATOR_VALUES))
        found = np.empty((*values.shape[:-2], len(i)))
        for x, distances in zip(values.reshape(-1, n, d), found.reshape(-1, len(i)), strict=True):
            try:
                with computing(built_in=False):
                    distances[:] = np.concatenate(
                        [self._of_pairs(x[i[block]], x[j[block]]) for block in blocks]
                    )
            except TypeError:  # it is written in NumPy, which JAX cannot trace
                distances[:] = [self.function(x[a], x[b]) for a, b in zip(i, j, strict=True)]
        return found

    def __call__(self, x: Array) -> Array:
        if in_numpy():
            return over_batch(self._concrete, x)
        x, (i, j) = jnp.asarray(x), pairs(len(x))
        from_row = partial(jnp.broadcast_to, shape=x.shape)
        return jax.lax.map(lambda row: self._of_pairs(from_row(row), x), x)[i, j]
