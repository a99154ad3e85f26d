"""The threads that are kept between calls."""

import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rsajax._threads import _IDLE, in_threads


def total(_=None):
    return sum(in_threads(abs, range(-9, 0), 2))


def test_later_calls_start_no_threads():
    meeting = threading.Barrier(2, timeout=20)

    def thread_of(_):
        meeting.wait()
        return threading.current_thread()

    assert set(in_threads(thread_of, range(2), 2)) == set(in_threads(thread_of, range(2), 2))


def test_a_call_that_all_the_workers_wait_for_gets_workers_of_its_own():
    with ThreadPoolExecutor(2) as others:
        assert list(in_threads(lambda _: others.submit(total).result(20), range(4), 2)) == [45] * 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_its_own_threads():
    total()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(total).get(20) == 45


def test_threads_outlive_a_map_that_is_collected_unfinished():
    cycle = [in_threads(abs, range(3), 7)]
    next(cycle[0])
    cycle.append(cycle)
    del cycle
    gc.collect()
    time.sleep(0.1)  # workers that were told to leave have done so
    (pool,) = _IDLE[7]
    assert pool.submit(abs, -1).result(5) == 1
