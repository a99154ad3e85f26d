"""What the native kernels cost, roughly, on one core with AVX-512. It picks a kernel and sizes a chunk."""

from math import inf, log2
from typing import NamedTuple

from rsajax._threads import core_count
from rsajax.arrays._pairs import pair_count

LEAST_TASK = 500_000  # nanoseconds of work that make a thread worth starting
SCRATCH_BYTES = 2**31  # working memory of all threads together
NETWORK_SIZE = 256  # a sorting network takes up to 2**15 pairs
SUMS_SIZE = 2048  # the largest subset whose pairs a kernel sums over
MOST_PAIRS = 2**23  # the most pairs in a kernel's working memory


class Cost(NamedTuple):
    nanoseconds: float  # for one row, draw and reference
    kernel: str
    scratch: int = 0  # bytes for each thread

    def workers(self) -> int:
        return max(1, min(core_count(), SCRATCH_BYTES // max(self.scratch, 1)))


def sorting(values: int) -> float:
    return values * (2 + 0.05 * log2(values) ** 2)


def rank_cost(layers: int, n: int, size: int, count: int, standardized: bool) -> Cost:
    """The cheaper way to Spearman's rho: ranking each subset, or walking the inventory's sorted pairs."""
    walked, within = pair_count(n), pair_count(size)
    ranking = sorting(within) if size <= NETWORK_SIZE else inf
    lanes = 32 if within <= 73 else 16 if within <= 2953 else 4
    step = 0.5 if walked < 2**14 else 1.5 if walked < 2**18 else 6  # as the table outgrows each cache
    scan = (layers + 3) * walked * step / min(lanes, count) + (ranking if standardized else 0)
    scan += (layers + 1) * walked * 4 * log2(walked) / count
    return min(
        Cost(scan if walked <= MOST_PAIRS else inf, "rank scan", 192 * walked),
        Cost((layers + 1) * ranking, "cosines"),
    )
