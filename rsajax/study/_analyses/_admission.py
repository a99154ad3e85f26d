"""Admission: which tokens count, with the inventory held fixed."""

import numpy as np
import pandas as pd

from rsajax.conditions._sources import Source
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison
from rsajax.study._scoring import standardized


def admission(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores without the tokens shorter than each threshold: option, measure, draw, system and score.

    `kept` is the share of tokens left, and `moved` the RMS move of the standardised reference. A threshold
    that would empty a category is passed over.
    """
    c = comparison._bench
    tables, resampled = [], c.resampling(draws)
    if (durations := c.durations) is None:
        raise Unsupported("its tokens have no durations")
    for threshold in c.design.durations:
        long = durations.round(9) >= threshold
        if not all(long[rows].any() for rows in c.inventory.rows[c.reference]):
            continue

        def weights(source: Source, long: np.ndarray = long) -> list[np.ndarray]:
            return [
                own * long[rows]
                for own, rows in zip(resampled(source), c.inventory.rows[source], strict=True)
            ]

        drawn = c.pool(weights)
        before, after = (standardized(c.plane(own.reference)) for own in (c.observed, drawn[0]))
        moved, kept = (
            np.sqrt(np.mean(np.sum((after - before) ** 2, axis=1))),
            long[c.inventory.flat(c.reference)].mean(),
        )
        tables.append(c.option(f"{1000 * threshold:g} ms", c.score_each(drawn), kept=kept, moved=moved))
    if not tables:
        raise Unsupported("every threshold would empty one of its categories")
    return pd.concat(tables, ignore_index=True)
