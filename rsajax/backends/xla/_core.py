"""The compiled core: draws × references × layers × subsets, in blocks that fit a cache."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.backends._costs import rank_cost
from rsajax.backends.xla._ffi import score_ranks
from rsajax.backends.xla._kernels import choose_kernel, is_plain
from rsajax.backends.xla._kernels._kernel import Kernel, Shape
from rsajax.measures._arrays import compiled, each
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._platform import is_native, on_cpu

CPU_BLOCK, CPU_BLOCK_BYTES = 264, 2**21  # not 256 subsets, whose rows would share cache sets
ACCELERATOR_BLOCK, ACCELERATOR_BLOCK_BYTES = 2**18, 2**29


@compiled
def prepare(layers: Geometry, references: Geometry, *, kernel: Kernel) -> Any:
    """What all references share, and what each has to itself. One of the two is None."""
    if kernel.joint:
        return None, jax.vmap(jax.vmap(kernel.prepare, (None, 0)))(layers, references)
    return jax.vmap(kernel.prepare)(layers, None), None


@compiled
def score_blocks(
    measure: Measure, prepared: Any, references: Geometry, blocks: Array, *, kernel: Kernel
) -> Array:
    """Subsets [blocks, block, size] to scores [draws, references, layers, blocks × block]."""
    n, size = references.n, blocks.shape[-1]
    blocks = blocks.astype(jnp.int32).mT  # with subsets on the last axis, which is the vectorised one

    def usable(rows: Array) -> Array:
        repeated = jnp.any((rows[:, None] == rows[None]) & np.tri(size, k=-1, dtype=bool)[..., None], axis=1)
        in_range = jnp.all((rows >= 0) & (rows < n), axis=0)  # a traced index cannot be refused
        return in_range & (size - jnp.sum(repeated, axis=0) >= measure.min_conditions)

    def over(function: Callable[[Any], Array], items: Any) -> Array:
        """A single row leaves an accelerator idle, so then several draws or references go together."""
        values = sum(leaf[0].size for leaf in jax.tree.leaves((prepared, references))) + n * n
        return each(function, items, values) if blocks.size == size else jax.lax.map(function, items)

    def score_reference(shared: Any, item: tuple[Any, Geometry]) -> Array:
        score = partial(kernel.score, measure, item[0] if kernel.joint else shared, item[1])
        return jax.lax.map(score, jnp.clip(blocks, 0, n - 1))

    def score_draw(draw: tuple[Any, Any, Geometry]) -> Array:
        return over(partial(score_reference, draw[0]), draw[1:])

    def checked() -> Array:
        return jnp.where(each(usable, blocks)[None, None, :, None], scores, jnp.nan)

    scores = over(score_draw, (*prepared, references))  # [draws, references, blocks, layers, block]
    if on_cpu():  # where the check costs as much as a layer, and a branch nothing
        in_range = (blocks[:, 0].min() >= 0) & (blocks[:, -1].max() < n)
        scores = jax.lax.cond(in_range & jnp.all(blocks[:, 1:] > blocks[:, :-1]), lambda: scores, checked)
    else:
        scores = checked()
    return scores.swapaxes(2, 3).reshape(*scores.shape[:2], scores.shape[3], -1)


def plan(
    measure: Measure,
    layers: Geometry,
    references: Geometry,
    count: int,
    size: int,
    permuted: bool,
    traced: bool,
) -> tuple[Kernel, int]:
    """The kernel for this work, and how many subsets it takes at a time."""
    draws, breadth, depth = *references.batch_shape, layers.batch_shape[1]
    shape = Shape(draws, breadth, depth, layers.n, size, count, permuted, on_cpu(), traced)
    kernel = choose_kernel(measure, layers, references, shape)
    budget, most = (CPU_BLOCK_BYTES, CPU_BLOCK) if on_cpu() else (ACCELERATOR_BLOCK_BYTES, ACCELERATOR_BLOCK)
    fitting = max(kernel.least_block, budget // kernel.footprint(layers, references, shape))
    whole = fitting // 8 * 8 or fitting  # whole vectors, where there is room
    return kernel, min(whole, most, count)


def score_traced(
    measure: Measure, layers: Geometry, references: Geometry, subsets: Array, permuted: bool
) -> Array:
    """Reduced sides to scores [draws, references, layers, count], at once."""
    count, size = subsets.shape
    if size < measure.min_conditions:
        return jnp.full((*references.batch_shape, layers.batch_shape[1], count), jnp.nan, layers.values.dtype)
    if (
        measure._family.name == "ranks"
        and on_cpu()
        and is_plain(measure, references, permuted)
        and is_native()
    ):
        cost = rank_cost(layers.batch_shape[1], layers.n, size, count, isinstance(references, Points))
        if cost.nanoseconds < inf:
            subsets = subsets.astype(jnp.int32)
            rows = jnp.clip(subsets, 0, layers.n - 1)  # a traced index cannot be refused
            scores = score_ranks(measure, layers, references, rows, cost)
            return jnp.where(jnp.all(rows == subsets, axis=1)[None, None, None], scores, jnp.nan)
    kernel, block = plan(measure, layers, references, count, size, permuted, traced=True)
    blocks = jnp.pad(subsets, ((0, -count % block), (0, 0)), mode="edge").reshape(-1, block, size)
    prepared = prepare(layers, references, kernel=kernel)
    return score_blocks(measure, prepared, references, blocks, kernel=kernel)[..., :count]
