"""Composition: which categories are compared, at a fixed number of them."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison

BINS = np.linspace(-2, 2, 401)


def confirmed_difference(seen: np.ndarray, other: np.ndarray) -> float:
    """The mean over pairs of sign(Δ seen) × Δ other. Of values against themselves, that is their mean |Δ|."""
    known = np.isfinite(seen) & np.isfinite(other)
    if (count := known.sum()) < 2:
        return np.nan
    return float((2 * rankdata(seen[known]) - count - 1) @ other[known] * 2 / (count * (count - 1)))


def composition(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """For each size and draw, the gap over subsets: exact, subsets, mean, std, q025, q975 and wins.

    displacement: the mean absolute difference between two subsets' gaps.
    shared: how much of such a difference, as one half of the tokens sees it, the other half confirms.
        Token noise adds nothing to it, on average.
    shift: the mean change in the systems' scores from the full inventory.
    """
    c, rows = comparison._bench, []
    for size in c.sizes():
        shared = np.nan
        with suppress(Unsupported):
            halves = [c.gap(c.over_subsets(own, size)) for own in c.halves]
            others = np.roll(halves, len(halves) // 2, axis=0)
            shared = float(
                np.mean([confirmed_difference(*pair) for pair in zip(halves, others, strict=True)])
            )
        for draw, pooled in enumerate(c.drawn(draws)):
            scores = c.over_subsets(pooled, size) if draw else c.subset_scores(size)
            gaps = pd.Series(c.gap(scores)).dropna()
            rows.append(
                {"size": size, "draw": draw, "exact": c.is_exact(size), "subsets": len(gaps)}
                | {"mean": gaps.mean(), "std": gaps.std(ddof=0), "wins": (gaps > 0).mean()}
                | {"q025": gaps.quantile(0.025), "q975": gaps.quantile(0.975)}
                | {"displacement": confirmed_difference(gaps.to_numpy(), gaps.to_numpy())}
                | {"shared": np.nan if draw else shared}
                | {"shift": pd.Series((scores - c.score(pooled)).ravel()).mean()}
            )
    return pd.DataFrame(rows)


def distribution(comparison: Comparison) -> pd.DataFrame:
    """For each size, the share of subsets whose gap lies in each bin of 0.01, by its centre."""
    c, centres, tables = comparison._bench, ((BINS[1:] + BINS[:-1]) / 2).round(3), []
    for size in c.sizes():
        counts = np.histogram(c.gap(c.subset_scores(size)), BINS)[0]
        tables.append(pd.DataFrame({"size": size, "gap": centres, "share": counts / max(counts.sum(), 1)}))
    return pd.concat(tables, ignore_index=True).query("share > 0")
