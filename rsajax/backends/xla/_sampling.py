"""The random streams, and the rows that follow from them. sampling/ says what they are.

A device makes the rows that it scores. Rows for the host come from NumPy, which needs no compiling.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._namespace import compiled, rows_at
from rsajax.arrays._platform import on_cpu

HOST_WORDS = 2**15  # at a time, so that they stay in the cache
MOST_COUNTED = 128  # members that are put in order by comparing each with all
UNDONE = 16  # picks in one step of an accelerator's loop


def _row_key(seed: Array, name: Array, i: Array) -> Array:
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    for word in (name[0], name[1], i):
        key = jax.random.fold_in(key, word)
    return jax.random.key_data(key)


def _folded(key: Any, j: Any) -> tuple[Any, Any]:
    """`fold_in(key, j)`, written out so that XLA fuses its rounds into one loop, and NumPy can run it."""
    keys = key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)
    a, b = keys[0], keys[1] + j.astype(np.uint32)
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + np.uint32(group)
    return a, b


def random_words(seed: np.ndarray, names: np.ndarray, widths: list[int], rows: np.ndarray) -> np.ndarray:
    keys = _folded(_folded(seed[:, None], names[:, 0]), names[:, 1])
    columns = np.concatenate([np.arange(width) for width in widths])
    words, step = np.empty((len(rows), len(columns)), np.uint32), max(1, HOST_WORDS // len(columns))
    for at in range(0, len(rows), step):
        row_keys = np.repeat(_folded(keys, rows[at : at + step, None]), widths, axis=2)
        words[at : at + step] = _folded(row_keys, columns)[0]
    return words


def sampled_subsets(
    seed: np.ndarray, name: np.ndarray, n: int, size: int, start: int, stop: int
) -> np.ndarray:
    """As `sample`."""
    words = random_words(seed, name[None], [size], np.arange(start, stop))
    members = (words % np.arange(n, n - size, -1, dtype=np.uint32)).T.astype(np.int32, "C")
    for slot in range(size - 1)[::-1]:
        members[slot + 1 :] += members[slot + 1 :] >= members[slot]
    return np.sort(members.T.copy())


@compiled
def word_table(seed: Array, name: Array, numbers: Array, *, width: int) -> Array:
    """[width, numbers]: those rows of a stream."""
    keys = jax.vmap(partial(_row_key, seed, name), out_axes=1)(numbers.astype(jnp.uint32))
    return _folded(keys[:, None], jnp.arange(width)[:, None])[0]


@compiled
def sample(seed: Array, name: Array, n: Any, size: Any, numbers: Array, *, slots: int) -> Array:
    """[numbers, slots], ascending. Each word picks a member by its place among those still free.

    Undoing the earlier picks, from the last, turns that place into a condition.
    """
    every = jnp.arange(slots, dtype=jnp.int32)[:, None]
    words = word_table(seed, name, numbers, width=slots)
    picks = (words % jnp.maximum(n - every, 1).astype(jnp.uint32)).astype(jnp.int32)

    def undo(places: Array, earlier: tuple[Array, Array]) -> tuple[Array, None]:
        return places + ((every > earlier[0][None]) & (places >= earlier[1][None])), None

    members = jax.lax.scan(undo, picks, (every, picks), reverse=True, unroll=1 if on_cpu() else UNDONE)[0]
    if slots > MOST_COUNTED:
        return jnp.sort(jnp.where(every < size, members, n).T.astype(jnp.int32), axis=1, stable=False) % n
    is_used = (every < size)[:, None]
    ranks = jnp.sum(is_used & (members[:, None] < members[None]), axis=0, dtype=jnp.int32)
    return jnp.sum(
        jnp.where(is_used & (ranks[:, None] == every[None]), members[:, None], 0), axis=0, dtype=jnp.int32
    ).T


class Sampled(NamedTuple):
    """A source of rows on a device. Each gives [slots, numbers], of which the first `size` slots count."""

    stream: Any
    n: Any

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        return sample(*self.stream, self.n, size, numbers, slots=slots).T


class Enumerated(NamedTuple):
    binomials: Any  # [slots, n]
    last: Any

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        """As `listed_subsets`."""

        def take(remaining: Array, counts: Array) -> tuple[Array, Array]:
            top = jnp.sum(counts[:, None] <= remaining[None], axis=0, dtype=jnp.int32) - 1
            return remaining - rows_at(counts, top), len(counts) - 1 - top

        return jax.lax.scan(take, self.last - numbers, self.binomials)[1]


class Drawn(NamedTuple):
    stream: Any

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        """As `draw_indices`, from draw 1."""
        return (word_table(*self.stream, numbers + 1, width=slots) % slots).astype(jnp.int32)


class Shuffled(NamedTuple):
    stream: Any
    blocks: Any  # None if there is but one

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        """As `orders_within`."""
        words = jnp.where(numbers[:, None] > 0, word_table(*self.stream, numbers, width=slots).T, 0)
        orders = jnp.argsort(words, stable=True).astype(jnp.int32)
        if self.blocks is None:
            return orders.T
        grouped = jax.lax.sort((rows_at(self.blocks, orders), orders), is_stable=True)[1]
        return rows_at(grouped.T, jnp.argsort(jnp.argsort(self.blocks, stable=True)))


class Inverted(NamedTuple):
    orders: Shuffled

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        return jnp.argsort(self.orders.rows(numbers, size, slots), axis=0).astype(jnp.int32)


class Given(NamedTuple):
    table: Any  # [rows, slots]
    first: Any  # the number of its first row

    def rows(self, numbers: Array, size: Any, slots: int) -> Array:
        return rows_at(self.table, numbers - self.first).T


RowSource = Sampled | Enumerated | Drawn | Shuffled | Inverted | Given
