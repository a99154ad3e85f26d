"""What single tokens show: the reliability of the reference, what a probe reads, and ABX discriminability."""

from typing import Literal

import numpy as np
import pandas as pd

from rsajax.arrays._pairs import pair_count
from rsajax.compare._abx import Discriminability, pair_means, pair_scores
from rsajax.compare._probe import probe
from rsajax.compare._reliability import split_half
from rsajax.inputs._tokens import Tokens
from rsajax.measures._side import Points
from rsajax.statistics._distribution import describe
from rsajax.study._comparison import Comparison, Unsupported
from rsajax.study._design import CONTROLS

FEWEST_CLUSTERS, FINE_DISTANCES = 4, 21


def reliability(comparison: Comparison) -> pd.DataFrame:
    """The reference's split-half score, raw and by Spearman and Brown: over, splits, raw, spearman_brown.

    Halves are of its clusters, or of its tokens if there are under 4 clusters or most splits would empty a
    category. It is `coarse` with under 21 distances.

    >>> reliability(comparison)["raw"].round(2).tolist()
    [0.97]
    """
    prepared = comparison._prepared
    source = prepared.reference
    if not source.has_tokens or prepared.inventory.counts(source).min() < 2:
        raise Unsupported("it takes two tokens or more of every category of the reference")
    rows, codes = prepared.inventory.flat(source), prepared.inventory.codes(source)
    clusters, points = None if source.clusters is None else source.clusters[rows], source.read().values[rows]
    if (pd.DataFrame(points).groupby(codes).nunique() <= 1).all(axis=None):
        raise Unsupported("its reference is a lookup table, which gives all tokens of a category one value")
    tokens = Tokens(points, prepared.labels[codes], clusters)
    measure = prepared.measure()._with_controls(()) if prepared.measure()._controls else prepared.measure()
    has_clusters = clusters is not None and len(np.unique(clusters)) >= FEWEST_CLUSTERS
    units: tuple[Literal["clusters", "tokens"], ...] = ("clusters", "tokens") if has_clusters else ("tokens",)
    for over in units:
        row = split_half(
            tokens, measure, over=over, protocol=prepared.design.protocol, seed=prepared.design.seed
        ).iloc[0]
        if 2 * row["undefined"] < row["count"]:
            break
    count = pair_count(len(prepared.labels))
    values = {"over": over, "splits": int(row["count"] - row["undefined"]), "raw": row["mean"]}
    values |= {"spearman_brown": row["spearman_brown"], "distances": count, "coarse": count < FINE_DISTANCES}
    return pd.DataFrame([values])


def probes(comparison: Comparison) -> pd.DataFrame:
    """For each layer of each system but the controls: system, layer, target, score and baseline.

    The target "category" is scored by balanced accuracy, and "reference" by the mean R² of its columns.

    >>> probes(comparison)["target"].unique().tolist()
    ['category', 'reference']
    """
    prepared, tables = comparison._prepared, []
    options = {"min_tokens": prepared.design.protocol.min_tokens, "seed": prepared.design.seed}
    for system in (name for name, role in prepared.roles.items() if role not in CONTROLS):
        tokens = prepared.given[system]
        if not (isinstance(tokens, Tokens) and prepared.reference.rows == len(tokens.labels)):
            raise Unsupported("probes take the same tokens on both sides")
        for target, values in {
            "category": None,
            "reference": prepared.plane(Points(prepared.reference.read().values[None])),
        }.items():
            try:
                probed = probe(tokens, values, **options)
            except ValueError as error:
                raise Unsupported(str(error)) from None
            means = probed.astype({"layer": str}).groupby("layer", sort=False)[["score", "baseline"]].mean()
            tables.append(means.reset_index().assign(system=system, target=target))
    return pd.concat(tables, ignore_index=True)[["system", "layer", "target", "score", "baseline"]]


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
        rows = prepared.inventory.flat(source)
        named = source.clusters if prepared.speakers is None else prepared.speakers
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
    n = len(labels := prepared.labels)
    every = pd.MultiIndex.from_product([prepared.systems, labels, labels])
    for kind, of_kind in pairs.groupby("speakers", sort=False):
        scores = of_kind.set_index(["system", "a", "b"])["score"].reindex(every).to_numpy().reshape(-1, n, n)
        tables = np.arange(n)[None], prepared.subsets(min(prepared.design.headline, n))
        both = (pair_means(scores, subsets).T for subsets in tables)
        full, varied = (pd.DataFrame(np.column_stack([means, prepared.gap(means, "ABX")])) for means in both)
        varied = varied if prepared.design.headline < n else varied[:0]  # all of them are no subset
        for number, system in enumerate([*prepared.systems, "(gap)"]):
            known, score = varied[number].dropna(), full[number][0]
            spread = describe(known.to_numpy())
            row = {"speakers": kind, "system": system, "score": score}
            row |= {"q025": spread["q025"], "q975": spread["q975"]}
            rows.append(
                row | {"holds": (known * score > 0).mean() if number == len(prepared.systems) else np.nan}
            )
    return pd.DataFrame(rows)
