"""ABX discriminability beside the measures. A subset's score is a mean over its pairs."""

import numpy as np
import pandas as pd

from rsajax.compare._abx import Discriminability, pair_means, pair_scores
from rsajax.inputs._tokens import Tokens
from rsajax.statistics._distribution import describe
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison


def abx_pairs(comparison: Comparison) -> pd.DataFrame:
    """For each system at its layer, and each ordered pair of categories: speakers, system, a, b and score.

    `speakers` is "within", and also "across" if there are several.

    >>> len(abx_pairs(comparison))  # 3 systems × 9 × 8
    216
    """
    c, tables = comparison._bench, []
    if not all(isinstance(own, Tokens) for own in c.given.values()):
        raise Unsupported("it takes the tokens of every system")
    for system, source in zip(c.systems, c.chosen, strict=True):
        rows, named = c.inventory.flat(source), source.clusters if c.speakers is None else c.speakers
        speakers = 0 * rows if named is None else np.unique(named[rows], return_inverse=True)[1]
        values, codes = source.read().values[rows], c.inventory.codes(source)
        for kind in ("within", "across")[: 1 + speakers.any()]:
            scores = pair_scores(values, codes, speakers, kind == "across", "angular")
            tables.append(Discriminability([system], c.labels, scores[None]).pairs().assign(speakers=kind))
    if (table := pd.concat(tables, ignore_index=True)).empty:
        raise Unsupported("no speaker has two tokens of one category and one of another")
    return table.rename(columns={"layer": "system"})[["speakers", "system", "a", "b", "score"]]


def abx(comparison: Comparison, *, pairs: pd.DataFrame | None = None) -> pd.DataFrame:
    """For each system and the gap: the mean over all pairs, and its range over subsets of the headline size.

    Columns: speakers, system, score, q025, q975, and for the gap `holds`, the share of subsets with its sign.

    >>> abx(comparison)["system"].tolist()
    ['deep', 'line', 'twin', '(gap)']
    """
    c, rows = comparison._bench, []
    pairs = pairs if pairs is not None and "score" in pairs else abx_pairs(comparison)
    n, every = len(c.labels), pd.MultiIndex.from_product([c.systems, c.labels, c.labels])
    for kind, own in pairs.groupby("speakers", sort=False):
        scores = own.set_index(["system", "a", "b"])["score"].reindex(every).to_numpy().reshape(-1, n, n)
        full, varied = (
            pair_means(scores, subsets).T
            for subsets in (np.arange(n)[None], c.subsets(min(c.design.headline, n)))
        )
        full, varied = (pd.DataFrame(np.column_stack([own, c.gap(own)])) for own in (full, varied))
        for number, system in enumerate([*c.systems, "(gap)"]):
            known, score = varied[number].dropna(), full[number][0]
            spread = describe(known.to_numpy())
            row = {"speakers": kind, "system": system, "score": score}
            row |= {"q025": spread["q025"], "q975": spread["q975"]}
            rows.append(row | {"holds": (known * score > 0).mean() if number == len(c.systems) else np.nan})
    return pd.DataFrame(rows)
