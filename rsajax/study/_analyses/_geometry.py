"""The little that a page needs in order to score any subset by itself."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from rsajax.compare._cross_validation import read_distances
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._side import Points
from rsajax.study._comparison import Comparison, PreparedComparison, Unsupported

MOST_CATEGORIES = 60
STATISTICS = "spearman", "pearson", "cosine", "tau-a"


def _statistic(measure: Measure, standardize: str | None) -> str | None:
    """As report/templates/scoring.js knows it."""
    if measure._controls or (standardize == "subset" and "euclidean" not in measure._distances[1]):
        return None
    if is_linear_cka(measure):
        return "debiased cka" if measure.debiased else "cka"
    if type(measure) is Procrustes and not measure.angular:
        return "procrustes"
    return measure.statistic if type(measure) is RSA and measure.statistic in STATISTICS else None


def _sides(prepared: PreparedComparison, measure: Measure) -> pd.DataFrame:
    systems, references = (
        jax.tree.map(lambda leaf: leaf[0], side) for side in prepared.as_measured(measure, prepared.observed)
    )
    sides: dict[tuple[str, Any], np.ndarray] = {
        ("system", system): read_distances(measure, side, 0)
        for system, side in zip(prepared.systems, systems, strict=True)
    }
    for key, reference in zip(prepared.references, references, strict=True):
        if prepared.standardize == "subset":
            sides[f"points, {measure._distances[1]}", key] = reference.values.ravel()
        else:
            sides["reference", key] = read_distances(
                measure, Points(reference.values, standardize=True) if prepared.standardize else reference, 1
            )
    table = pd.concat({key: pd.Series(values) for key, values in sides.items()}, names=["kind", "name", None])
    if not np.isfinite(table[table.index.get_level_values("kind") != "system"]).all():
        raise Unsupported("the explorer takes a reference with every distance")
    return table.droplevel(2).reset_index(name="value")


def geometry(comparison: Comparison) -> pd.DataFrame:
    """For each measure that the explorer can compute: measure, statistic, kind, name and value.

    Systems, and references, are their distances in the order of `pdist`. A reference that is standardised in
    each subset is its coordinates instead, row by row.
    """
    prepared = comparison._prepared
    known = {
        name: statistic
        for name, measure in prepared.inputs.measures.items()
        if (statistic := _statistic(measure, prepared.standardize))
    }
    if not known or len(prepared.labels) > MOST_CATEGORIES:
        raise Unsupported(
            f"the explorer takes up to {MOST_CATEGORIES} categories, and plain RSA, linear CKA or Procrustes"
        )
    tables = (
        _sides(prepared, prepared.measure(name)).assign(measure=name, statistic=known[name]) for name in known
    )
    return pd.concat(tables, ignore_index=True)
