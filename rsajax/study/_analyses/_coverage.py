"""Coverage: whether a subset's gap follows from how it covers the reference's plane."""

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import pdist

from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison
from rsajax.study._scoring import standardized

FEWEST, MOST = 20, 2000  # subsets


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
    """
    c = comparison._bench
    (size,) = c.sizes([c.design.headline])
    plane, subsets = standardized(c.plane(c.observed.reference)), c.subsets(size)
    if plane.shape[1] != 2:
        raise Unsupported(f"the reference has {plane.shape[1]} dimensions, and is not a plane")
    chosen = np.linspace(0, len(subsets) - 1, min(MOST, len(subsets))).astype(int)
    table = np.column_stack(
        [c.gap(c.subset_scores(size))[chosen], [_statistics(plane[own]) for own in subsets[chosen]]]
    )
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST or not np.ptp(table[:, 0]):
        raise Unsupported(f"it takes {FEWEST} subsets of {size} whose gaps vary, and has {len(table)}")
    gaps, statistics = np.split(table - table.mean(axis=0), [1], axis=1)
    left = np.sum((gaps - statistics @ np.linalg.lstsq(statistics, gaps)[0]) ** 2) / np.sum(gaps**2)
    explained = 1 - left * (len(table) - 1) / (len(table) - 1 - statistics.shape[1])
    exact = c.is_exact(size) and len(subsets) <= MOST
    return pd.DataFrame([{"size": size, "exact": exact, "subsets": len(table), "explained": explained}])
