"""The gap over subsets: by which categories they have, how many, and how they cover the reference."""

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from rsajax.backends._digest import TIE
from rsajax.statistics._distribution import describe
from rsajax.study._comparison import SPLITS, Comparison, Unsupported, standardized

BINS = np.linspace(-2, 2, 401)
FEWEST, MOST = 20, 2000  # subsets


def confirmed_difference(first: np.ndarray, other: np.ndarray) -> float:
    """The mean over pairs of sign(Δ first) × Δ other. If the two are equal, that is their mean |Δ|."""
    known = np.isfinite(first) & np.isfinite(other)
    if (count := known.sum()) < 2:
        return np.nan
    return float((2 * rankdata(first[known]) - count - 1) @ other[known] * 2 / (count * (count - 1)))


def composition(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """For each size and draw, the gap over subsets: exact, subsets, mean, std, q025, q975 and wins.

    wins: the share of subsets whose gap is above 0.
    displacement: the mean absolute difference between two subsets' gaps.
    shared: how much of such a difference, as one half of the tokens sees it, the other half confirms.
        Token noise adds nothing to it, on average.
    shift: the mean change in the systems' scores from the full inventory.

    >>> composition(comparison)["displacement"].round(2).tolist()
    [0.19]
    """
    prepared, rows = comparison._prepared, []
    sizes, full = prepared.sizes(), prepared.score(prepared.drawn(draws)).above_chance
    for size in sizes:
        subsets, shared = prepared.subsets(size), np.nan
        if halves := [prepared.gap(prepared.over(subsets, half).above_chance) for half in prepared.halves]:
            shared = float(np.mean(list(map(confirmed_difference, halves, np.roll(halves, SPLITS, axis=0)))))
        for draw, pooled in enumerate(prepared.drawn(draws).split()):
            scores = prepared.over(subsets, pooled).above_chance if draw else prepared.subset_scores(size)
            gaps = pd.Series(prepared.gap(scores)).dropna()
            spread = describe(gaps.to_numpy())
            rows.append(
                {"size": size, "draw": draw, "exact": prepared.is_exact(size), "subsets": len(gaps)}
                | {"mean": spread["mean"], "std": spread["std"], "wins": (gaps > TIE).mean()}
                | {"q025": spread["q025"], "q975": spread["q975"]}
                | {"displacement": confirmed_difference(gaps.to_numpy(), gaps.to_numpy())}
                | {"shared": np.nan if draw else shared}
                | {"shift": pd.Series((scores - full[draw]).ravel()).mean()}
            )
    return pd.DataFrame(rows)


def distribution(comparison: Comparison) -> pd.DataFrame:
    """For each size, the share of subsets whose gap lies in each bin of 0.01, by its centre.

    For gaps past ±2, or by a measure that has no known scale, the bins are scaled by a power of ten.
    """
    prepared, centres, tables = comparison._prepared, ((BINS[1:] + BINS[:-1]) / 2).round(3), []
    gaps, unit = {size: prepared.gap(prepared.subset_scores(size)) for size in prepared.sizes()}, 1.0
    furthest = np.abs(np.nan_to_num(np.hstack([*gaps.values()]))).max()
    if furthest > 2 or prepared.measure()._perfect is None:
        unit = 10 ** np.ceil(np.log10(furthest / 2 or 1))
    for size, values in gaps.items():
        counts = np.histogram(values, unit * BINS)[0]
        tables.append(
            pd.DataFrame({"size": size, "gap": unit * centres, "share": counts / max(counts.sum(), 1)})
        )
    return pd.concat(tables, ignore_index=True).query("share > 0")


def count(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """By measure, size and draw, the means over subsets of the gap and of the systems' scores.

    The largest size is the full inventory. Only the headline measure has draws.

    >>> count(comparison).query("measure == 'rsa'")["size"].tolist()
    [5, 9]
    """
    prepared = comparison._prepared
    rows, n = [], len(prepared.labels)
    for measure in prepared.design.measures:
        for draw, pooled in enumerate(
            prepared.drawn(draws if measure == prepared.design.measure else 0).split()
        ):
            for size in [*prepared.sizes(), n]:
                known = measure == prepared.design.measure and not draw
                scores = (
                    prepared.subset_merits(size)
                    if known
                    else prepared.over(prepared.subsets(size), pooled, measure)
                )
                gap, score = (
                    describe(prepared.gap(scores.above_chance, measure))["mean"],
                    pd.Series(scores.score.ravel()).mean(),
                )
                row = {"measure": measure, "size": size, "draw": draw, "exact": prepared.is_exact(size)}
                rows.append(row | {"gap": gap, "score": score})
    return pd.DataFrame(rows)


def drivers(comparison: Comparison) -> pd.DataFrame:
    """At the headline size, the mean gap of the subsets with each category, less that of those without.

    >>> drivers(comparison).set_index("label")["effect"].idxmax()
    'e'
    """
    prepared = comparison._prepared
    (size,) = prepared.sizes([prepared.design.headline])
    gaps, subsets = pd.Series(prepared.gap(prepared.subset_scores(size))), prepared.subsets(size)
    holding = ((subsets == number).any(axis=1) for number in range(len(prepared.labels)))
    effects = np.array([gaps[has_it].mean() - gaps[~has_it].mean() for has_it in holding])
    return pd.DataFrame(
        {"label": prepared.labels, "size": size, "exact": prepared.is_exact(size), "effect": effects}
    )


def _statistics(points: np.ndarray) -> list[float]:
    try:
        area = ConvexHull(points).volume
    except QhullError:  # on a line
        area = 0
    distances, spread = pdist(points), points.std(axis=0)
    return [area, distances.mean(), distances.min(), spread[0] / (spread[1] or np.nan)]


def coverage(comparison: Comparison) -> pd.DataFrame:
    """At the headline size, the share of the gap's variance that four statistics explain, as adjusted R².

    They are the area of a subset's hull, its mean and least distance, and the ratio of its two spreads.

    >>> coverage(comparison).select_dtypes(float).round(2).to_dict("records")
    [{'explained': 0.3}]
    """
    prepared = comparison._prepared
    (size,) = prepared.sizes([prepared.design.headline])
    plane, subsets = standardized(prepared.plane(prepared.observed.references[0])), prepared.subsets(size)
    if plane.shape[1] != 2:
        raise Unsupported(f"the reference has {plane.shape[1]} dimensions, and is not a plane")
    chosen = np.linspace(0, len(subsets) - 1, min(MOST, len(subsets))).astype(int)
    shapes = [_statistics(plane[subset]) for subset in subsets[chosen]]
    table = np.column_stack([prepared.gap(prepared.subset_scores(size))[chosen], shapes])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST or not np.ptp(table[:, 0]):
        raise Unsupported(f"it takes {FEWEST} subsets of {size} whose gaps vary, and has {len(table)}")
    gaps, statistics = np.split(table - table.mean(axis=0), [1], axis=1)
    left = np.sum((gaps - statistics @ np.linalg.lstsq(statistics, gaps)[0]) ** 2) / np.sum(gaps**2)
    explained = 1 - left * (len(table) - 1) / (len(table) - 1 - statistics.shape[1])
    exact = prepared.is_exact(size) and len(subsets) <= MOST
    return pd.DataFrame([{"size": size, "exact": exact, "subsets": len(table), "explained": explained}])
