"""The order of the systems: whether subsets agree on it, and the smallest change that reverses it."""

from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from rsajax.backends._digest import TIE
from rsajax.compare._model_pair import ModelPair
from rsajax.study._comparison import Comparison, Unsupported
from rsajax.study._design import CONTROLS

FEWEST_RANKED, SAMPLES = 3, 400
SCOPES = {
    "all": lambda role: True,
    "trained and baseline": lambda role: role not in CONTROLS,
    "trained": lambda role: role == "trained",
}
EFFORT = 2**-6  # of the search for reversals, since a study has many pairs in many languages


def mean_agreement(rankings: np.ndarray) -> float:
    """Spearman's rho between two rows, on average. A row that does not vary has no correlation."""
    ranks = rankdata(rankings[np.isfinite(rankings).all(axis=1)], axis=1) - (rankings.shape[1] + 1) / 2
    lengths = np.linalg.norm(ranks, axis=1, keepdims=True)
    units = ranks[lengths[:, 0] > 0] / lengths[lengths[:, 0] > 0]
    if len(units) < 2 or rankings.shape[1] < FEWEST_RANKED:
        return np.nan
    return float((np.sum(units.sum(axis=0) ** 2) - len(units)) / (len(units) * (len(units) - 1)))


def identification(comparison: Comparison) -> pd.DataFrame:
    """By size and scope, the mean rank correlation between two subsets' rankings of the systems.

    >>> identification(comparison)["size"].tolist()
    [5]
    """
    prepared, rows = comparison._prepared, []
    for scope, takes in SCOPES.items():
        if (
            len(chosen := [k for k, role in enumerate(prepared.roles.values()) if takes(role)])
            >= FEWEST_RANKED
        ):
            rows += [
                {"scope": scope, "systems": len(chosen), "size": size, "exact": prepared.is_exact(size)}
                | {"agreement": mean_agreement(prepared.subset_scores(size)[:, chosen])}
                for size in prepared.sizes()
            ]
    if not rows:
        raise Unsupported(f"a ranking takes {FEWEST_RANKED} systems")
    return pd.DataFrame(rows)


def orders(comparison: Comparison) -> pd.DataFrame:
    """For the gap and each pair of systems, by size: the shares of subsets in which each one leads.

    A system's score is less what choosing its layer adds.

    >>> orders(comparison).round(2).iloc[0].to_dict()
    {'first': 'deep', 'second': 'line', 'size': 5, 'exact': True, 'first_leads': 0.49, 'second_leads': 0.51}
    """
    prepared = comparison._prepared
    rows, pairs = [], prepared.claims
    for size in prepared.sizes():
        scores = {
            name: prepared.group(prepared.subset_scores(size) - prepared.optimism, name)
            for name in set().union(*pairs)
        }
        for first, second in pairs:
            differences = pd.Series(scores[first] - scores[second]).dropna()
            shares = {
                "first_leads": (differences > TIE).mean(),
                "second_leads": (differences < -TIE).mean(),
            }
            rows.append(
                {"first": first, "second": second, "size": size, "exact": prepared.is_exact(size), **shares}
            )
    return pd.DataFrame(rows)


def samples(comparison: Comparison) -> pd.DataFrame:
    """The scores of 400 random subsets of the headline size, which other languages' can be joined with."""
    prepared = comparison._prepared
    (size,) = prepared.sizes([prepared.design.headline])
    scores = prepared.subset_merits(size)
    # The reference's values name the stream, so that languages with equal labels draw different subsets.
    name = f"samples/{prepared.observed.references[0].values.round(6).tobytes().hex()}"
    picked = scores.map(itemgetter((prepared.uniform(name, 0, SAMPLES) * len(scores.score)).astype(int)))
    table = prepared.option(str(size), picked).rename(columns={"draw": "sample"})
    return table[["sample", "system", *scores._fields]]


def reversals(comparison: Comparison) -> pd.DataFrame:
    """For the gap and each pair of systems, the fewest categories found whose removal reverses their order.

    Columns: first, second, difference, removed, labels, reversed (the difference then), exact, and at_least,
    a proven lower bound on the removals. Where `removed` is NaN, no subset that was tried reverses the order.
    The search is that of `Evaluation.orders`, on the scores as they are, with the luck of their layers.

    >>> reversals(comparison)["removed"].tolist()[0]
    1
    """
    prepared, rows = comparison._prepared, []
    models = prepared.subset_models
    for names in prepared.claims:
        pair = ModelPair(models, *map(prepared.places, names))
        found = pair.reversal(EFFORT)
        labels = [] if found.removed is None else prepared.labels[found.removed].tolist()
        rows.append(
            {"first": names[0], "second": names[1], "difference": pair.gap, "removed": len(labels) or np.nan}
            | {"labels": " ".join(labels), "reversed": found.gap, "exact": found.exact}
            | {"at_least": float(found.at_least)}
        )
    return pd.DataFrame(rows)
