"""The program for a chunk of rows: one loop that makes a block of them, scores it, and folds the scores.

The loop has a fixed length and no branch, so a device runs it to its end without asking the host. Each device
takes its own rows, and none waits for another.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from rsajax.arrays._namespace import compiled
from rsajax.backends.xla import _folding
from rsajax.backends.xla._core import Plan, flagged, has_enough, prepare, score_block
from rsajax.backends.xla._kernels._kernel import present
from rsajax.backends.xla._sampling import Drawn, Given, RowSource
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

DEVICES = "devices"


class Layout(NamedTuple):
    """The static settings of the program. A new layout means a new compilation."""

    plans: tuple[Plan, ...]  # for each part
    slots: int
    block: int
    blocks: int  # for each device
    stride: int  # from one device's first row to the next one's
    devices: int

    @property
    def may_be_unsure(self) -> bool:
        return any(plan.kernel.may_be_unsure for plan in self.plans)


class DeviceInputs(NamedTuple):
    measure: Measure
    parts: list[tuple[Side, Side]]  # layers and references
    prepared: list[Any] | None  # None if that is so little work that each chunk may do it
    size: Any  # None if the rows fill their slots
    source: RowSource | None  # None until the rows are given
    series: _folding.SeriesArrays | None


@cache
def mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), (DEVICES,))


def _prepared(parts: list[tuple[Side, Side]], *, plans: tuple[Plan, ...]) -> list[Any]:
    return [prepare(*part, plan=plan) for part, plan in zip(parts, plans, strict=True)]


prepare_parts = compiled(_prepared)


def _on_a_device(layout: Layout, inputs: DeviceInputs, span: Array, redone: Array | None) -> dict[str, Any]:
    measure, parts, prepared, size, source, series = inputs
    assert source
    prepared = prepared or _prepared(parts, plans=layout.plans)
    size = layout.slots if size is None else size
    length = layout.blocks * layout.block
    places = jnp.arange(length) if redone is None else flagged(redone[0], length)
    numbers = (
        span[0]
        + places
        + (layout.stride * jax.lax.axis_index(DEVICES).astype(span.dtype) if layout.devices > 1 else 0)
    )
    numbers = jnp.where((numbers < span[1]) & (places < layout.stride), numbers, -1)

    def step(digest: Any, block: Array) -> tuple[Any, tuple[Any, Any]]:
        subsets = source.rows(jnp.where(block < 0, span[0], block), size, layout.slots)
        if (used := present(layout.slots, size)) is not None:
            subsets = jnp.where(used[:, None], subsets, subsets[:1])
        found = [
            score_block(measure, ready, references, subsets, size, plan)[:, :, : layers.batch_shape[1]]
            for (layers, references), ready, plan in zip(parts, prepared, layout.plans, strict=True)
        ]
        scores = jnp.concatenate([part.reshape(len(part), -1, layout.block) for part in found], axis=1)
        if isinstance(source, Drawn | Given):
            scores = jnp.where(has_enough(measure, subsets)[None, None], scores, jnp.nan)
        unsure = jnp.any(scores < 0, axis=(0, 1)) & (block >= 0) if layout.may_be_unsure else None
        if series is None:
            return None, (scores, unsure)
        counted = block if unsure is None else jnp.where(unsure, -1, block)
        return _folding.fold(digest, series, scores, subsets, counted), (None, unsure)

    layers = parts[0][0]
    start = series and _folding.empty(series, layers.n, layers.batch_shape[0])
    digest, (scores, unsure) = jax.lax.scan(step, start, numbers.reshape(layout.blocks, -1))
    results: dict[str, Any] = (
        {"digest": digest}
        if scores is None
        else {"scores": jnp.moveaxis(scores, 0, 2).reshape(*scores.shape[1:3], -1)}
    )
    if unsure is not None:
        results |= {"flags": unsure.ravel(), "unsure": jnp.sum(unsure)}
    if redone is not None and scores is not None:
        results["numbers"] = numbers
    return jax.tree.map(lambda leaf: leaf[None], results)


@partial(compiled, is_outermost=True)
def run_chunk(inputs: DeviceInputs, span: Array, redone: Array | None, *, layout: Layout) -> dict[str, Any]:
    """The rows of a span, or those that an earlier run flagged. Every result has a row for each device.

    It gives their `scores` [draws, cells, rows] or their `digest`. A subset with an unsure score is in no
    digest: it is among the `flags`, which `unsure` counts.
    """
    run, apart, whole = partial(_on_a_device, layout), PartitionSpec(DEVICES), PartitionSpec()
    if layout.devices > 1:
        run = jax.shard_map(
            run, mesh=mesh(), in_specs=(whole, whole, apart), out_specs=apart, check_vma=False
        )
    return run(inputs, span, redone)
