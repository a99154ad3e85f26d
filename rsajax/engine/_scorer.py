"""The core on concrete inputs: float64 scores on the host, a chunk at a time, from all local devices."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rsajax.data._processes import worker_count
from rsajax.engine import _core
from rsajax.engine._job import even_step
from rsajax.engine._kernels._kernel import Kernel
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._platform import on_cpu
from rsajax.measures._precision import float64

CHUNK_BLOCKS = 32  # for each device: enough work to hide a dispatch, little enough to share out
CHUNK_SCORES = 2**22
BY_BLOCK, BY_SUBSET, WHOLE = PartitionSpec("subsets"), PartitionSpec(None, None, "subsets"), PartitionSpec()


@cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("subsets",))


def _score_sharded(
    kernel: Kernel, measure: Measure, prepared: Any, references: Geometry, blocks: Array
) -> Array:
    """Each device takes its own blocks, and none waits for another."""
    score = partial(_core.score_blocks, kernel)
    specs = WHOLE, WHOLE, WHOLE, BY_BLOCK
    sharded = jax.shard_map(score, mesh=_mesh(), in_specs=specs, out_specs=BY_SUBSET, check_vma=False)
    return sharded(measure, prepared, references, blocks)


@cache
def _compiled(function: Callable[..., Array]) -> Callable[..., Array]:
    """With AVX-512 where a CPU has it, which XLA would leave unused. A later XLA may not know the option."""
    options = {"xla_cpu_prefer_vector_width": 512}
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        options = {}
    return jax.jit(function, static_argnames="kernel", compiler_options=options)


class Scorer:
    """For reduced layers [draws, layers] and references [draws], a function of rows to their scores.

    A chunk depends on no other, so several threads may call it. Up to `length` rows compile once.
    """

    def __init__(
        self, measure: Measure, layers: Geometry, references: Geometry, count: int, size: int, permuted: bool
    ) -> None:
        self._batch, self._undefined = layers.batch_shape, size < measure.min_conditions
        self._kernel, self._block = _core.plan(
            measure, layers, references, count, size, permuted, traced=False
        )
        blocks = -(-count // self._block)
        self._devices = jax.local_device_count() if blocks > 1 and not self._kernel.on_host else 1
        most = min(
            CHUNK_BLOCKS // self._batch[0], CHUNK_SCORES // (self._block * self._batch[0] * self._batch[1])
        )
        if blocks >= 2 * worker_count() and on_cpu():
            most = even_step(-(-blocks // worker_count()), most)  # so that no core is left idle
        self.length = self._block * self._devices * even_step(-(-blocks // self._devices), most)
        if self._undefined:
            return
        if self._kernel.on_host:
            draws = [
                jax.tree.map(lambda leaf, k=k: np.asarray(leaf)[k], (layers, references))
                for k in range(self._batch[0])
            ]
            self._inputs: Any = (
                measure,
                [self._kernel.prepare(*draw) for draw in draws],
                [own for _, own in draws],
            )
            return
        place = NamedSharding(_mesh(), WHOLE) if self._devices > 1 else None
        with float64():
            self._inputs = jax.device_put(
                (measure, _core.prepare(self._kernel, layers, references), references), place
            )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self._undefined:
            return np.broadcast_to(np.nan, (*self._batch, len(rows)))
        if self._kernel.on_host:
            return self._on_host(rows.astype(np.int32))
        unit = self._block * self._devices
        padded = np.pad(
            rows.astype(np.int32), ((0, max(self.length - len(rows), -len(rows) % unit)), (0, 0)), "edge"
        )
        score = _compiled(_score_sharded if self._devices > 1 else _core.score_blocks)
        with float64(), jax.default_matmul_precision("highest"):
            scores = score(self._kernel, *self._inputs, padded.reshape(-1, self._block, rows.shape[1]))
            return np.asarray(scores)[..., : len(rows)]

    def _on_host(self, rows: np.ndarray) -> np.ndarray:
        measure, prepared, references = self._inputs
        scores = np.empty((*self._batch, len(rows)))
        for start in range(0, len(rows), self._block):
            span = slice(start, start + self._block)
            block = np.pad(rows[span], ((0, self._block - len(rows[span])), (0, 0)), "edge")
            for draw, own in enumerate(zip(prepared, references, strict=True)):
                scores[draw, :, span] = self._kernel.score(measure, *own, block.T)[:, : len(rows[span])]
        distinct = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=1), axis=1), axis=1)
        scores[..., distinct < measure.min_conditions] = np.nan
        return scores
