"""How the number of categories interacts with a measure's conventions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.statistics._distribution import describe
from rsajax.study._analyses._choices import DISTANCES
from rsajax.study._comparison import Comparison, PreparedComparison, Unsupported

RANKS = 2, 3, 4, 8, None
MOST_PROJECTED = 200  # subsets of a size, since each takes a decomposition of every system


def _first(prepared: PreparedComparison, kind: type[Measure]) -> str:
    for name, measure in prepared.inputs.measures.items():
        if isinstance(measure, kind):
            return name
    raise Unsupported(f"none of the measures is {kind.__name__}")


def _by_size(
    prepared: PreparedComparison, name: str, variants: Mapping[str, Measure], most: int
) -> pd.DataFrame:
    rows, n = [], len(prepared.labels)
    for size in [*(size for size in prepared.design.sizes if size < n), n]:
        every = prepared.subsets(size)
        subsets = every[np.linspace(0, len(every) - 1, min(most, len(every))).astype(int)]
        for option, variant in variants.items():
            if size >= variant.min_conditions:
                scores = prepared.over(subsets, prepared.observed, variant)
                rows.append(
                    {"measure": name, "option": option, "size": size, "subsets": len(subsets)}
                    | {"gap": describe(prepared.gap(scores.above_chance, name))["mean"]}
                    | {"score": pd.Series(scores.score.ravel()).mean()}
                )
    return pd.DataFrame(rows)


def count_by_distance(comparison: Comparison) -> pd.DataFrame:
    """`count` for RSA under each distance of the systems: measure, option, size, subsets, gap and score.

    >>> count_by_distance(comparison)["option"].unique().tolist()
    ['cosine', 'euclidean', 'correlation']
    """
    prepared = comparison._prepared
    prepared.sizes()  # a slope takes two sizes
    measure = prepared.measure(name := _first(prepared, RSA))
    if not any(source.width for source in prepared.chosen):
        raise Unsupported("its systems are RDMs, which have their distances already")
    variants = {word: measure._with(distance=(word, measure._option("distance", 1))) for word in DISTANCES}
    return _by_size(prepared, name, variants, prepared.design.subsets)


def count_by_rank(comparison: Comparison) -> pd.DataFrame:
    """`count` for Procrustes at each rank, on up to 200 subsets of a size. A rank d needs d + 1 categories.

    >>> count_by_rank(comparison).query("size == 5")["option"].tolist()
    ['rank 2', 'rank 3', 'rank 4', 'rank full']
    """
    prepared = comparison._prepared
    measure = prepared.measure(name := _first(prepared, Procrustes))
    variants = {f"rank {rank or 'full'}": measure._with(rank=rank) for rank in RANKS}
    return _by_size(prepared, name, variants, MOST_PROJECTED)
