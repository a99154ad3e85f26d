"""Which score is the better, and which layer is the best."""

from typing import Any

import numpy as np

from rsajax.backends._digest import TIE
from rsajax.statistics._intervals import known_mean


def merit(scores: Any, higher_is_better: bool) -> Any:
    """Scores, or gaps, with the sign by which higher is better. Applied again, it gives them back."""
    return scores if higher_is_better else -scores


def best_of(merits: Any, axis: int = -1) -> Any:
    """The place of the highest. An undefined one loses to all, and of equals the first wins."""
    return np.argmax(np.nan_to_num(merits, nan=-np.inf), axis=axis)


def optimism(merits: np.ndarray, luck: np.ndarray, bounded: bool = True) -> np.ndarray:
    """For each reference, how much choosing the best layer flatters it, from merits [layers, references].

    This is cross-validation over conditions. A layer is chosen on one half, whose merits are off by
    luck [layers, references, halves], and scored on the other half. `luck` lists all the first halves first.
    """
    known = ~np.isnan(merits).all(axis=0)
    if not known.any():
        return np.zeros(merits.shape[1])
    luck = np.nan_to_num(luck)
    best, picks = (
        best_of(values[:, known].mean(axis=1), axis=0) for values in (merits, merits[..., None] + luck)
    )
    held_out = (merits[..., None] + np.roll(luck, luck.shape[-1] // 2, axis=-1))[
        picks, :, np.arange(len(picks))
    ].mean(axis=0)
    # On average a chosen layer is no worse than one picked blindly. Halves of few conditions would say it is.
    blind = known_mean(merits[best, known] - known_mean(merits[:, known], axis=0), axis=0)
    most = np.fmax(blind, 0) if bounded else np.inf
    return np.minimum(np.nan_to_num(merits[best] - held_out), most) * (picks != best).any()


def shares_of_wins(merits: np.ndarray) -> np.ndarray:
    """From [..., candidates, trials] to the share of trials that each wins. Those that tie share a win."""
    merits = np.nan_to_num(merits, nan=-np.inf)
    is_best = (merits >= merits.max(axis=-2, keepdims=True) - TIE) & np.isfinite(merits)
    wins = np.sum(is_best / np.maximum(is_best.sum(axis=-2, keepdims=True), 1), axis=-1)
    trials = is_best.any(axis=-2).sum(axis=-1, keepdims=True)
    return wins / np.where(trials, trials, np.nan)
