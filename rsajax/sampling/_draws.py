"""Draws with replacement, leave-one-out rows and permutations."""

from collections.abc import Sequence
from itertools import permutations
from math import factorial
from typing import Any

import jax.numpy as jnp
import numpy as np

from rsajax._threads import core_count, in_threads
from rsajax.arrays._checks import check_integer
from rsajax.arrays._mesh import on_any_mesh
from rsajax.arrays._precision import is_traced, tracing
from rsajax.backends.xla._sampling import Drawn
from rsajax.sampling._random import Seed, name_words, random_table, seed_words

SHUFFLED_WORDS = 2**17  # at a time
MOST_PERMUTED = 2**27  # permutations × conditions


def draw_indices(seed: np.ndarray, name: str, n: int, draws: Sequence[int]) -> np.ndarray:
    """[draws, n], with replacement."""
    picks = random_table(seed, {name: n}, draws) % n
    return np.where(np.array(draws)[:, None] == 0, np.arange(n), picks)


@on_any_mesh
def sample_draws(n: int, *, count: int = 1000, seed: Seed = 0) -> Any:
    """`count` bootstrap draws of `n` conditions, with replacement, as int32 [count, n] for `score_subsets`.

    They are those of a sweep with `Bootstrap(count, over="conditions")`. `seed` is an integer or a JAX key,
    and may be traced. The percentiles of their scores are no confidence interval; `score_interval` gives one.

    >>> sample_draws(28, count=2).shape
    (2, 28)
    """
    check_integer("n", n, 1)
    check_integer("count", count, 1)
    if count * n > 2**31:
        raise ValueError(f"{count:,} draws of {n:,} are more than 2**31 indices to list; ask for fewer")
    if not is_traced(words := seed_words(seed)):
        return draw_indices(np.asarray(words), "conditions", n, range(1, count + 1)).astype(np.int32)
    with tracing():
        return Drawn((words, name_words("conditions"))).rows(jnp.arange(count), n, int(n)).T


def leave_one_out(n: int, start: int, stop: int) -> np.ndarray:
    return np.arange(n - 1) + (np.arange(n - 1) >= np.arange(start, stop)[:, None])


def is_exhaustive(n: int, count: int) -> bool:
    return n <= 20 and factorial(n) <= count + 1


def check_permutations(n: int, count: int) -> None:
    check_integer("permutations", count, 1)
    if min(count, factorial(min(n, 20))) * n > MOST_PERMUTED:
        raise ValueError(
            f"{count:,} permutations of {n} conditions are more than 2**27 indices; ask for fewer"
        )


def random_orders(seed: np.ndarray, stream: str, n: int, start: int, stop: int) -> np.ndarray:
    """Order 0 is the identity."""
    orders, step = np.empty((stop - start, n), np.int32), max(1, SHUFFLED_WORDS // n)

    def fill(first: int) -> None:
        words = random_table(seed, {stream: n}, range(first, min(first + step, stop))).astype(np.uint64)
        words[0] *= first > 0
        # A stable argsort, and several times as quick.
        orders[first - start :][:step] = np.sort(words << 32 | np.arange(n, dtype=np.uint64))

    list(in_threads(fill, range(start, stop, step), core_count()))
    return orders


def draw_permutations(seed: np.ndarray, n: int, count: int, stream: str = "permutations") -> np.ndarray:
    """The identity and `count` random orders, or every order if there are no more than that."""
    check_permutations(n, count)
    if is_exhaustive(n, count):
        return np.fromiter(permutations(range(n)), (np.int32, n))
    return random_orders(seed, stream, n, 0, count + 1)


def draw_signs(seed: np.ndarray, n: int, count: int) -> np.ndarray:
    """All ones and `count` random rows of ±1, or every such row if there are no more than that."""
    if 2**n <= count + 1:
        return 1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)
    if count * n > MOST_PERMUTED:
        raise ValueError(f"{count:,} flips of {n} signs are more than 2**27; ask for fewer")
    flips = random_table(seed, {"signs": n}, range(1, count + 1)).astype(int) & 1
    return 1 - 2 * np.vstack([np.zeros(n, int), flips])
