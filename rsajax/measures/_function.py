"""A caller's own function as a measure."""

import hashlib
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.measures._geometry import STATIC, Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._precision import is_traced


@dataclass(frozen=True, kw_only=True, repr=False)
class Function(Measure):
    """A caller's traceable f(x, y) -> scalar. It sees features, and a repeat as duplicated rows."""

    function: Callable[[Array, Array], Array] = field(metadata=STATIC)
    computation: str = field(default="", metadata=STATIC)  # a hash of what the function now does
    tracers: Any = ()  # that it closes over, which make a call a traced one

    def __repr__(self) -> str:
        return getattr(self.function, "__qualname__", repr(self.function))

    @property
    def bounds(self) -> None:
        return None

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        """JAX knows a function by its identity alone, so one that reads a changed variable would go stale."""
        unknown = self._with(computation=secrets.token_hex())
        try:
            with jax.enable_x64(True):
                shapes = [jax.ShapeDtypeStruct((n, width), np.float64) for width in widths]
                traced = jax.make_jaxpr(lambda x, y: self.function(x, y))(*shapes)
        except Exception:  # it may take only a subset's shape; any real fault shows when it is scored
            return unknown
        if is_traced(traced.consts):
            return unknown._with(tracers=[const for const in traced.consts if is_traced(const)])
        digest = hashlib.sha256(re.sub("0x[0-9a-f]+", "", str(traced)).encode())
        for const in traced.consts:
            is_key = jnp.issubdtype(const.dtype, jax.dtypes.prng_key)
            digest.update(np.asarray(jax.random.key_data(const) if is_key else const).tobytes())
        return self._with(computation=digest.hexdigest())

    def _ignores_zero_columns(self) -> bool:
        return False

    def _compare(self, x: Geometry, y: Geometry, keep: Array) -> Array:
        if not (isinstance(x, Points) and isinstance(y, Points)):
            raise ValueError(f"the measure {self!r} is a function of features, so it cannot take an RDM")
        if y.keep is not None:
            raise ValueError(f'the measure {self!r} is a plain function, so it cannot take `where` or "omit"')
        score = jnp.asarray(self.function(x.coordinates(), y.coordinates()), x.values.dtype)
        if score.shape:
            raise ValueError(f"the measure {self!r} must return a scalar, not shape {score.shape}")
        return score

    def _reduce(self, side: Geometry, index: int) -> Geometry:
        return Points(side.coordinates()) if isinstance(side, Points) else side
