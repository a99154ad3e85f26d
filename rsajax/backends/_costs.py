"""What the native kernels cost, roughly, on one core with AVX-512. It picks a kernel and sizes a chunk."""

from math import inf, log2
from typing import NamedTuple

from rsajax._allowance import memory_bytes
from rsajax._threads import core_count
from rsajax.arrays._pairs import pair_count
from rsajax.backends._families import Family, native_family
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._measure import Measure

LEAST_TASK = 500_000  # nanoseconds of work that make a thread worth starting
SCRATCH_BYTES = 2**31  # working memory of all threads together
NETWORK_SIZE = 256  # a sorting network takes up to 2**15 pairs
UNTABLED_SIZE = 512  # the largest subset whose distances a kernel finds from the features
RANKED_SIZE = 1024  # the largest subset whose pairs a kernel ranks
SUMS_SIZE = 2048  # the largest subset whose pairs a kernel sums over
MOST_COORDINATES = 2**17  # of a subset that a kernel reads as points, on both sides together
LANES = 8
MOST_PAIRS = 2**23  # the most pairs in a kernel's working memory


class Cost(NamedTuple):
    nanoseconds: float  # for one row, draw and reference
    kernel: str
    scratch: int = 0  # bytes for each thread

    def workers(self) -> int:
        return max(1, min(core_count(), min(SCRATCH_BYTES, memory_bytes() // 4) // max(self.scratch, 1)))


def sorting(values: int) -> float:
    uncached = max(1, values / 2**13) ** 0.5
    return values * min(2 + 0.05 * log2(values) ** 2, 9) * uncached


def most_size(family: Family) -> int:
    """The largest subset whose pairs the family's kernel takes; 0 if none reads pairs alone."""
    if family.name == "concordances" or family.statistic in ("soft-spearman", "rbf"):
        return NETWORK_SIZE
    if family.name in ("neighbours", "neighbourhoods") or family.statistic.startswith("whitened-"):
        return UNTABLED_SIZE
    if family.statistic in ("spearman", "rho-a"):
        return RANKED_SIZE
    return SUMS_SIZE if family.name in ("cosines", "alignment") else 0


def always_reduced(measure: Measure) -> int:
    """Up to so many conditions, all distances cost no more than one score of them all from the features."""
    return UNTABLED_SIZE if is_linear_cka(measure) else max(NETWORK_SIZE, most_size(native_family(measure)))


def rank_cost(layers: int, n: int, size: int, count: int, standardized: bool) -> Cost:
    """The cheaper way to Spearman's rho: ranking each subset, or walking the inventory's sorted pairs."""
    walked, within = pair_count(n), pair_count(size)
    ranking = sorting(within) * LANES / min(count, LANES) if size <= RANKED_SIZE else inf
    lanes = 32 if within <= 73 else 16 if within <= 2953 else 4
    step = 0.5 if walked < 2**14 else 1.5 if walked < 2**18 else 6  # as the table outgrows each cache
    scan = (layers + 3) * walked * step / min(lanes, count) + (ranking if standardized else 0)
    scan += (layers + 1) * walked * 4 * log2(walked) / count
    return min(
        Cost(scan if walked <= MOST_PAIRS else inf, "rank scan", 192 * walked),
        Cost((layers + 1) * ranking, "cosines"),
    )
