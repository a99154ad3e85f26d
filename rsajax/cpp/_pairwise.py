"""The loops that the definitions need beyond NumPy. Leading axes are a batch."""

import numpy as np

from rsajax._threads import core_count, even_step, in_threads
from rsajax.cpp._library import call, library, packed

LEAST_TERMS, MOST_TERMS = 2**23, 2**28  # per task: enough to be worth a thread, few enough for Ctrl-C
PANEL = 16  # rows that the widest build takes together


def pair_sums(term: str, x: np.ndarray, z: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray:
    """For x and z [..., n, d] and weights [..., d], each pair's sum over the columns: [..., pairs]."""
    *batch, n, d = x.shape
    sides = [
        None if side is None else packed(side).reshape(-1, *side.shape[len(batch) :])
        for side in (x, z, weights)
    ]
    count, pairs = int(np.prod(batch)), n * (n - 1) // 2
    sums, function = np.empty((count, pairs)), library().rsajax_pair_sums
    terms = min(max(count * pairs * d // (4 * core_count()), LEAST_TERMS), MOST_TERMS)
    items = even_step(count, terms // max(pairs * d, 1))
    rows = n if pairs * d <= terms else PANEL * max(1, terms // (PANEL * n * d))

    def add(task: tuple[int, int]) -> None:
        span, start = slice(task[0], task[0] + items), task[1]
        parts = (None if side is None else side[span] for side in sides)
        call(function, term, *parts, len(sums[span]), n, d, start, min(start + rows, n), sums[span])

    tasks = [(first, start) for first in range(0, count, items) for start in range(0, n, rows)]
    list(in_threads(add, tasks, core_count()))
    return sums.reshape(*batch, pairs).astype(x.dtype, copy=False)


def means(x: np.ndarray, rows: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means [draws, n, d] of n groups. `rows` lists their rows of x, and `counts` their sizes."""
    n, d = len(counts), x.shape[1]
    found, step = np.empty((len(weights), n, d)), max(1, n * MOST_TERMS // 4 // (weights.size * d))
    given = packed(x), d, packed(rows, np.int64), np.cumsum([0, *counts], dtype=np.int64), n, packed(weights)

    def add(start: int) -> None:
        call(library().rsajax_means, *given, len(weights), start, min(start + step, n), found)

    list(in_threads(add, range(0, n, step), core_count()))
    return found


def balances(values: np.ndarray) -> np.ndarray:
    """Along the last axis: how many values are below each, less how many are above it."""
    values, keys, found = packed(values), np.empty(values.shape, np.int64), np.empty(values.shape, np.int32)
    shape = values.size // values.shape[-1], values.shape[-1]
    call(library().rsajax_rank_keys, values, *shape, keys)
    keys.sort()
    call(library().rsajax_balances, values, keys, *shape, found)
    return found


def concordances(a: np.ndarray, b: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Of the kept values: concordant less discordant pairs, and each side's untied pairs, [..., 3]."""
    counts, ranks = np.empty((*a.shape[:-1], 3), np.int64), balances(np.where(keep, [a, b], np.inf))
    call(library().rsajax_concordances, *ranks, packed(keep, bool), counts.size // 3, a.shape[-1], counts)
    return counts
