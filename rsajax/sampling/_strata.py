"""Orders that stay within strata, and subsets that are balanced over them."""

from collections.abc import Iterator, Mapping
from itertools import permutations, product
from math import factorial, prod
from typing import Any, NamedTuple

import numpy as np

from rsajax.arrays._checks import check_integer
from rsajax.backends._seam import Recipe, Rows
from rsajax.sampling._draws import (
    MOST_PERMUTED,
    check_permutations,
    draw_permutations,
    is_exhaustive,
    random_orders,
)
from rsajax.sampling._random import name_words, random_table

Members = dict[Any, list[int]]  # by stratum, its rows. Strata may overlap, and need not cover all rows
WITHIN, WITHOUT = "within", "without"
BLOCK_WORDS = 2**20


class Part(NamedTuple):
    """The conditions within a stratum, or those without it."""

    stratum: Any
    inventory: str
    rows: tuple[int, ...]


def parts_of(members: Mapping[Any, list[int]], n: int) -> Iterator[Part]:
    for name, rows in members.items():
        yield Part(name, WITHIN, tuple(sorted(rows)))
        yield Part(name, WITHOUT, tuple(np.delete(np.arange(n), rows).tolist()))


def members_among(members: Members, rows: np.ndarray) -> Members:
    """For an inventory of just those rows."""
    found = {name: np.flatnonzero(np.isin(rows, held)).tolist() for name, held in members.items()}
    return {name: held for name, held in found.items() if held}


def blocks_of(members: Members, n: int) -> np.ndarray:
    """A number for each row, shared by those that are in just the same strata. No name or order sways it."""
    if not members:
        return np.zeros(n, int)
    marks = np.transpose([np.isin(np.arange(n), rows) for rows in members.values()])
    _, first, blocks = np.unique(marks, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[blocks]


def _all_orders(blocks: np.ndarray) -> int:
    return prod(factorial(min(size, 21)) for size in np.bincount(blocks).tolist())


def has_few_orders(blocks: np.ndarray, count: int) -> bool:
    """Whether all the orders within blocks are no more than the observed one and `count` others."""
    return _all_orders(blocks) <= count + 1


def order_count(blocks: np.ndarray, count: int) -> int:
    return min(_all_orders(blocks), count + 1)


def orders_within(seed: np.ndarray, blocks: np.ndarray, count: int) -> Rows:
    """As `draw_permutations`, but each row changes places only with those of its block."""
    check_integer("permutations", count, 1)
    n, places = len(blocks), np.argsort(blocks, kind="stable")
    if is_exhaustive(n, count) and not blocks.any():
        return Rows.listed(draw_permutations(seed, n, count), permuted=True)
    if has_few_orders(blocks, count) and _all_orders(blocks) * n <= MOST_PERMUTED:
        each = (permutations(rows) for rows in np.split(places, np.cumsum(np.bincount(blocks))[:-1]))
        grouped = np.array([np.concatenate(choice) for choice in product(*each)], np.int32)
        return Rows.listed(grouped[:, np.argsort(places)], permuted=True)
    check_permutations(n, count)

    def between(start: int, stop: int) -> np.ndarray:
        free = random_orders(seed, "permutations", n, start, stop)
        if not blocks.any():
            return free
        return np.take_along_axis(free, np.argsort(blocks[free], kind="stable"), axis=1)[
            :, np.argsort(places)
        ]

    stream, within = np.stack([seed, name_words("permutations")]), blocks if blocks.any() else None
    return Rows(n, count + 1, between, Recipe(stream, n, count + 1, "orders", within), permuted=True)


def balanced_subsets(seed: np.ndarray, blocks: np.ndarray, size: int, start: int, stop: int) -> np.ndarray:
    """The blocks take turns to give a condition, in a random order, until they run out."""
    n, counts = len(blocks), np.bincount(blocks)
    turns = np.arange(n) - np.repeat(np.cumsum(counts) - counts, counts)
    subsets, step = np.empty((stop - start, size), np.int32), max(1, BLOCK_WORDS // n)
    for first in range(start, stop, step):
        streams = {f"balanced subsets/{size}": n, f"balanced turns/{size}": len(counts)}
        words = random_table(seed, streams, range(first, min(first + step, stop))).astype(np.int64)
        shuffled = np.argsort(blocks << 32 | words[:, :n], kind="stable")
        taken = np.argsort(turns << 32 | words[:, n + np.sort(blocks)], kind="stable")[:, :size]
        subsets[first - start :][: len(words)] = np.sort(np.take_along_axis(shuffled, taken, axis=1))
    return subsets
