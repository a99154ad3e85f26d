"""Work shared among the threads of one process. NumPy, XLA and the native library all release the GIL."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any

# In a worker: whether its reader has given up. The native library reads it too.
_ABANDONED: ContextVar[ctypes.c_int | None] = ContextVar("abandoned", default=None)
abandoned_flag = _ABANDONED.get


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stop_if_abandoned() -> None:
    """Ctrl-C reaches the main thread alone, so a worker calls this between the steps of a long task."""
    if abandoned_flag():
        raise CancelledError


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], workers: int) -> Iterator[Any]:
    """An ordered map that runs only a little ahead of its reader. A worker's own map starts no threads."""
    if abandoned_flag() is not None or (isinstance(items, Sized) and len(items) == 1):
        for item in items:
            stop_if_abandoned()
            yield function(item)
        return
    abandoned = ctypes.c_int()
    running: deque[Future] = deque()

    def work(item: Any) -> Any:
        _ABANDONED.set(abandoned)
        stop_if_abandoned()
        return function(item)

    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                running.append(pool.submit(copy_context().run, work, item))
                if len(running) > workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            abandoned.value = 1


def interruptibly(work: Callable[[], Any]) -> Any:
    """In a worker, so that the main thread is free to hear Ctrl-C during a long native call."""
    (result,) = in_threads(lambda _: work(), iter([None]), 1)
    return result


def even_step(total: int, most: int) -> int:
    """The smallest step that covers `total` in as few batches as a step of `most` would."""
    return -(-total // -(-total // max(1, most)))
