"""The compiled core: draws × layers × subsets, in blocks that fit a cache and chunks that bound memory."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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
from rsajax.measures._precision import float64

STANDARDIZATIONS = (None, "inventory", "subset")
CPU_BLOCK, CPU_BLOCK_BYTES = 136, 2**20  # not 128 subsets, whose rows would share cache sets
ACCELERATOR_BLOCK, ACCELERATOR_BLOCK_BYTES = 2**16, 2**27
CHUNK_BLOCKS = 64  # enough work to hide a dispatch, little enough to share out and to interrupt


@partial(jax.jit, static_argnames=("index", "standardize"))
def reduce_side(measure: Measure, side: Geometry, index: int, standardize: str | None = None) -> Geometry:
    """Shrink a batch of layers (index 0) or of references (index 1) to what the measure reads."""
    if standardize is not None:
        side = Points(side.values, side.keep, standardize=True)
    if standardize == "subset":
        return side  # its distances depend on the subset
    reduce = partial(measure._reduce, index=index)
    if index == 0 and measure.nan_policy == "raise" and side.keep is None:
        return map_batch(reduce, side)  # nothing is undefined, so the layers need no copy
    return replace(map_batch(partial(over_defined, reduce), side), keep=side.keep if index else None)


@partial(jax.jit, static_argnames="kernel")
def _prepare(kernel: Kernel, layers: Geometry) -> Any:
    return jax.vmap(kernel.prepare)(layers)


@partial(jax.jit, static_argnames="kernel")
def _score_blocks(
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

    scores = jax.lax.map(score_draw, (prepared, references))  # [draws, blocks, layers, block]
    ascending = (
        jnp.all(blocks[:, 1:] > blocks[:, :-1]) & (blocks[:, 0].min() >= 0) & (blocks[:, -1].max() < n)
    )
    scores = jax.lax.cond(
        ascending,
        lambda: scores,
        lambda: jnp.where(jax.lax.map(usable, blocks)[None, :, None], scores, jnp.nan),
    )
    return scores.swapaxes(1, 2).reshape(len(scores), scores.shape[2], -1)


def _plan(
    measure: Measure, layers: Geometry, references: Geometry, subsets: Any, permuted: bool
) -> tuple[Kernel, int]:
    """The kernel for this work, and how many subsets it takes at a time."""
    count, size = subsets.shape
    draws, depth = layers.batch_shape
    shape = Shape(draws, depth, layers.n, size, count, permuted)
    kernel = choose_kernel(measure, layers, references, shape)
    budget, most = (CPU_BLOCK_BYTES, CPU_BLOCK) if _on_cpu() else (ACCELERATOR_BLOCK_BYTES, ACCELERATOR_BLOCK)
    fitting = max(1, budget // kernel.footprint(layers, references, shape))
    return kernel, min(fitting // 8 * 8 or fitting, most, count)  # whole vectors, where there is room


def _on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _workers() -> int:
    """XLA gives a small block one core, so on CPU each core takes its own chunks."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if _on_cpu() else 2


def _pad_rows(subsets: Any, rows: int) -> Any:
    return subsets[np.minimum(np.arange(rows), len(subsets) - 1)]


def score_traced(
    measure: Measure, layers: Geometry, references: Geometry, subsets: Array, permuted: bool
) -> Array:
    """Reduced layers [draws, layers] and references [draws] to scores [draws, layers, count], at once."""
    count, size = subsets.shape
    if size < measure.min_conditions:
        return jnp.full((*layers.batch_shape, count), jnp.nan, layers.values.dtype)
    kernel, block = _plan(measure, layers, references, subsets, permuted)
    blocks = jnp.pad(subsets, ((0, -count % block), (0, 0)), mode="edge").reshape(-1, block, size)
    return _score_blocks(kernel, measure, _prepare(kernel, layers), references, blocks)[..., :count]


def score_chunks(
    measure: Measure, layers: Geometry, references: Geometry, subsets: np.ndarray, permuted: bool
) -> Iterator[tuple[slice, np.ndarray]]:
    """The same scores in float64 on the host, a range of subsets at a time and in order.

    A chunk depends on no other, so the caller may keep it, fold it into a summary or save it.
    """
    count, size = subsets.shape
    if size < measure.min_conditions:
        yield slice(0, count), np.broadcast_to(np.nan, (*layers.batch_shape, count))
        return
    with float64():
        kernel, block = _plan(measure, layers, references, subsets, permuted)
        prepared = _prepare(kernel, layers)
    # Equal chunks compile once, and waste little on padding.
    blocks = -(-count // block)
    chunks = -(-blocks // max(1, CHUNK_BLOCKS // layers.batch_shape[0]))
    length = block * -(-blocks // chunks)

    def score(start: int) -> tuple[slice, np.ndarray]:
        rows = subsets[start : start + length]
        padded = _pad_rows(rows, length).astype(np.int32).reshape(-1, block, size)
        with float64():
            scores = np.asarray(_score_blocks(kernel, measure, prepared, references, padded))
        return slice(start, start + len(rows)), scores[..., : len(rows)]

    if count <= length:
        yield score(0)
        return
    workers = _workers()
    running: deque[Future] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, count, length):
            running.append(pool.submit(score, start))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
