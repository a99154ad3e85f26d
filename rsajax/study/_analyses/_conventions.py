"""Conventions: what a measure's name leaves open."""

from itertools import product

import pandas as pd

from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.study._comparison import Comparison
from rsajax.study._scoring import Stack

DISTANCES, STATISTICS, RANKS = (
    ("cosine", "euclidean", "correlation"),
    ("spearman", "pearson", "tau-a"),
    (None, 2, 4),
)


def _variants(measure: Measure) -> dict[str, Measure]:
    if isinstance(measure, RSA):
        return {
            f"{distance}, {statistic}": RSA(distance=(distance, measure._side(1)[0]), statistic=statistic)
            for distance, statistic in product(DISTANCES, STATISTICS)
        }
    if isinstance(measure, Procrustes):
        return {f"rank {rank or 'full'}": Procrustes(rank=rank) for rank in RANKS}
    return {"as declared": measure}


def conventions(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under distance × statistic, or rank, × scale × standardising, as `measures` lists them.

    A rank that the categories are too few for is passed over.
    """
    c, tables = comparison._bench, []
    scales = c.design.scales or {"as declared": c.design.protocol.reference_transform}
    drawn = [(Stack(own.systems, c.width), own.reference) for own in c.drawn(draws)]
    for name, measure in c.design.measures.items():
        for (words, variant), scale, standardize in product(
            _variants(measure).items(), scales, ("subset", None)
        ):
            if variant.min_conditions <= len(c.labels):
                transform = scales[scale] or (lambda y: y)
                scores = [stack.scores(transform(y), variant, standardize)[0] for stack, y in drawn]
                parts = [name, words, scale, "standardised" if standardize else "raw"]
                tables.append(c.option(", ".join(own for own in parts if own != "as declared"), scores, name))
    return pd.concat(tables, ignore_index=True)
