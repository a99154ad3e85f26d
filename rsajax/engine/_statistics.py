"""Descriptions of scores over subsets. An undefined score is counted, and left out of the rest."""

import numpy as np

from rsajax.engine._bootstrap import interval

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


def estimate(scores: np.ndarray, bounds: list[float] | None) -> dict[str, float]:
    """Of scores [draws, subsets]: the spread over subsets, and the bootstrap interval of their mean."""
    spread = describe(scores[0])
    defined = np.isfinite(scores[1:])
    with np.errstate(invalid="ignore"):
        means = np.sum(scores[1:], axis=1, where=defined) / defined.sum(axis=1)
    bias, *ends = interval(spread["mean"], means)
    low, high = np.clip(ends, bounds[0], bounds[1]) if bounds else ends
    kept = ("count", "undefined", "mean", "std", "q025", "q975")
    return {**{name: spread[name] for name in kept}, "bias": bias, "low": low, "high": high}


def contest(gaps: np.ndarray, higher_is_better: bool) -> dict[str, float]:
    """The share of subsets that the system wins, and the mean absolute difference of the gap between two."""
    ordered = np.sort(gaps[np.isfinite(gaps)])
    n = len(ordered)
    return {
        "wins": float(np.mean(ordered > 0 if higher_is_better else ordered < 0)) if n else np.nan,
        "displacement": ordered @ (2 * np.arange(n) - n + 1) / (n * (n - 1) / 2) if n > 1 else np.nan,
    }
