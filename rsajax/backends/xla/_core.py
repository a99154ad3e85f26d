"""The compiled core: draws × layers × subsets, in blocks that fit a cache."""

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
    return jax.vmap(kernel.prepare)(layers, references)


@compiled
def score_blocks(
    measure: Measure, prepared: Any, references: Geometry, blocks: Array, *, kernel: Kernel
) -> Array:
    """Subsets [blocks, block, size] to scores [draws, layers, blocks × block]."""
    n, size = references.n, blocks.shape[-1]
    blocks = blocks.astype(jnp.int32).mT  # with subsets on the last axis, which is the vectorised one

    def usable(rows: Array) -> Array:
        repeated = jnp.any((rows[:, None] == rows[None]) & np.tri(size, k=-1, dtype=bool)[..., None], axis=1)
        in_range = jnp.all((rows >= 0) & (rows < n), axis=0)  # a traced index cannot be refused
        return in_range & (size - jnp.sum(repeated, axis=0) >= measure.min_conditions)

    def score_draw(draw: tuple[Any, Geometry]) -> Array:
        return jax.lax.map(partial(kernel.score, measure, *draw), jnp.clip(blocks, 0, n - 1))

    def checked() -> Array:
        return jnp.where(each(usable, blocks)[None, :, None], scores, jnp.nan)

    scores = jax.lax.map(score_draw, (prepared, references))  # [draws, blocks, layers, block]
    if on_cpu():  # where the check costs as much as a layer, and a branch nothing
        in_range = (blocks[:, 0].min() >= 0) & (blocks[:, -1].max() < n)
        scores = jax.lax.cond(in_range & jnp.all(blocks[:, 1:] > blocks[:, :-1]), lambda: scores, checked)
    else:
        scores = checked()
    return scores.swapaxes(1, 2).reshape(len(scores), scores.shape[2], -1)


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
    draws, depth = layers.batch_shape
    shape = Shape(draws, depth, layers.n, size, count, permuted, on_cpu(), traced)
    kernel = choose_kernel(measure, layers, references, shape)
    budget, most = (CPU_BLOCK_BYTES, CPU_BLOCK) if on_cpu() else (ACCELERATOR_BLOCK_BYTES, ACCELERATOR_BLOCK)
    fitting = max(kernel.least_block, budget // kernel.footprint(layers, references, shape))
    whole = fitting // 8 * 8 or fitting  # whole vectors, where there is room
    return kernel, min(whole, most, count)


def score_traced(
    measure: Measure, layers: Geometry, references: Geometry, subsets: Array, permuted: bool
) -> Array:
    """Reduced layers [draws, layers] and references [draws] to scores [draws, layers, count], at once."""
    count, size = subsets.shape
    if size < measure.min_conditions:
        return jnp.full((*layers.batch_shape, count), jnp.nan, layers.values.dtype)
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
            return jnp.where(jnp.all(rows == subsets, axis=1)[None, None], scores, jnp.nan)
    kernel, block = plan(measure, layers, references, count, size, permuted, traced=True)
    blocks = jnp.pad(subsets, ((0, -count % block), (0, 0)), mode="edge").reshape(-1, block, size)
    prepared = prepare(layers, references, kernel=kernel)
    return score_blocks(measure, prepared, references, blocks, kernel=kernel)[..., :count]
