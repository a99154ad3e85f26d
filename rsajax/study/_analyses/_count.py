"""Count: how many categories are compared."""

import numpy as np
import pandas as pd

from rsajax.study._comparison import Comparison


def count(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """By measure, size and draw, the means over subsets of the gap and of the systems' scores.

    The largest size is the full inventory. Only the headline measure has draws.
    """
    c = comparison._bench
    rows, n = [], len(c.labels)
    for measure in c.design.measures:
        for draw, pooled in enumerate(c.drawn(draws if measure == c.design.measure else 0)):
            for size in [*c.sizes(), n]:
                scores = (
                    c.score(pooled, measure)[None] if size == n else c.over_subsets(pooled, size, measure)
                )
                means = {"gap": pd.Series(c.gap(scores)).mean(), "score": pd.Series(np.ravel(scores)).mean()}
                rows.append(
                    {"measure": measure, "size": size, "draw": draw, "exact": c.is_exact(size), **means}
                )
    return pd.DataFrame(rows)
