"""Which categories drive the gap."""

import numpy as np
import pandas as pd

from rsajax.study._comparison import Comparison


def drivers(comparison: Comparison) -> pd.DataFrame:
    """At the headline size, the mean gap of the subsets with each category, less that of those without."""
    c = comparison._bench
    (size,) = c.sizes([c.design.headline])
    gaps, subsets = pd.Series(c.gap(c.subset_scores(size))), c.subsets(size)
    holding = ((subsets == number).any(axis=1) for number in range(len(c.labels)))
    effects = np.array([gaps[own].mean() - gaps[~own].mean() for own in holding])
    return pd.DataFrame({"label": c.labels, "size": size, "exact": c.is_exact(size), "effect": effects})
