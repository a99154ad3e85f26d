"""What every measure offers to a caller and to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._geometry import Geometry, Points, map_batch
from rsajax.measures._inputs import as_pair
from rsajax.measures._precision import evaluate

FEWEST_CONDITIONS = 3  # two conditions have one distance, and so no geometry
STATIC = {"static": True}


class Measure(ABC):
    """A way to score two sides, with its options. Subclasses are frozen dataclasses and pytrees."""

    _ignores_zero_columns = True  # so layers of different widths can be padded, and compile once

    @property
    def min_conditions(self) -> int:
        """The fewest distinct conditions that give a score."""
        return FEWEST_CONDITIONS

    @property
    def higher_is_better(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the greatest score, where they are known."""
        return -1.0, 1.0

    @abstractmethod
    def _compare(self, x: Geometry, y: Geometry, different: Array | None) -> Array:
        """The definition. `different` marks the pairs of rows that are not copies of one condition."""

    @abstractmethod
    def _reduce(self, side: Geometry, index: int) -> Geometry:
        """A small stand-in for x (index 0) or y (index 1) that gives every subset the same score."""

    def __call__(self, x: Any, y: Any) -> Any:
        first, second = as_pair(x, y)
        if first.n < self.min_conditions:
            raise ValueError(f"{self!r} needs at least {self.min_conditions} conditions, not {first.n}")
        return evaluate(partial(_compare_batch, self), first, second)


@jax.jit
def _compare_batch(measure: Measure, x: Geometry, y: Geometry) -> Array:
    return map_batch(partial(measure._compare, different=None), x, y)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Function(Measure):
    """A caller's traceable f(x, y) -> scalar. It sees features, and a repeat as duplicated rows."""

    function: Callable[[Array, Array], Array] = field(metadata=STATIC)
    _ignores_zero_columns = False

    def __repr__(self) -> str:
        return getattr(self.function, "__qualname__", repr(self.function))

    @property
    def bounds(self) -> None:
        return None

    def _compare(self, x: Geometry, y: Geometry, different: Array | None) -> Array:
        if not (isinstance(x, Points) and isinstance(y, Points)):
            raise ValueError(f"the measure {self!r} is a function of features, so it cannot take an RDM")
        score = jnp.asarray(self.function(x.coordinates(), y.coordinates()), x.values.dtype)
        if score.shape:
            raise ValueError(f"the measure {self!r} must return a scalar, not shape {score.shape}")
        return score

    def _reduce(self, side: Geometry, index: int) -> Geometry:
        return Points(side.coordinates()) if isinstance(side, Points) else side
