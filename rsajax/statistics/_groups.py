"""Inference over groups, such as languages or subjects, from one score each."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsajax.arrays._checks import check_integer, check_option
from rsajax.arrays._numbers import as_numbers
from rsajax.inputs._labels import as_labels, check_unique
from rsajax.inputs._protocol import Aggregate
from rsajax.inputs._sides import check_finite
from rsajax.measures._measure import NAN_POLICIES, NanPolicy
from rsajax.measures._side import Points
from rsajax.sampling._draws import MOST_PERMUTED, draw_indices, draw_signs
from rsajax.sampling._random import Seed, seed_words
from rsajax.statistics._intervals import Error
from rsajax.statistics._tests import permutation_p

AGGREGATES: dict[str, Any] = {"median": np.median, "mean": np.mean}
FEWEST_GROUPS = 3


def bootstrap_groups(
    scores: ArrayLike | Mapping[Any, Any],
    *,
    baseline: Hashable | None = None,
    aggregate: Aggregate = "median",
    draws: int = 9999,
    interval: Literal["t", "percentile"] = "t",
    nan_policy: NanPolicy = "raise",
    seed: Seed = 0,
) -> pd.DataFrame:
    """The median or mean score over groups, with a 95% interval from resampling them.

    scores: a table with a row for each group and a column for each system, or a single column.
    baseline: a column to subtract from the others, group by group, which makes the inference paired.
    interval: "t", from the bootstrap's standard error; or "percentile", which is too short for few groups.

    Returns a row for each system: groups, estimate, se, low, high, and p. That is two-sided, against 0,
    from flipping the groups' signs in `draws` ways, or in all ways if there are no more.

    >>> table = {"model": [0.5, 0.6, 0.7, 0.4, 0.6, 0.8], "spectrum": [0.4, 0.4, 0.6, 0.3, 0.4, 0.5]}
    >>> bootstrap_groups(pd.DataFrame(table), baseline="spectrum")["p"].round(3).tolist()
    [0.031]
    """
    check_option("aggregate", aggregate, AGGREGATES)
    check_option("interval", interval, ("t", "percentile"))
    check_option("nan_policy", nan_policy, NAN_POLICIES)
    check_integer("draws", draws, 2)
    table = pd.DataFrame(scores)
    labels = as_labels(table.index, "the groups")
    check_unique(labels, "the table of scores")
    if len(labels) < FEWEST_GROUPS or table.empty:
        raise ValueError(
            f"an interval over groups takes at least {FEWEST_GROUPS}, one a row, not {table.shape}"
        )
    if draws * len(labels) > MOST_PERMUTED:
        raise ValueError(
            f"{draws:,} draws of {len(labels)} groups are more than 2**27 indices; ask for fewer"
        )
    values = as_numbers(table, "the scores")
    if nan_policy == "raise":
        check_finite(Points(values), "the table of scores", labels)
    table = pd.DataFrame(np.where(np.isfinite(values), values, np.nan), labels, table.columns).sort_index()
    if baseline is not None:
        check_option("baseline", baseline, list(table))
        table = table.drop(columns=baseline).sub(table[baseline], axis=0)
    rows = [
        _row((col.dropna() if nan_policy == "omit" else col).to_numpy(), aggregate, draws, interval, seed)
        for _, col in table.items()
    ]
    return pd.DataFrame(rows, table.columns, ["groups", "estimate", "se", "low", "high", "p"])


def _row(values: np.ndarray, aggregate: str, draws: int, interval: str, seed: Any) -> list[Any]:
    n, words, centre = len(values), seed_words(seed), AGGREGATES[aggregate]
    if n < FEWEST_GROUPS or np.isnan(values).any():
        return [n, *[np.nan] * 5]
    drawn = centre(values[draw_indices(words, "groups", n, range(draws + 1))], axis=1)
    error = Error(0, drawn[1:].std(ddof=1) * np.sqrt(n / (n - 1)), n - 1)
    ends = error.interval(drawn[0]) if interval == "t" else np.quantile(drawn[1:], [0.025, 0.975])
    # A median of flipped values takes too few values for a test. Signed ranks are as robust, and finer.
    evidence = values if aggregate == "mean" else np.sign(values) * pd.Series(abs(values)).rank().to_numpy()
    p = permutation_p(np.abs(draw_signs(words, n, draws) @ evidence) / (abs(evidence).max() or 1), "greater")
    return [n, drawn[0], error.deviation, *ends, float(p)]
