"""Sums over the pairs of a block of subsets, of every layer's squared distances D, as [block, layers].

On CPU the terms are gathered. Sums are written out term by term, so that XLA fuses gathers and arithmetic
into one loop that stores nothing. On accelerators they are dense products over all pairs of the inventory.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._namespace import rows_at
from rsajax.arrays._pairs import pairs, position, square
from rsajax.backends._row_sums import balanced
from rsajax.backends.xla._kernels._kernel import between_members, in_subset, stage
from rsajax.measures._side import Side

UNROLLED = 190  # pairs, so 20 conditions; compile time grows with the number of terms
STRIDE = 24  # terms in one step of a longer sum


def total(terms: Iterable[Array]) -> Array:
    return reduce(jnp.add, terms)


def pairs_by_row(size: int) -> np.ndarray:
    """[size, size − 1]: the pairs that each row is in."""
    i, j = pairs(size)
    return np.array([np.flatnonzero((i == row) | (j == row)) for row in range(size)], np.int32)


def _spread(values: Array, places: Array, length: int) -> Array:
    """From [terms, block] to [block, length], adding those that share a place."""
    block = jnp.arange(values.shape[1])[None]
    return jnp.zeros((values.shape[1], length), values.dtype).at[block, places].add(values)


def membership(subsets: Array, size: Any, n: int, dtype: Any) -> Array:
    """[block, n]: the copies of each condition in each subset."""
    return _spread(in_subset(jnp.ones(subsets.shape, jnp.int32), size), subsets, n).astype(dtype)


def square_rows(condensed: Array) -> Array:
    """[pairs, columns] to [n², columns], where finding a pair takes no test for order or repeats."""
    places = square(jnp.arange(1, len(condensed) + 1, dtype=jnp.int32)).reshape(-1, 1)
    return rows_at(jnp.pad(condensed, ((1, 0), (0, 0))), stage(lambda: places[:, 0], places))


def in_whole_vectors(table: Array) -> Array:
    """With columns of zeros added to fill the widest CPU vector that wastes little."""
    lanes = 8 if table.shape[1] > 12 else 4 if table.shape[1] > 2 else 1
    return jnp.pad(table, ((0, 0), (0, -table.shape[1] % lanes)))


def distance_table(layers: Side) -> Array:
    table = jax.vmap(balanced, out_axes=1)(layers)
    return square_rows(in_whole_vectors(table))


@dataclass(frozen=True)
class Gathered:
    table: Array
    subsets: Array  # [slots, block]
    size: Any
    n: int
    positions: Array  # the table's row for each pair of each subset, [pairs, block]

    @classmethod
    def of(cls, table: Array, subsets: Array, size: Any, n: int) -> "Gathered":
        def positions() -> Array:  # row 0 of the table is zeros
            return between_members(rows_at(subsets, i) * n + rows_at(subsets, j), size)

        i, j = pairs(len(subsets))
        return cls(table, subsets, size, n, stage(positions, subsets))

    @cached_property
    def _terms(self) -> list[Array]:
        return [rows_at(self.table, row) for row in self.positions]

    def _sum(self, term: Callable[..., Array], *weights: Array) -> Array:
        if len(self.positions) <= UNROLLED:
            return total(term(*factors) for factors in zip(self._terms, *weights, strict=True))

        def step(running: Array, stride: list[Array]) -> tuple[Array, None]:
            return running + total(
                term(rows_at(self.table, row), *factors) for row, *factors in zip(*stride, strict=True)
            ), None

        padding = (0, -len(self.positions) % STRIDE), (0, 0)  # with row 0 of the table, which is zeros
        strides = [jnp.pad(a, padding).reshape(-1, STRIDE, a.shape[1]) for a in (self.positions, *weights)]
        return jax.lax.scan(
            step, jnp.zeros((self.subsets.shape[1], self.table.shape[1]), self.table.dtype), strides
        )[0]

    def plain(self) -> Array:
        return self._sum(lambda d: d)

    def squares(self) -> Array:
        return self._sum(lambda d: d * d)

    def weighted(self, weights: Array) -> Array:
        return self._sum(lambda d, weight: d * weight[:, None], weights)

    def forms(self, u: Array, v: Array) -> list[Array]:
        """½ uᵀDu, ½ vᵀDv and ½ uᵀDv, for u and v [size, block]."""
        i, j = pairs(len(u))
        if len(i) <= UNROLLED:
            rows = [np.flatnonzero(i == row) for row in range(len(u) - 1)]
            du, dv = (
                [total(self._terms[pair] * w[j[pair], :, None] for pair in row) for row in rows]
                for w in (u, v)
            )
            uu, vv, uv, vu = (
                total(row * w[k, :, None] for k, row in enumerate(sums))
                for w, sums in ((u, du), (v, dv), (u, dv), (v, du))
            )
            return [uu, vv, (uv + vu) / 2]

        def product(a: Array, b: Array) -> Array:
            return rows_at(a, i) * rows_at(b, j)

        # Apart, because XLA stores a gather that has two uses, and then reads it one value at a time.
        products = (lambda: product(u, u), lambda: product(v, v), lambda: (product(u, v) + product(v, u)) / 2)
        return [self.weighted(stage(function, self.subsets)) for function in products]

    def row_moments(self) -> tuple[Array, Array]:
        """Σ r and Σ r², where r is the sum of a row of a subset's square D."""
        if len(self.positions) <= UNROLLED:
            sums = [total(self._terms[pair] for pair in row) for row in pairs_by_row(len(self.subsets))]
        else:
            by_row = jax.lax.map(
                lambda slot: total(
                    rows_at(self.table, at) for at in in_subset(slot[None] * self.n + self.subsets, self.size)
                ),
                self.subsets,
            )
            sums = list(in_subset(by_row, self.size))
        return total(sums), total(r * r for r in sums)


