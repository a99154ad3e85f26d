"""The defaults: every system's score, the anchors of the scale, and what is being compared."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, squareform
from scipy.special import ndtri

from rsajax.compare._ceiling import pool_request, whole_pools
from rsajax.engine._chance import debiased_at
from rsajax.engine._request import request_of
from rsajax.measures._cka import CKA
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._side import UNSCALABLE, Distances, Points, Side
from rsajax.statistics._choice import best_of
from rsajax.study._comparison import Comparison, PreparedComparison, merits, standardized

CEILING_WIDTH, CEILING_OFFSET = 16, 1000
MOST_DRAWN = 60  # categories whose distances are worth showing


def measures(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """Each system's score under each measure, on the full inventory.

    Columns: option, measure, draw, system, score and above_chance, as in every table of options.

    >>> measures(comparison)["option"].unique().tolist()
    ['rsa', 'cka', 'procrustes']
    """
    prepared = comparison._prepared
    scores = {name: prepared.score(prepared.drawn(draws), name) for name in prepared.design.measures}
    return pd.concat([prepared.option(name, scores[name], name) for name in scores], ignore_index=True)


def anchors(comparison: Comparison) -> pd.DataFrame:
    """For each measure: the floor, the ceiling and the interval between them, above chance.

    The floor is the untrained systems' median. The ceiling is the score of the reference itself, turned at
    random in a wider space and moved far from the origin, where angles are distances. Several references have
    their upper noise ceiling instead.

    >>> anchors(comparison)["ceiling"].round(2).tolist()
    [1.0, 1.0, 1.0]
    """
    prepared, rows = comparison._prepared, []
    for name, measure in prepared.inputs.measures.items():
        floor: Any = np.nan
        if "untrained" in prepared.roles.values():
            floor = prepared.group(prepared.score(prepared.observed, name).above_chance[0], "untrained")
        ceiling = _ceiling(prepared, measure)
        rows.append({"measure": name, "floor": float(floor), "ceiling": ceiling, "interval": ceiling - floor})
    return pd.DataFrame(rows)


def _ceiling(prepared: PreparedComparison, measure: Measure) -> float:
    references, n = prepared.as_measured(measure, prepared.observed).references, len(prepared.labels)
    if len(references) > 1:
        if measure.no_ceiling or n < measure.min_conditions:
            return np.nan
        measure, singles = debiased_at(measure, n) or measure, jax.tree.map(lambda leaf: leaf[0], references)
        pools = whole_pools(measure, singles, np.arange(len(singles)), prepared.standardize)
        return merits(pool_request(measure, pools), len(singles)).above_chance[:, 0, 1].mean()
    exact = references[0]
    if (
        isinstance(exact, Distances)
        or not isinstance(measure, RSA | CKA | Procrustes)
        or {*UNSCALABLE} & {*measure._distances}
    ):
        measure = measure._reading(1, 1)
        exact = Points(exact.values, standardize=True) if prepared.standardize else exact
    else:
        y = exact.values[0]
        y = standardized(y) if prepared.standardize else y - y.mean(axis=0)
        width = max(CEILING_WIDTH, y.shape[1] + 1)
        normal = ndtri(prepared.uniform("ceiling", 0, width * (y.shape[1] + 1)))
        basis = np.linalg.qr(normal.reshape(width, -1))[0]
        exact = Points(np.column_stack([y, np.full(n, CEILING_OFFSET * np.abs(y).max())])[None] @ basis.T)
    return merits(request_of(measure, [exact], references, prepared.standardize)).above_chance.item()


def inventory(comparison: Comparison) -> pd.DataFrame:
    """The condition set, category by category: label, tokens, and why it is left out, if it is."""
    prepared = comparison._prepared
    sources = *prepared.inputs.references, *prepared.inputs.layers
    counts = np.max([prepared.inventory.counts(source) for source in sources], axis=0)
    rows = [(label, count, "") for label, count in zip(prepared.labels, counts, strict=True)]
    known = pd.Series(prepared.inputs.references[0].labels, dtype=str).value_counts()
    rows += [(label, known.get(label, 0), reason) for label, reason in prepared.inventory.left_out.items()]
    return pd.DataFrame(rows, columns=["label", "tokens", "left_out"])


def distances(comparison: Comparison) -> pd.DataFrame:
    """The RDMs of the first reference and of the best system on each side of the gap, up to a size."""
    prepared = comparison._prepared
    measure, scores = prepared.measure(), prepared.score(prepared.observed).above_chance[0]
    (systems, (y, *others)), shown = prepared.as_measured(measure, prepared.observed), slice(MOST_DRAWN)
    distance = measure._distances[0] if measure._compares_pairs else "euclidean"

    def matrix(side: Side, distance: str) -> np.ndarray:
        if isinstance(side, Distances):
            return squareform(side.values[0], checks=False)[shown, shown].ravel()
        return cdist(
            *[side.values[0, shown]] * 2, "euclidean" if distance in UNSCALABLE else distance
        ).ravel()

    title = f"reference {next(iter(prepared.references))}" if others else "reference"
    matrices = {
        title: matrix(Points(standardized(y.values[0])[None]) if prepared.standardize else y, "euclidean")
    }
    for name in prepared.design.gap:
        members = prepared.places(name)
        best = members[best_of(scores[members])]
        matrices[prepared.systems[best]] = matrix(systems[best], distance)
    pairs = pd.MultiIndex.from_product([prepared.labels[shown]] * 2, names=["first", "second"])
    return (
        pd.DataFrame(matrices, pairs)
        .melt(var_name="system", value_name="distance", ignore_index=False)
        .reset_index()
    )
