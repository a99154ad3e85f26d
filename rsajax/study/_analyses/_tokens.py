"""What single tokens show: how well the reference agrees with itself, and what a probe reads from a layer."""

import numpy as np
import pandas as pd

from rsajax.arrays._pairs import pair_count
from rsajax.compare._probe import probe
from rsajax.compare._reliability import split_half
from rsajax.inputs._tokens import Tokens
from rsajax.measures._side import Points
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
    rows = prepared.inventory.flat(source)
    clusters = None if source.clusters is None else source.clusters[rows]
    tokens = Tokens(source.read().values[rows], prepared.labels[prepared.inventory.codes(source)], clusters)
    measure = prepared.measure()._with(controls=()) if prepared.measure()._controls else prepared.measure()
    has_clusters = clusters is not None and len(np.unique(clusters)) >= FEWEST_CLUSTERS
    for over in ["clusters"] * has_clusters + ["tokens"]:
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
