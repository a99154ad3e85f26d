"""The defaults: every system's score, the anchors of the scale, and what is being compared."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, squareform
from scipy.special import ndtri

from rsajax.compare._ceiling import ceiling_bounds
from rsajax.measures._cka import CKA
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._side import UNSCALABLE, Distances, Points, Side
from rsajax.statistics._choice import best_of, merit
from rsajax.study._bench import Bench, merits, standardized
from rsajax.study._comparison import Comparison

CEILING_WIDTH, CEILING_OFFSET = 16, 1000
MOST_DRAWN = 60  # categories whose distances are worth showing


def measures(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """Each system's score under each measure, on the full inventory: option, measure, draw, system, score.

    >>> measures(comparison)["option"].unique().tolist()
    ['rsa', 'cka', 'procrustes']
    """
    c = comparison._bench
    return pd.concat(
        [c.option(name, c.score(c.drawn(draws), name), name) for name in c.design.measures],
        ignore_index=True,
    )


def anchors(comparison: Comparison) -> pd.DataFrame:
    """For each measure: the floor, the ceiling and the interval between them.

    The floor is the untrained systems' median. The ceiling is the score of the reference itself, turned at
    random in a wider space and moved far from the origin, where angles are distances. Several references have
    their upper noise ceiling instead.

    >>> anchors(comparison)["ceiling"].round(2).tolist()
    [1.0, 1.0, 1.0]
    """
    c, rows = comparison._bench, []
    for name, measure in c.inputs.measures.items():
        floor = (
            c.group(c.score(c.observed, name)[0], "untrained") if "untrained" in c.roles.values() else np.nan
        )
        ceiling = _ceiling(c, measure)
        rows.append({"measure": name, "floor": float(floor), "ceiling": ceiling, "interval": ceiling - floor})
    return pd.DataFrame(rows)


def _ceiling(c: Bench, measure: Measure) -> float:
    references, n = c.seen(measure, c.observed).references, len(c.labels)
    if len(references) > 1:
        if measure.no_ceiling or n < measure.min_conditions:
            return np.nan
        upper = ceiling_bounds(
            measure, references, np.arange(n)[None], c.standardize, np.arange(len(references))
        )[0, 1]
        return merit(upper, measure.higher_is_better)
    exact = references[0]
    if (
        isinstance(exact, Distances)
        or not isinstance(measure, RSA | CKA | Procrustes)
        or {*UNSCALABLE} & {*measure._distances}
    ):
        measure, exact = (
            measure._reading(1, 1),
            Points(exact.values, standardize=True) if c.standardize else exact,
        )
    else:
        y = standardized(exact.values[0]) if c.standardize else exact.values[0] - exact.values[0].mean(axis=0)
        width = max(CEILING_WIDTH, y.shape[1] + 1)
        basis = np.linalg.qr(ndtri(c.uniform("ceiling", 0, width * (y.shape[1] + 1))).reshape(width, -1))[0]
        exact = Points(np.column_stack([y, np.full(n, CEILING_OFFSET * np.abs(y).max())])[None] @ basis.T)
    return merits(measure, [exact], references, c.standardize).item()


def inventory(comparison: Comparison) -> pd.DataFrame:
    """The condition set, category by category: label, tokens, and why it is left out, if it is."""
    c = comparison._bench
    counts = np.max([c.inventory.counts(own) for own in (*c.inputs.references, *c.inputs.layers)], axis=0)
    rows = [(label, count, "") for label, count in zip(c.labels, counts, strict=True)]
    known = pd.Series(c.inputs.references[0].labels, dtype=str).value_counts()
    rows += [(label, known.get(label, 0), reason) for label, reason in c.inventory.left_out.items()]
    return pd.DataFrame(rows, columns=["label", "tokens", "left_out"])


def distances(comparison: Comparison) -> pd.DataFrame:
    """The RDMs of the first reference and of the best system on each side of the gap, up to a size."""
    c = comparison._bench
    measure, scores = c.measure(), c.score(c.observed)[0]
    (systems, (y, *others)), shown = c.seen(measure, c.observed), slice(MOST_DRAWN)
    distance = measure._distances[0] if measure._compares_pairs else "euclidean"

    def matrix(side: Side, distance: str) -> np.ndarray:
        if isinstance(side, Distances):
            return squareform(side.values[0], checks=False)[shown, shown].ravel()
        return cdist(
            *[side.values[0, shown]] * 2, "euclidean" if distance in UNSCALABLE else distance
        ).ravel()

    title = f"reference {next(iter(c.references))}" if others else "reference"
    matrices = {title: matrix(Points(standardized(y.values[0])[None]) if c.standardize else y, "euclidean")}
    for name in c.design.gap:
        own = [k for k, system in enumerate(c.systems) if name in (system, c.roles[system])]
        best = own[best_of(scores[own])]
        matrices[c.systems[best]] = matrix(systems[best], distance)
    pairs = pd.MultiIndex.from_product([c.labels[shown]] * 2, names=["first", "second"])
    return (
        pd.DataFrame(matrices, pairs)
        .melt(var_name="system", value_name="distance", ignore_index=False)
        .reset_index()
    )
