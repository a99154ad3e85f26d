"""What the core asks of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.arrays._pairs import condition_count, pairs
from rsajax.arrays._platform import on_cpu
from rsajax.measures._side import Points, Side, kept_rows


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
    budget: int  # bytes of a device's memory that one program may use


@dataclass(frozen=True)
class Kernel:
    name: str
    suits: Callable[[Any, Side, Side, Shape], bool]
    # The bytes that one subset occupies while it is scored. On CPU, a block is as many as fit a cache.
    footprint: Callable[[Side, Side, Shape], int]
    # One draw's reduced layers [layers, ...], to whatever `score` reads. It runs once for all references;
    # or, if the kernel is `joint`, once with each.
    prepare: Callable[[Any, Any], Any]
    # (measure, prepared layers, one reference, subsets [slots, block], size) to scores [layers, block].
    # The size is the number of slots; or it is traced, and the slots beyond it repeat the first.
    score: Callable[[Any, Any, Side, Any, Any], Any]
    least_block: int = 1  # however large the footprint
    joint: bool = False
    may_be_unsure: bool = False  # whether it may give −1 for a score, for the definition to redo


def present(slots: int, size: Any) -> Array | None:
    return None if isinstance(size, int) else jnp.arange(slots) < size


def in_subset(values: Array, size: Any) -> Array:
    """[slots, ...], with 0 in the slots that only pad."""
    return kept_rows(values, present(len(values), size))


def between_members(values: Array, size: Any) -> Array:
    """[pairs, ...], with 0 for the pairs of those slots."""
    return kept_rows(values, None if isinstance(size, int) else pairs(condition_count(len(values)))[1] < size)


def stage(function: Callable[[], Any], subsets: Array) -> Any:
    """Compute `function()` once and store the result.

    XLA's CPU backend would otherwise repeat it inside each loop that reads it, whatever
    `optimization_barrier` says. It cannot fuse across a branch, and cannot see that no index is negative.
    On an accelerator a branch would wait for the host.
    """

    def zeros() -> Any:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(function))

    return jax.lax.cond(subsets[0, 0] >= 0, function, zeros) if on_cpu() else function()


def members_of(reference: Side, subsets: Array, size: Any) -> Side:
    return replace(reference.take(subsets), keep=present(len(subsets), size))


def per_subset(function: Callable[[Side], Array], reference: Side, subsets: Array, size: Any) -> Array:
    """A function of the reference in each subset, with subsets on the last axis."""
    taken = stage(lambda: members_of(reference, subsets, size), subsets)
    return stage(lambda: function(taken), subsets)


def side_bytes(side: Side, shape: Shape) -> int:
    """What one subset of one side occupies, as points or as a square matrix."""
    return 8 * shape.size * max(shape.size, side.values.shape[-1] if isinstance(side, Points) else 0)
