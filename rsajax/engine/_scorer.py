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
Score = Callable[[np.ndarray], np.ndarray]  # rows [subsets, size] to scores [draws, layers, subsets]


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
        if not self._undefined:
            self._score = (self._on_host if self._kernel.on_host else self._on_devices)(
                measure, layers, references
            )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self._undefined:
            return np.broadcast_to(np.nan, (*self._batch, len(rows)))
        return self._score(rows.astype(np.int32))

    def _on_devices(self, measure: Measure, layers: Geometry, references: Geometry) -> Score:
        place = NamedSharding(_mesh(), WHOLE) if self._devices > 1 else None
        with float64():
            prepared = _core.prepare(self._kernel, layers, references)
            inputs = jax.device_put((measure, prepared, references), place)
        compiled = _compiled(_score_sharded if self._devices > 1 else _core.score_blocks)
        kernel, block, length, unit = self._kernel, self._block, self.length, self._block * self._devices

        def score(rows: np.ndarray) -> np.ndarray:
            padded = np.pad(rows, ((0, max(length - len(rows), -len(rows) % unit)), (0, 0)), "edge")
            with float64(), jax.default_matmul_precision("highest"):
                scores = compiled(kernel, *inputs, padded.reshape(-1, block, rows.shape[1]))
                return np.asarray(scores)[..., : len(rows)]

        return score

    def _on_host(self, measure: Measure, layers: Geometry, references: Geometry) -> Score:
        kernel, block, batch = self._kernel, self._block, self._batch
        draws = [
            jax.tree.map(lambda leaf, k=k: np.asarray(leaf)[k], (layers, references)) for k in range(batch[0])
        ]
        inputs = [(kernel.prepare(own, reference), reference) for own, reference in draws]

        def score(rows: np.ndarray) -> np.ndarray:
            scores = np.empty((*batch, len(rows)))
            for start in range(0, len(rows), block):
                span = slice(start, start + block)
                padded = np.pad(rows[span], ((0, block - len(rows[span])), (0, 0)), "edge")
                for draw, own in enumerate(inputs):
                    scores[draw, :, span] = kernel.score(measure, *own, padded.T)[:, : len(rows[span])]
            distinct = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=1), axis=1), axis=1)
            scores[..., distinct < measure.min_conditions] = np.nan
            return scores

        return score
