"""What the core asks of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jax import Array

from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure


@dataclass(frozen=True)
class Shape:
    draws: int
    layers: int
    n: int  # conditions in the inventory
    size: int  # conditions in a subset
    count: int  # subsets


@dataclass(frozen=True)
class Kernel:
    name: str
    suits: Callable[[Measure, Geometry, Geometry, Shape], bool]
    # The bytes that one subset occupies while it is scored. This sets the block.
    footprint: Callable[[Geometry, Geometry, Shape], int]
    # One draw's reduced layers [layers, ...] to whatever `score` reads. It runs once, not for each block.
    prepare: Callable[[Geometry], Any]
    # (measure, prepared layers, one draw's reference, subsets [block, size]) to scores [layers, block].
    score: Callable[[Measure, Any, Geometry, Array], Array]
