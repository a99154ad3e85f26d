"""The compiled core: draws × layers × subsets, in blocks that fit a cache."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine._kernels import choose_kernel
from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.measures._geometry import Geometry, Points, map_batch, over_defined
from rsajax.measures._measure import Measure
from rsajax.measures._platform import each, on_cpu
from rsajax.measures._procrustes import Procrustes, narrowed

STANDARDIZATIONS = (None, "inventory", "subset")
CPU_BLOCK, CPU_BLOCK_BYTES = 264, 2**21  # not 256 subsets, whose rows would share cache sets
ACCELERATOR_BLOCK, ACCELERATOR_BLOCK_BYTES = 2**18, 2**29


@partial(jax.jit, static_argnames=("index", "standardize", "narrow"))
def reduce_side(
    measure: Measure, side: Geometry, index: int, standardize: str | None = None, narrow: bool = False
) -> Geometry:
    """Shrink a batch of layers (index 0) or of references (index 1) to what the measure reads.

    With `narrow`, Procrustes' layers are narrowed at once, rather than by a kernel that needs it.
    """
    if standardize is not None:
        side = Points(side.values, side.keep, standardize=True)
    if standardize == "subset":
        return side  # its distances depend on the subset
    reduce = partial(measure._reduce, index=index)
    if narrow and index == 0 and isinstance(measure, Procrustes) and isinstance(side, Points):
        return map_batch(partial(over_defined, lambda item: narrowed(reduce(item))), side)
    if index == 0 and measure.nan_policy == "raise" and side.keep is None:
        return map_batch(reduce, side)  # nothing is undefined, so the layers need no copy
    return replace(map_batch(partial(over_defined, reduce), side), keep=side.keep if index else None)


@partial(jax.jit, static_argnames="kernel")
def prepare(kernel: Kernel, layers: Geometry, references: Geometry) -> Any:
    return jax.vmap(kernel.prepare)(layers, references)


def score_blocks(
    kernel: Kernel, measure: Measure, prepared: Any, references: Geometry, blocks: Array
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
    return kernel, min(whole, count) if kernel.on_host else min(whole, most, count)


def score_traced(
    measure: Measure, layers: Geometry, references: Geometry, subsets: Array, permuted: bool
) -> Array:
    """Reduced layers [draws, layers] and references [draws] to scores [draws, layers, count], at once."""
    count, size = subsets.shape
    if size < measure.min_conditions:
        return jnp.full((*layers.batch_shape, count), jnp.nan, layers.values.dtype)
    kernel, block = plan(measure, layers, references, count, size, permuted, traced=True)
    blocks = jnp.pad(subsets, ((0, -count % block), (0, 0)), mode="edge").reshape(-1, block, size)
    score = jax.jit(score_blocks, static_argnames="kernel")
    return score(kernel, measure, prepare(kernel, layers, references), references, blocks)[..., :count]
