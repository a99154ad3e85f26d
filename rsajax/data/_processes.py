"""Work shared among the processes of `jax.distributed`, and among the threads of one."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from rsajax.measures._platform import on_cpu

Message = dict[str, Any]  # of arrays
ACCELERATOR_WORKERS = 8  # which copy and summarise results while the device makes more


def is_leader() -> bool:
    """The one process that writes manifests, and that speaks."""
    return jax.process_index() == 0


def exchange(messages: list[Message]) -> list[Message]:
    """Every process's messages, in the order of the processes. All must call it, so it is a barrier too."""
    if jax.process_count() == 1:
        return messages
    from jax.experimental.multihost_utils import process_allgather

    buffer = io.BytesIO()
    np.savez(buffer, **{f"{k}/{key}": value for k, own in enumerate(messages) for key, value in own.items()})
    # As bytes, which no x64 flag can narrow, padded to a power of 2, so that few shapes compile.
    sent = np.frombuffer(buffer.getbuffer(), np.uint8)
    lengths = process_allgather(np.array([len(sent)], np.uint32), tiled=True)
    gathered = process_allgather(np.pad(sent, (0, 2 ** int(lengths.max()).bit_length() - len(sent))))
    received: dict[tuple[int, str], Message] = {}
    for process, (data, length) in enumerate(zip(gathered, lengths, strict=True)):
        for name, value in np.load(io.BytesIO(data[:length].tobytes())).items():
            number, _, key = name.partition("/")
            received.setdefault((process, number), {})[key] = value
    return list(received.values())


def from_leader(**values: Any) -> Message:
    return exchange([values])[0]


def worker_count() -> int:
    """XLA gives a small block one core, so on CPU each core takes its own chunks."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if on_cpu() else min(cores, ACCELERATOR_WORKERS)


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], workers: int) -> Iterator[Any]:
    """An ordered map that runs only a little ahead of its reader."""
    running: deque[Future] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
