"""Scores and gaps of systems whose tokens are noisy. docs/inference.md has the reasons."""

import numpy as np

from rsajax.statistics._chance import Traits
from rsajax.statistics._intervals import Error

SLIGHT, UNEQUAL, HEAVY = 0.05, 0.1, 0.25  # shares of noise: that need no care; apart; that draws cannot undo
MOST_NOISE = 0.9
UNMATCHED = "these layers are noisy, and their noise was not matched; give the sweep itself these `layers`"
STEPS = "draws of tokens do not show how many neighbours the noise has already changed"
WHITENED_NOISE = "the tokens are noisy, and this measure gives the directions of that noise full weight"


def _variance(draws: np.ndarray) -> np.ndarray:
    """Between conditions, of [..., conditions, features]."""
    return draws.var(axis=-2).sum(axis=-1)


class Noisy:
    """A layer's categories [draws, conditions, features], as observed and then with their tokens drawn."""

    def __init__(self, draws: np.ndarray, units: float) -> None:
        self.observed, self._known = draws[0], np.isfinite(draws[0]).all(axis=1)
        # A category that a draw of clusters misses gets no noise in that draw.
        self.residuals = np.nan_to_num(draws[1:] - draws[0]) * (units / (units - 1)) ** 0.5
        total = _variance(self.observed[self._known]) if self._known.any() else 0
        noise = _variance(self.residuals[:, self._known]).mean() if len(draws) > 1 and total else 0
        self.share = float(min(noise / total, MOST_NOISE)) if total else 0.0  # of that variance
        self._signal = total * (1 - self.share)

    def _axes(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.observed[known]
        scores, lengths, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        return (scores * lengths)[:, : len(rows) - 1], axes[: len(rows) - 1]

    def with_noise_of(self, other: "Noisy") -> np.ndarray:
        """Its categories plus the other's residuals, turned by the Procrustes fit of the two and scaled."""
        if not (other.share and self._signal):
            return self.observed[None]
        (ours, our_axes), (theirs, their_axes) = (
            side._axes(self._known & other._known) for side in (self, other)
        )
        left, _, right = np.linalg.svd(theirs.T @ ours, full_matrices=False)
        fitted = other.residuals @ (source := left.T @ their_axes).T
        # The fit says nothing of other directions, so noise in those keeps only its size.
        rest, placed = other.residuals - fitted @ source, np.zeros((len(fitted), *self.observed.shape))
        placed[..., : rest.shape[-1]] = rest[..., : placed.shape[-1]]
        placed *= np.linalg.norm(rest) / (np.linalg.norm(placed) or 1)
        return self.observed + (fitted @ right @ our_axes + placed) * (self._signal / other._signal) ** 0.5

    def as_noisy_as(self, other: "Noisy") -> np.ndarray:
        """Its categories plus so much more of its own noise that it is as reliable as the other."""
        if not 0 < self.share < other.share:
            return self.observed[None]
        wanted = other.share / (1 - other.share) * (1 - self.share)
        return self.observed + self.residuals * (wanted / self.share - 1) ** 0.5


def gap_under_noise(
    error: Error, shares: np.ndarray, changes: np.ndarray, spread: float, is_exact: bool
) -> Error:
    """A gap's error, from the shares of noise of its layers, and its changes and spread when that is matched.

    `is_exact` says that the changes are of this very table.
    """
    if not shares.max() > SLIGHT:
        return error
    biases = [0, error.reach * error.bias]
    if not np.isnan(changes).any():
        # Unequal noise surely favours the cleaner layer, and by at least what the draws show.
        is_unequal = is_exact and abs(shares[0] - shares[1]) > UNEQUAL
        biases = [error.bias if is_unequal else 0, biases[1], *-changes]
        error = error._replace(deviation=np.maximum(error.deviation, spread))
    elif shares.max() > HEAVY:
        return error._replace(deviation=np.nan)
    return error._replace(biases=tuple(np.nan_to_num(biases)))


def score_under_noise(
    error: Error, above: float, shares: np.ndarray, measure: Traits
) -> tuple[Error, str | None]:
    """The error of a score that lies so far `above` chance, from the shares of noise of its two sides; and
    why it has none, if so.

    Heavy noise brings a score so near to chance that a draw, which doubles the noise, hardly lowers it. So
    the interval also reaches the score that is corrected for attenuation (Spearman 1904).
    """
    reliability = np.prod(1 - np.nan_to_num(shares))
    if measure["has_steps"] and reliability < 1:
        return Error(), STEPS
    if measure["counts_dimensions"] and not measure["projects"] and reliability < 1 - SLIGHT:
        return Error(), WHITENED_NOISE
    if measure["is_centred"]:  # for a correlation the draws suffice
        return error, None
    return error.towards(error.reach * error.bias, above * (1 - 1 / reliability)), None
