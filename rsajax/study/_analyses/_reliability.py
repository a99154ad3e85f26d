"""Reliability: how well the reference agrees with itself. That is not validity."""

import numpy as np
import pandas as pd

from rsajax.conditions._tokens import Tokens
from rsajax.inference._reliability import split_half
from rsajax.measures._pairs import pair_count
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison

FEWEST_CLUSTERS, FINE_DISTANCES = 4, 21


def reliability(comparison: Comparison) -> pd.DataFrame:
    """The reference's split-half score, raw and by Spearman and Brown: over, splits, raw, spearman_brown.

    Halves are of its clusters, or of its tokens if there are under 4 clusters or most splits would empty a
    category. It is `coarse` with under 21 distances.
    """
    c = comparison._bench
    source = c.reference
    if not source.has_tokens or c.inventory.counts(source).min() < 2:
        raise Unsupported("it takes two tokens or more of every category of the reference")
    rows = c.inventory.flat(source)
    clusters = None if source.clusters is None else source.clusters[rows]
    tokens = Tokens(source.read().values[rows], c.labels[c.inventory.codes(source)], clusters)
    for over in ["clusters"] * (clusters is not None and len(np.unique(clusters)) >= FEWEST_CLUSTERS) + [
        "tokens"
    ]:
        row = split_half(tokens, c.measure(), over=over, protocol=c.design.protocol, seed=c.design.seed).iloc[
            0
        ]
        if 2 * row["undefined"] < row["count"]:
            break
    count = pair_count(len(c.labels))
    values = {"over": over, "splits": int(row["count"] - row["undefined"]), "raw": row["mean"]}
    values |= {"spearman_brown": row["spearman_brown"], "distances": count, "coarse": count < FINE_DISTANCES}
    return pd.DataFrame([values])
