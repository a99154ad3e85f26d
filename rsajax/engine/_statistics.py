"""Descriptions of scores over subsets. An undefined score is counted, and left out of the rest."""

import numpy as np

QUANTILES = {"min": 0, "q025": 0.025, "median": 0.5, "q975": 0.975, "max": 1}


def describe(scores: np.ndarray) -> dict[str, float]:
    defined = scores[np.isfinite(scores)]
    count = len(defined)
    quantiles = np.quantile(defined, list(QUANTILES.values())) if count else np.full(len(QUANTILES), np.nan)
    return {
        "count": len(scores),
        "undefined": len(scores) - count,
        "mean": defined.mean() if count else np.nan,
        "std": defined.std(ddof=1) if count > 1 else np.nan,
        **dict(zip(QUANTILES, quantiles, strict=True)),
    }


def _mean(values: np.ndarray) -> np.ndarray:
    defined = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.sum(values, axis=-1, where=defined) / defined.sum(axis=-1)


def drawn_means(scores: np.ndarray) -> np.ndarray:
    """Of [draws, subsets], each later draw's mean. Losing some subsets moves it only by the rest's change."""
    return _mean(scores[0]) + _mean(scores[1:] - scores[0])


def contest(gaps: np.ndarray, higher_is_better: bool) -> dict[str, float]:
    """The share of subsets that the system wins, and the mean absolute difference of the gap between two."""
    ordered = np.sort(gaps[np.isfinite(gaps)])
    n = len(ordered)
    return {
        "wins": float(np.mean(ordered > 0 if higher_is_better else ordered < 0)) if n else np.nan,
        "displacement": ordered @ (2 * np.arange(n) - n + 1) / (n * (n - 1) / 2) if n > 1 else np.nan,
    }
