"""Percentile: where a chosen inventory or grouping falls among the subsets of its size."""

import numpy as np
import pandas as pd

from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.study._analyses._merging import declared_groups, merged, percentile_of
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison


def percentile(comparison: Comparison) -> pd.DataFrame:
    """For each declared inventory and grouping, and for the gap and each system: value, percentile, exact."""
    c = comparison._bench
    chosen = {name: (len(own), c.score(merged(c, own)[0])) for name, own in declared_groups(c).items()}
    for name, labels in c.design.inventories.items():
        mask = np.isin(c.labels, labels)
        if FEWEST_CONDITIONS <= mask.sum() == len(set(labels)) < len(mask):
            chosen[name] = mask.sum(), c.score(c.observed, masks=mask[None])[0]
    if not chosen:
        raise Unsupported("no declared inventory is a part of its categories, and no grouping joins any")
    rows = []
    for name, (size, own) in chosen.items():
        others = c.subset_scores(int(size))
        quantities = [("", c.gap(own), c.gap(others)), *zip(c.systems, own, others.T, strict=True)]
        rows += [
            {
                "option": name,
                "size": size,
                "exact": c.is_exact(size),
                "quantity": "score" if system else "gap",
            }
            | {"system": system, "value": float(value), "percentile": percentile_of(float(value), values)}
            for system, value, values in quantities
        ]
    return pd.DataFrame(rows)
