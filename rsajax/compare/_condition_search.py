"""The search for conditions that tell models apart: annealing, by swaps of one condition for another.

Simulating recovery for each swap would be far too slow. But if a score is a correlation of distances, the
true model's lead over another is about normal, and its mean and variance are sums over pairs of conditions.
Row sums then give those for every condition that could come in, all at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import squareform

from rsajax.arrays._pairs import pair_count
from rsajax.sampling._random import random_table

LOGISTIC = 1.7  # Φ(z) is close to 1 / (1 + exp(−1.7 z))
MOST_EXPONENT = 600
WARM, COLD = 0.5, 0.04  # temperatures, in standard deviations of the merits of the swaps
STRAYING = 1000  # the cost of a spread that is too large or too small, for each unit
TINY = 1e-9


class Leads(NamedTuple):
    """Of each model over each other one, when it made the data: [true, other, ...]."""

    z: np.ndarray  # in standard deviations, under noise of size 1
    correlations: np.ndarray

    def errors(self, noise: float) -> np.ndarray:
        """About how often the true model does not come first, as a mean over the models."""
        odds = np.exp(-np.minimum(LOGISTIC / noise * self.z, MOST_EXPONENT)).sum(axis=1)
        return np.mean(odds / (1 + odds), axis=0)

    def clarity(self, noise: float) -> np.ndarray:
        """The log of the one lead that would give those errors, if all the pairs of models had it."""
        odds = (len(self.z) - 1) * (1 / self.errors(noise) - 1)
        return np.log(np.maximum(np.log(odds), TINY))


class Sums:
    """For a set of conditions, the row sums of every condition with those in it."""

    def __init__(self, matrices: np.ndarray, rows: np.ndarray) -> None:
        self._matrices, self.rows = matrices, list(rows)  # [n, models, n]
        held = matrices[rows].astype(float)
        self._sums, self._products = held.sum(axis=0), np.einsum("ikn,iln->kln", held, held)

    def change(self, row: int, sign: int) -> None:
        """Put a condition in, or with the sign −1 take it out."""
        (self.rows.append if sign > 0 else self.rows.remove)(row)
        values = self._matrices[row].astype(float)
        self._sums += sign * values
        self._products += sign * values * values[:, None]

    def leads(self, share: float | None) -> Leads:
        """With each condition added in turn.

        That share of the noise belongs to single conditions. With None, the measure centres it away.
        """
        size, held = len(self.rows) + 1, self._sums[:, self.rows]
        totals = held.sum(axis=1, keepdims=True) / 2 + self._sums
        means = totals * totals[:, None]
        inner = self._products[..., self.rows].sum(axis=2, keepdims=True) / 2 + self._products
        inner -= means / pair_count(size)
        crossed = np.tensordot(held.astype(np.float32), self._matrices[self.rows], 1)
        of_rows = (held @ held.T)[..., None] + crossed + crossed.swapaxes(0, 1) + self._products
        of_rows += self._sums * self._sums[:, None] - 4 * means / size
        if share is None:
            inner = noise = inner - of_rows / (size - 2)
        else:
            noise = (1 - share) * inner + share / 2 * of_rows
        lengths = np.sqrt(np.maximum(inner.diagonal().T, TINY))
        correlations, noise = (matrix / lengths / lengths[:, None] for matrix in (inner, noise))
        variances = np.maximum((own := noise.diagonal().T) + own[:, None] - 2 * noise, TINY)
        z = lengths[:, None] * np.maximum(1 - correlations, 0) / np.sqrt(variances)
        same = np.diag_indices(len(z))
        z[same], correlations[same] = np.inf, -np.inf
        return Leads(z, correlations)


class Search(NamedTuple):
    matrices: np.ndarray  # [n, models, n], of the centred signals
    share: float | None  # as in `Sums.leads`
    distances: np.ndarray  # [n, n], whose mean within a set is its spread
    spread: tuple[float, float]

    @staticmethod
    def squares(signals: np.ndarray) -> np.ndarray:
        return np.stack([squareform((vector - vector.mean()).astype(np.float32)) for vector in signals], 1)

    def hard_noise(self, subsets: np.ndarray) -> float:
        """The noise at which such sets get about halfway from guessing the model to always finding it."""
        found = [Sums(self.matrices, rows[1:]).leads(self.share).z[..., rows[0]] for rows in subsets]
        leads, guessing = Leads(np.stack(found, axis=-1), np.empty(0)), 1 - 1 / self.matrices.shape[1]

        def excess(log_noise: float) -> float:
            return leads.errors(np.exp(log_noise)).mean() - guessing / 2

        return float(np.exp(brentq(excess, -3, 20) if excess(-3) < 0 else -3))

    def _straying(self, rows: list[int]) -> np.ndarray:
        added = self.distances[rows].sum(axis=0)
        spreads = (added[rows].sum() / 2 + added) / pair_count(len(rows) + 1)
        return abs(spreads - np.clip(spreads, *self.spread))

    def annealed(
        self, start: np.ndarray, blocks: np.ndarray, merits: Callable[[Leads], np.ndarray], words: np.ndarray
    ) -> dict[tuple[int, ...], tuple[float, float]]:
        """The sets with the wanted spread that it visits, each with its merit and its highest correlation.

        A condition is swapped for one of its block, unless that is negative. A step takes two random words.
        """
        sums, visited, is_bounded = Sums(self.matrices, start), {}, np.isfinite(self.spread).any()
        for heat, (first, second) in zip(np.geomspace(WARM, COLD, len(words)), words, strict=True):
            free = [row for row in sums.rows if blocks[row] >= 0] or sums.rows
            sums.change(out := free[first % len(free)], -1)
            is_open = (blocks == blocks[out]) & (blocks >= 0)
            is_open[sums.rows], is_open[out] = False, True
            leads, places = sums.leads(self.share), np.flatnonzero(is_open)
            merit = merits(leads)[places]
            straying = self._straying(sums.rows)[places] if is_bounded else 0 * merit
            wanted = merit - STRAYING * straying
            odds = np.cumsum(np.exp((wanted - wanted.max()) / (heat * merit.std() + TINY)))
            pick = np.searchsorted(odds, odds[-1] * (second + 0.5) / 2**32)
            sums.change(row := int(places[pick]), 1)
            if not straying[pick]:
                visited[tuple(sorted(sums.rows))] = merit[pick], leads.correlations[..., row].max()
        return visited


def random_sets(seed: np.ndarray, blocks: np.ndarray, size: int, count: int) -> np.ndarray:
    """They hold the rows marked as required, by −1 less their block. Then the blocks fill up evenly."""
    is_free, kinds = blocks >= 0, np.where(blocks >= 0, blocks, -1 - blocks)
    sets, counts = [], np.bincount(kinds)
    turns = np.arange(len(kinds)) - np.repeat(np.cumsum(counts) - counts, counts)
    for words in random_table(seed, {"selection": len(kinds) + len(counts)}, range(count)):
        order = np.lexsort((words[: len(kinds)], is_free, kinds))
        sets.append(order[np.lexsort((words[len(kinds) + kinds[order]], turns, is_free[order]))[:size]])
    return np.sort(sets)
