"""ABX discriminability beside the measures. A subset's score is a mean over its pairs."""

import numpy as np
import pandas as pd

from rsajax.compare._abx import Discriminability, pair_means, pair_scores
from rsajax.inputs._tokens import Tokens
from rsajax.statistics._distribution import describe
from rsajax.study._comparison import Comparison, Unsupported


def abx_pairs(comparison: Comparison) -> pd.DataFrame:
    """For each system at its layer, and each ordered pair of categories: speakers, system, a, b and score.

    `speakers` is "within", and also "across" if there are several.

    >>> len(abx_pairs(comparison))  # 3 systems × 9 × 8
    216
    """
    prepared, tables = comparison._prepared, []
    if not all(isinstance(system, Tokens) for system in prepared.given.values()):
        raise Unsupported("it takes the tokens of every system")
    for system, source in zip(prepared.systems, prepared.chosen, strict=True):
        rows, named = (
            prepared.inventory.flat(source),
            source.clusters if prepared.speakers is None else prepared.speakers,
        )
        speakers = 0 * rows if named is None else np.unique(named[rows], return_inverse=True)[1]
        values, codes = source.read().values[rows], prepared.inventory.codes(source)
        for kind in ("within", "across")[: 1 + speakers.any()]:
            scores = pair_scores(values, codes, speakers, kind == "across", "angular")
            tables.append(
                Discriminability([system], prepared.labels, scores[None]).pairs().assign(speakers=kind)
            )
    if (table := pd.concat(tables, ignore_index=True)).empty:
        raise Unsupported("no speaker has two tokens of one category and one of another")
    return table.rename(columns={"layer": "system"})[["speakers", "system", "a", "b", "score"]]


def abx(comparison: Comparison, *, pairs: pd.DataFrame | None = None) -> pd.DataFrame:
    """For each system and the gap: the mean over all pairs, and its range over subsets of the headline size.

    Columns: speakers, system, score, q025, q975, and for the gap `holds`, the share of subsets with its sign.

    >>> abx(comparison)["system"].tolist()
    ['deep', 'line', 'twin', '(gap)']
    """
    prepared, rows = comparison._prepared, []
    pairs = pairs if pairs is not None and "score" in pairs else abx_pairs(comparison)
    n, every = (
        len(prepared.labels),
        pd.MultiIndex.from_product([prepared.systems, prepared.labels, prepared.labels]),
    )
    for kind, of_kind in pairs.groupby("speakers", sort=False):
        scores = of_kind.set_index(["system", "a", "b"])["score"].reindex(every).to_numpy().reshape(-1, n, n)
        full, varied = (
            pair_means(scores, subsets).T
            for subsets in (np.arange(n)[None], prepared.subsets(min(prepared.design.headline, n)))
        )
        full, varied = (
            pd.DataFrame(np.column_stack([means, prepared.gap(means)])) for means in (full, varied)
        )
        for number, system in enumerate([*prepared.systems, "(gap)"]):
            known, score = varied[number].dropna(), full[number][0]
            spread = describe(known.to_numpy())
            row = {"speakers": kind, "system": system, "score": score}
            row |= {"q025": spread["q025"], "q975": spread["q975"]}
            rows.append(
                row | {"holds": (known * score > 0).mean() if number == len(prepared.systems) else np.nan}
            )
    return pd.DataFrame(rows)
