"""How much of a gap is owed to one side having more layers to choose from."""

import numpy as np
import pandas as pd
from scipy.special import comb

from rsajax.backends._digest import TIE
from rsajax.study._findings import Findings


def expected_best(scores: pd.Series, count: int) -> float:
    """The best of so many of these scores, on average over all the ways to draw them."""
    ordered = np.sort(scores.dropna())
    count = min(count, len(ordered))
    return ordered @ comb(np.arange(len(ordered)), count - 1) / comb(len(ordered), count) if count else np.nan


def layer_share(findings: Findings) -> pd.DataFrame:
    """The gap at the `best` layers, and under each rule that takes away the benefit of having many.

    `explained` is the difference of the two, and `share` is that over `best`. With equally many layers, each
    system draws as many of its own, at random, as the shallowest system of the gap has.
    """
    pair, default = findings.settings["gap"], findings.default
    curves = findings.tables["layer_scores"].query("draw == 0").groupby(["language", "system"])
    sides = [*findings.sides[pair[0]], *findings.sides[pair[1]]]
    fewest = curves.size().unstack()[sides].min(axis=None)
    rules = {
        "equally many layers": curves["above_chance"].agg(expected_best, fewest).unstack(),
        "layer chosen on held-out categories": findings.less_optimism(default),
        "layer chosen on held-out tokens": default - curves["inflation"].first().unstack(),
    }
    gaps = pd.Series(
        {rule: findings.difference(wide, pair).dropna().median() for rule, wide in rules.items()}
    )
    best = findings.difference(default, pair).median()
    table = pd.DataFrame({"best": best, "gap": gaps.dropna()}).rename_axis("rule").reset_index()
    table["explained"] = best - table["gap"]
    return table.assign(share=table["explained"] / (best if abs(best) > TIE else np.nan))
