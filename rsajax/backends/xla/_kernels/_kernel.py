"""What the core asks of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._platform import on_cpu


@dataclass(frozen=True)
class Shape:
    draws: int
    references: int
    layers: int
    n: int  # conditions in the inventory
    size: int  # conditions in a subset
    count: int  # subsets
    permuted: bool  # whether each row reorders the reference alone
    on_cpu: bool
    traced: bool  # whether this is inside a caller's transformation


@dataclass(frozen=True)
class Kernel:
    name: str
    suits: Callable[[Any, Geometry, Geometry, Shape], bool]
    # The bytes that one subset occupies while it is scored. This sets the block.
    footprint: Callable[[Geometry, Geometry, Shape], int]
    # One draw's reduced layers [layers, ...], to whatever `score` reads. It runs once for all references;
    # or, if the kernel is `joint`, once with each.
    prepare: Callable[[Any, Any], Any]
    # (measure, prepared layers, one reference, subsets [size, block]) to scores [layers, block].
    score: Callable[[Any, Any, Geometry, Any], Any]
    least_block: int = 1  # however large the footprint
    joint: bool = False


def stage(function: Callable[[], Any], subsets: Array) -> Any:
    """Compute `function()` once and store the result.

    XLA's CPU backend would otherwise repeat it inside each loop that reads it, whatever
    `optimization_barrier` says. It cannot fuse across a branch, and cannot see that no index is negative.
    On an accelerator a branch would wait for the host.
    """

    def zeros() -> Any:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(function))

    return jax.lax.cond(subsets[0, 0] >= 0, function, zeros) if on_cpu() else function()


def per_subset(function: Callable[[Geometry], Array], reference: Geometry, subsets: Array) -> Array:
    """A function of the reference in each subset, with subsets on the last axis."""
    taken = stage(lambda: reference.take(subsets), subsets)
    return stage(lambda: function(taken), subsets)


def side_bytes(side: Geometry, shape: Shape) -> int:
    """What one subset of one side occupies, as points or as a square matrix."""
    return 8 * shape.size * max(shape.size, side.values.shape[-1] if isinstance(side, Points) else 0)
