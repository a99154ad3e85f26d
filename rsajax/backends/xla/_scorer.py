"""Spans of rows to scores or to a digest on the host, from all local devices."""

from collections.abc import Callable, Iterator
from functools import reduce
from threading import Lock
from typing import Any, TypeVar

import jax
import numpy as np

from rsajax._threads import stop_if_abandoned
from rsajax.arrays._platform import on_cpu, worker_count
from rsajax.arrays._precision import computing
from rsajax.backends._digest import CHANGES, Digest, merge
from rsajax.backends._seam import Work
from rsajax.backends.xla._chunk import run_chunk
from rsajax.backends.xla._plan import memory_budget
from rsajax.backends.xla._sampling import Given
from rsajax.backends.xla._setup import Setup

UNDER_WAY = 3  # chunks in flight on an accelerator: being read, running, and queued
Found = TypeVar("Found")


class XlaScorer:
    """Each worker dispatches a chunk and then waits for it, so the device has the next before one is read."""

    def __init__(self, work: Work) -> None:
        with computing(built_in=False):
            self._setup, self._lock = Setup(work, memory_budget()), Lock()
        layout = self._setup.layout
        self.length, self.workers = layout.stride * layout.devices, worker_count() if on_cpu() else UNDER_WAY
        self.kernels = {plan.kernel.name for plan in layout.plans}

    def _chunks(self, setup: Setup, start: int, stop: int) -> Iterator[tuple[int, dict[str, Any]]]:
        """What each run sends back, with the first row of its chunk."""
        layout, length = setup.layout, setup.layout.stride * setup.layout.devices
        with self._lock:
            inputs = setup.inputs
        for first in range(start, stop, length):
            stop_if_abandoned()
            last, sent = min(first + length, stop), inputs
            if inputs.source is None:
                rows = setup.work.rows.between(first, last).astype(np.int32)
                rows = np.pad(rows, ((0, length - len(rows)), (0, layout.slots - rows.shape[1])), "edge")
                sent = inputs._replace(source=setup.placed(Given(rows, np.int64(first))))
            span = setup.placed(np.array([first, last], np.int64))
            found = run_chunk(sent, span, None, layout=layout)
            flags, found = found.pop("flags", None), jax.device_get(found)
            yield first, found
            if unsure := int(np.max(found.get("unsure", 0))):
                again = run_chunk(sent._replace(prepared=None), span, flags, layout=setup.redoing(unsure))
                yield first, jax.device_get(again)

    def _within_memory(self, work: Callable[[Setup], Found]) -> Found:
        """If a device still runs out of memory, halve the block and the budget, and try again."""
        with computing(built_in=False):
            while True:
                try:
                    return work(setup := self._setup)
                except (jax.errors.JaxRuntimeError, ValueError) as error:
                    if "RESOURCE_EXHAUSTED" not in str(error):
                        raise
                    if all(plan[1:] == (1, 1, 1, 1) for plan in setup.layout.plans) or setup.budget < 2**10:
                        raise MemoryError(
                            "the device ran out of memory even for one subset at a time; "
                            "free some of it, or use fewer conditions, layers or draws"
                        ) from error
                with self._lock:
                    if self._setup is setup:  # or another worker has already done it
                        self._setup = Setup(setup.work, setup.budget // 2, max(1, setup.layout.block // 2))

    def fill(self, start: int, scores: np.ndarray) -> None:
        def work(setup: Setup) -> None:
            for first, found in self._chunks(setup, start, start + scores.shape[-1]):
                for device, part in enumerate(found["scores"]):
                    if "numbers" in found:
                        numbers = found["numbers"][device]
                        scores[..., numbers[numbers >= 0] - start] = part[..., numbers >= 0][:, setup.cells]
                    else:
                        out = scores[..., first - start + device * part.shape[-1] :][..., : part.shape[-1]]
                        out[...] = part[:, setup.cells, : out.shape[-1]]

        self._within_memory(work)

    def digest(self, start: int, stop: int) -> Digest:
        summary = self._setup.work.summary
        assert summary

        def work(setup: Setup) -> Digest:
            digests = (
                {
                    key: values[device, : len(summary.series)].astype(
                        np.int64 if values.dtype.kind == "i" else float
                    )
                    for key, values in found["digest"].items()
                    if summary.observed or key in CHANGES
                }
                for _, found in self._chunks(setup, start, stop)
                for device in range(setup.layout.devices)
            )
            return reduce(merge, digests)

        return self._within_memory(work)
