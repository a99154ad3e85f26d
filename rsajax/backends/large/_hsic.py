"""Linear CKA over all the tokens of any choice of categories, from sums that are made once.

With r and s the row sums of the Gram matrices K and L of n tokens, centring gives
HSIC ∝ Σ K·L − (2/n) Σ r·s + (Σ r)(Σ s) / n². The debiased form leaves out the diagonals, and divides by
n − 2 and by (n − 1)(n − 2). Both Σ K·L and a token's r are sums over the chosen categories.
"""

from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from rsajax._threads import core_count, in_threads, one_blas_thread
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._precision import computing, ratio
from rsajax.backends._payoff import repays_products
from rsajax.backends.large._gram_sums import BLOCK_VALUES, StoredRows, cell_products, cells_of, gram_sums
from rsajax.measures._cka import hsic_root

MOST_VALUES = 2**27  # of the sums


def held_values(tokens: int, categories: int, layers: int, references: int) -> int:
    sides = layers + references
    return (categories + 1) * (tokens * sides + categories * (layers * (references or layers) + sides))


def _row_sums(side: StoredRows, counts: np.ndarray) -> np.ndarray:
    """[tokens, categories + 1]: each row of the Gram matrix summed over each category; and its diagonal."""
    n = int(counts.sum())
    codes, totals, done = np.repeat(np.arange(len(counts)), counts), np.zeros((len(counts), side.width)), 0
    held = list(side.blocks(0, n)) if n * side.width <= 4 * BLOCK_VALUES else None
    for block in held or side.blocks(0, n):
        present = np.unique(codes[done : done + len(block)])
        totals[present] += (present[:, None] == codes[done : done + len(block)]) @ block
        done += len(block)
    return np.vstack(
        [np.column_stack([block @ totals.T, np.vecdot(block, block)]) for block in held or side.blocks(0, n)]
    )


class Sums:
    """Of sides whose rows run category by category. Layers come first, and may stand for the references."""

    def __init__(self, sides: list[StoredRows], layers: int, counts: np.ndarray, debiased: bool) -> None:
        self._layers, self._counts, self._debiased = layers, counts, debiased
        self.categories, self._cells = len(counts), np.array(cells_of(layers, len(sides) - layers)).T
        n, widths = int(counts.sum()), tuple(side.width for side in sides)
        is_heavy = repays_products((n, widths), n, sum(widths), min(n, sum(widths)))
        with computing(not is_heavy), one_blas_thread():
            pairs = gram_sums(sides, layers, counts)
            rows = np.empty((counts.sum(), len(sides), len(counts) + 1))
            for number, row_sums in enumerate(
                in_threads(lambda side: _row_sums(side, counts), sides, core_count())
            ):
                rows[:, number] = row_sums
        self.is_finite = bool(np.isfinite(pairs).all())
        # For each category, two matrices that a subset's copies of each category, and a 1, are multiplied by.
        self._linear, self._rows = [], []
        with using_numpy():
            rows[..., -1] *= -1
            for by_cell, (start, stop) in zip(pairs, pairwise([0, *np.cumsum(counts).tolist()]), strict=True):
                tokens = rows[start:stop]
                products = np.vstack([by_cell, -cell_products(tokens[..., -1].T, layers)])
                self._linear.append(np.hstack([products, tokens.sum(axis=0).T]))
                flat: Any = tokens.reshape(len(tokens), rows[0].size)
                if self.is_finite and len(counts) > 1 and len(flat) > 2 * flat.shape[1]:
                    flat = np.linalg.qr(flat, "r")  # fewer rows, with the same sums of products
                self._rows.append(flat.reshape(len(flat), *rows.shape[1:]))

    def under(self, debiased: bool) -> "Sums":
        """The same sums serve both forms."""
        other = copy(self)
        other._debiased = debiased
        return other

    def hsic(self, subsets: np.ndarray) -> tuple[Any, Any]:
        """[subsets, cells], times n² or n(n − 3); and the magnitude of the terms that it was left of."""
        copies = np.zeros((len(subsets), len(self._counts) + 1))
        np.add.at(copies, (np.arange(len(subsets))[:, None], subsets), 1)
        n, cells = (copies[:, :-1] @ self._counts)[:, None], self._cells.shape[1]
        copies[:, -1] = self._debiased  # which takes out the diagonals
        linear, crossed = np.zeros((len(n), self._linear[0].shape[1])), np.zeros((len(n), cells))
        diagonal = self._debiased * copies[:, :-1] @ np.array([table[-1, :cells] for table in self._linear])
        with using_numpy():
            for weights, table, rows in zip(copies.T.copy(), self._linear, self._rows, strict=False):
                holders, step = (
                    np.flatnonzero(weights),
                    max(1, BLOCK_VALUES // 8 // max(1, rows[..., 0].size)),
                )
                for chosen in (holders[first : first + step] for first in range(0, len(holders), step)):
                    taken = copies[chosen]
                    sums = (taken @ rows.reshape(-1, taken.shape[1]).T).reshape(len(taken), *rows.shape[:2])
                    linear[chosen] += weights[chosen, None] * (taken @ table)
                    crossed[chosen] += weights[chosen, None] * cell_products(sums.mT, self._layers)
            products, (x, y) = linear[:, :cells], (linear[:, cells + side] for side in self._cells)
            fewer = n - 2 * self._debiased
            return products - 2 * crossed / fewer + x * y / (
                fewer * (n - self._debiased)
            ), products - diagonal

    def scores(self, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[subsets, references, layers]; and whether centring cancelled over four digits of each subset."""
        hsic, magnitude = self.hsic(subsets)
        selves = np.s_[:, -self._rows[0].shape[1] :]  # each side with itself
        with using_numpy():
            return alignment(hsic, hsic_root(hsic[selves], magnitude[selves]), self._layers), np.any(
                hsic[selves] < 1e-4 * magnitude[selves], axis=1
            )


def alignment(hsic: Any, roots: Any, layers: int) -> np.ndarray:
    """From [..., cells] and [..., sides] to [..., references, layers]."""
    crossed = hsic[..., : -roots.shape[-1]].reshape(*hsic.shape[:-1], -1, layers)
    return np.clip(ratio(crossed, roots[..., -crossed.shape[-2] :, None] * roots[..., None, :layers]), -1, 1)
