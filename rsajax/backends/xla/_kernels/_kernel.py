"""What the core asks of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax._threads import even_step
from rsajax.arrays._pairs import condition_count, pairs
from rsajax.arrays._platform import on_cpu
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, kept_rows

stored = jax.lax.optimization_barrier  # on an accelerator, no step is fused across it
INT32_PAIRS = 1830  # a sum of squared doubled ranks, pairs³ / 3, fits int32 up to here: 61 conditions
MOST_FUSED_TERMS = 31  # XLA gives a longer sum a kernel of its own, and would store the gathered terms


@dataclass(frozen=True)
class Shape:
    draws: int
    references: int
    layers: int
    n: int  # conditions in the inventory
    size: int  # conditions in a subset
    count: int  # subsets
    permuted: bool  # whether each row reorders the reference alone
    distinct: bool  # whether it is known that no row repeats a condition
    on_cpu: bool
    budget: int  # bytes of a device's memory that one program may use
    differentiated: bool = False

    @property
    def scores(self) -> int:
        return self.draws * self.references * self.layers * self.count


def _light_traffic(measure: Any, shape: Shape) -> float:
    return 3 * shape.size**2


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
    has_gradient: bool = True
    slow_to_compile: bool = False  # about twice as slow as the others
    # About the bytes that an accelerator writes for a score, as benchmarks/h100.py counts them.
    traffic: Callable[[Any, Shape], float] = _light_traffic
    # Whether an accelerator fuses its large steps. It then needs its footprint, and not what is traced.
    fuses: bool = False


def present(slots: int, size: Any) -> Array | None:
    return None if isinstance(size, int) else jnp.arange(slots) < size


def in_subset(values: Array, size: Any) -> Array:
    """[slots, ...], with 0 in the slots that only pad."""
    return kept_rows(values, present(len(values), size))


def among_members(matrix: Array, size: Any) -> Array:
    """[slots, slots, ...], with 0 in their rows and columns."""
    return in_subset(in_subset(matrix, size).swapaxes(0, 1), size).swapaxes(0, 1)


def distinct_count(subsets: Array) -> Array:
    """The conditions in each of [slots, block]."""
    earlier = np.tri(len(subsets), k=-1, dtype=bool)[..., None]
    return len(subsets) - jnp.sum(jnp.any((subsets[:, None] == subsets[None]) & earlier, axis=1), axis=0)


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


def sums(*terms: Array) -> tuple[Array, ...]:
    """Along axis 0, in one step. XLA fuses what makes the terms, unless they share much of it."""
    step, zeros = (
        even_step(len(terms[0]), MOST_FUSED_TERMS),
        tuple(np.zeros((), term.dtype) for term in terms),
    )
    padding = [(0, -len(terms[0]) % step)] + [(0, 0)] * (terms[0].ndim - 1)
    groups = tuple(jnp.pad(term, padding).reshape(-1, step, *term.shape[1:]) for term in terms)
    found = jax.lax.reduce(groups, zeros, lambda a, b: tuple(map(jnp.add, a, b)), [1])
    return tuple(jnp.sum(part, axis=0, dtype=part.dtype) for part in stored(found))


def members_of(reference: Side, subsets: Array, size: Any) -> Side:
    return replace(reference.take(subsets), keep=present(len(subsets), size))


def per_subset(function: Callable[[Side], Array], reference: Side, subsets: Array, size: Any) -> Array:
    """A function of the reference in each subset, with subsets on the last axis."""
    taken = stage(lambda: members_of(reference, subsets, size), subsets)
    return stage(lambda: function(taken), subsets)


def each_reference(function: Callable[[Side], Any], reference: Side, subsets: Array, size: Any) -> Any:
    """As `per_subset`, for a function that takes one subset at a time."""
    each = jax.vmap(lambda rows: function(members_of(reference, rows, size)), 1, -1)
    return stored(stage(lambda: each(subsets), subsets))


def reference_distances(measure: Measure, reference: Side, subsets: Array, size: Any) -> Array:
    """[pairs, block], as the measure reads them."""
    return each_reference(lambda side: measure._reduced(side, 1).values, reference, subsets, size)


def side_bytes(side: Side, shape: Shape) -> int:
    """What one subset of one side occupies, as points or as a square matrix."""
    return 8 * shape.size * max(shape.size, side.values.shape[-1] if isinstance(side, Points) else 0)
