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


def optimism(observed: np.ndarray, drawn: np.ndarray, scored: np.ndarray) -> float:
    """How much choosing the best layer flatters its score, from merits [layers] and draws [layers, draws].

    The draws are centred, and the choice is made again in each. `scored` are the draws of that score.
    """
    luck, gains = (draws - known_mean(draws, axis=1)[:, None] for draws in (drawn, scored))
    picks = best_of(observed[:, None] + luck, axis=0)
    return float(np.nan_to_num(known_mean(gains[picks, np.arange(len(picks))], axis=0)))


def shares_of_wins(merits: np.ndarray) -> np.ndarray:
    """From [..., candidates, trials] to the share of trials that each wins. Those that tie share a win."""
    merits = np.nan_to_num(merits, nan=-np.inf)
    is_best = (merits >= merits.max(axis=-2, keepdims=True) - TIE) & np.isfinite(merits)
    wins = np.sum(is_best / np.maximum(is_best.sum(axis=-2, keepdims=True), 1), axis=-1)
    trials = is_best.any(axis=-2).sum(axis=-1, keepdims=True)
    return wins / np.where(trials, trials, np.nan)
