"""The core on concrete inputs: float64 scores on the host, a chunk at a time, from all local devices."""

from functools import cache, partial
from math import prod
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rsajax._threads import even_step
from rsajax.backends.xla import _core
from rsajax.backends.xla._kernels._kernel import Kernel
from rsajax.measures._arrays import compiled
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._platform import on_cpu, worker_count
from rsajax.measures._precision import computing

CHUNK_BLOCKS = 32  # for each device: enough work to hide a dispatch, little enough to share out
CHUNK_SCORES = 2**22
BY_BLOCK, BY_SUBSET, WHOLE = PartitionSpec("subsets"), PartitionSpec(*[None] * 3, "subsets"), PartitionSpec()


@cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("subsets",))


@compiled
def _score_sharded(
    measure: Measure, prepared: Any, references: Geometry, blocks: Array, *, kernel: Kernel
) -> Array:
    """Each device takes its own blocks, and none waits for another."""
    score = partial(_core.score_blocks, kernel=kernel)
    specs = WHOLE, WHOLE, WHOLE, BY_BLOCK
    sharded = jax.shard_map(score, mesh=_mesh(), in_specs=specs, out_specs=BY_SUBSET, check_vma=False)
    return sharded(measure, prepared, references, blocks)


class Scorer:
    """Up to `length` rows compile once."""

    def __init__(
        self, measure: Measure, layers: Geometry, references: Geometry, count: int, size: int, permuted: bool
    ) -> None:
        items, depth = prod(references.batch_shape), layers.batch_shape[1]
        self._undefined = size < measure.min_conditions
        self._kernel, self._block = _core.plan(
            measure, layers, references, count, size, permuted, traced=False
        )
        blocks, self.workers = -(-count // self._block), worker_count()
        self._devices = jax.local_device_count() if blocks > 1 else 1
        most = min(CHUNK_BLOCKS // items, CHUNK_SCORES // (self._block * items * depth))
        if blocks >= 2 * self.workers and on_cpu():
            most = even_step(-(-blocks // self.workers), most)  # so that no core is left idle
        self.length = self._block * self._devices * even_step(-(-blocks // self._devices), most)
        if not self._undefined:
            place = NamedSharding(_mesh(), WHOLE) if self._devices > 1 else None
            with computing(built_in=False):
                prepared = _core.prepare(layers, references, kernel=self._kernel)
                self._inputs = jax.device_put((measure, prepared, references), place)

    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> None:
        if self._undefined:
            scores[...] = np.nan
            return
        padding = max(self.length - len(rows), -len(rows) % (self._block * self._devices))
        blocks = np.pad(rows.astype(np.int32), ((0, padding), (0, 0)), "edge")
        score = _score_sharded if self._devices > 1 else _core.score_blocks
        with computing(built_in=False):
            found = score(*self._inputs, blocks.reshape(-1, self._block, rows.shape[1]), kernel=self._kernel)
            scores[...] = np.asarray(found)[..., : len(rows)]
