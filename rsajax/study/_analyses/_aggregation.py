"""Aggregation: the mean or the median of a category's tokens, on each side."""

from itertools import product

import pandas as pd

from rsajax.conditions._protocol import AGGREGATES
from rsajax.study._bench import Pooled, Unsupported
from rsajax.study._comparison import Comparison


def aggregation(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under the three other pairs of aggregates: option, measure, draw, system and score."""
    c = comparison._bench
    if c.resampler is None:
        raise Unsupported("it has one row for each category")
    pooled = {own: c.pool(c.resampling(draws), aggregates=(own, own)) for own in AGGREGATES}
    tables = [
        c.option(
            f"systems' {first}, reference's {second}",
            [
                c.score(Pooled(a.systems, b.reference))
                for a, b in zip(pooled[first], pooled[second], strict=True)
            ],
        )
        for first, second in product(AGGREGATES, AGGREGATES)
        if (first, second) != c.aggregates
    ]
    return pd.concat(tables, ignore_index=True)