class Dense(Gathered):
    """Each sum is one product: of a weight for every pair of the inventory, and the table."""

    def _of_pairs(self, a: Array, b: Array) -> Array:
        """From two [block, n] to [block, pairs]."""
        i, j = pairs(self.n)
        return a[:, i] * b[:, j]

    @cached_property
    def _condensed(self) -> Array:
        i, j = pairs(self.n)
        return rows_at(self.table, i * self.n + j)

    @cached_property
    def _members(self) -> Array:
        return membership(self.subsets, self.size, self.n, self.table.dtype)

    @cached_property
    def _sums(self) -> list[Array]:
        """Of D and of its squares. An undefined distance is counted apart."""
        known = _finite(self._condensed)
        table = jnp.hstack([known, known**2, (~jnp.isfinite(self._condensed)).astype(known.dtype)])
        *sums, unknown = jnp.split(self._of_pairs(self._members, self._members) @ table, 3, axis=1)
        return [jnp.where(unknown > 0, jnp.nan, summed) for summed in sums]

    def plain(self) -> Array:
        return self._sums[0]

    def squares(self) -> Array:
        return self._sums[1]

    def weighted(self, weights: Array) -> Array:
        places = position(self.positions // self.n, self.positions % self.n, self.n)
        weights = jnp.where(self.positions % (self.n + 1) == 0, 0, weights)  # on the diagonal
        return _spread(weights, places, len(self._condensed)) @ _finite(self._condensed)

    def forms(self, u: Array, v: Array) -> list[Array]:
        u, v = (_spread(vector, self.subsets, self.n) for vector in (u, v))
        products = (
            self._of_pairs(u, u),
            self._of_pairs(v, v),
            (self._of_pairs(u, v) + self._of_pairs(v, u)) / 2,
        )
        return [weights @ _finite(self._condensed) for weights in products]

    def row_moments(self) -> tuple[Array, Array]:
        rows = (self._members @ _finite(self.table).reshape(self.n, -1)).reshape(*self._members.shape, -1)
        return 2 * self.plain(), jnp.sum(self._members[..., None] * rows**2, axis=1)


def _finite(table: Array) -> Array:
    return jnp.where(jnp.isfinite(table), table, 0)  # or 0 × NaN would spoil every subset
