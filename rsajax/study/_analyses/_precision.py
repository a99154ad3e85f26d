"""Precision: distances in float32, where near-ties can change places."""

import pandas as pd

from rsajax.study._comparison import Comparison


def precision(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores from float32 conditions and distances: option, measure, draw, system and score."""
    c = comparison._bench
    return c.option("float32", c.score_each(c.drawn(draws), single=True))
