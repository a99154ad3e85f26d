"""Small samples of orders and subsets, for chance levels, the luck of layers and the jackknife.

They have a seed of their own, so that the user's seed moves no gap.
"""

from functools import cache, lru_cache, partial
from math import comb

import numpy as np

from rsajax.backends._seam import Recipe, Rows
from rsajax.sampling._random import name_words, random_table, seed_words
from rsajax.sampling._subsets import sampled_subsets

SEED = np.asarray(seed_words(0))
FEWEST_ORDERS, MOST_ORDERS = 4, 64
FEWEST_LEFT_OUT, MOST_PAIRS = 256, 128


def order_count(n: int) -> int:
    """A power of 2. With more conditions a shuffle costs more, and its score varies less."""
    return int(np.clip(2 ** (12 - n.bit_length()), FEWEST_ORDERS, MOST_ORDERS))


@lru_cache(4)
def chance_orders(n: int, count: int) -> np.ndarray:
    """[count, n]"""
    orders = np.argsort(random_table(SEED, {"chance": n}, range(count)), kind="stable").astype(np.int32)
    orders.flags.writeable = False
    return orders


def pilot_subsets(n: int, size: int, count: int) -> Rows:
    if size == n:  # sampling takes size² steps
        return Rows.listed(np.tile(np.arange(n, dtype=np.int32), (count, 1)), one_off=True)
    recipe = Recipe(np.stack([SEED, name_words(f"subsets/{size}")]), size, count)
    return Rows(size, count, partial(sampled_subsets, SEED, n, size), recipe, one_off=True)


def left_out(n: int, draws: int) -> np.ndarray:
    """The conditions that a jackknife leaves out in turn: all, unless they far outnumber the draws."""
    return np.sort(chance_orders(n, 1)[0, : max(draws, FEWEST_LEFT_OUT)])


@cache
def left_out_pairs(count: int) -> np.ndarray:
    """[pairs, 2]: places among so many of those, to leave out together."""
    if comb(count, 2) <= MOST_PAIRS:
        return np.column_stack(np.triu_indices(count, 1))
    return sampled_subsets(SEED, count, 2, 0, MOST_PAIRS)


def kept_without(n: int, conditions: np.ndarray) -> np.ndarray:
    """From [rows, k] of conditions to whether each of the n is kept, [rows, n]."""
    return (np.arange(n) != conditions[..., None]).all(axis=1)
