"""The defaults: every system's score, the anchors of the scale, and what is being compared."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from rsajax.study._bench import Pooled
from rsajax.study._comparison import Comparison
from rsajax.study._scoring import standardized

CEILING_WIDTH, CEILING_OFFSET = 16, 1000
MOST_DRAWN = 60  # categories whose distances are worth showing


def measures(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """Each system's score under each measure, on the full inventory: option, measure, draw, system, score."""
    c = comparison._bench
    return pd.concat(
        [c.option(name, c.score_each(c.drawn(draws), name), name) for name in c.design.measures],
        ignore_index=True,
    )


def anchors(comparison: Comparison) -> pd.DataFrame:
    """For each measure: the floor, the ceiling and the interval between them.

    The floor is the untrained systems' median. The ceiling is the score of the reference itself, turned at
    random in a wider space and moved far from the origin, where angles are distances.
    """
    c, rows = comparison._bench, []
    y = c.plane(c.observed.reference)
    y = standardized(y) if c.design.protocol.standardize_reference else y - y.mean(axis=0)
    width = max(CEILING_WIDTH, y.shape[1] + 1)
    basis = np.linalg.qr(ndtri(c.uniform("ceiling", 0, width * (y.shape[1] + 1))).reshape(width, -1))[0]
    exact = np.column_stack([y, np.full(len(y), CEILING_OFFSET * np.abs(y).max())]) @ basis.T
    for name in c.design.measures:
        floor = c.group(c.score(c.observed, name), "untrained") if "untrained" in c.roles.values() else np.nan
        ceiling = c.score(Pooled([exact], c.observed.reference), name)[0]
        rows.append({"measure": name, "floor": float(floor), "ceiling": ceiling, "interval": ceiling - floor})
    return pd.DataFrame(rows)


def inventory(comparison: Comparison) -> pd.DataFrame:
    """The condition set, category by category: label, tokens, and why it is left out, if it is."""
    c = comparison._bench
    counts = np.max([c.inventory.counts(own) for own in (c.reference, *c.sources.values())], axis=0)
    rows = [(label, count, "") for label, count in zip(c.labels, counts, strict=True)]
    known = pd.Series(c.reference.labels, dtype=str).value_counts()
    rows += [(label, known.get(label, 0), reason) for label, reason in c.inventory.left_out.items()]
    return pd.DataFrame(rows, columns=["label", "tokens", "left_out"])


def distances(comparison: Comparison) -> pd.DataFrame:
    """The RDMs of the reference, and of the best system on each side of the gap, for the first categories."""
    c = comparison._bench
    scores = c.score(c.observed)
    y = c.plane(c.observed.reference)
    sides = {"reference": (standardized(y) if c.design.protocol.standardize_reference else y, "euclidean")}
    side = getattr(c.measure(), "_side", lambda _: ["euclidean"])(0)[0]
    for name in c.design.gap:
        own = [k for k, system in enumerate(c.systems) if name in (system, c.roles[system])]
        best = own[np.argmax(np.nan_to_num(scores[own], nan=-np.inf))]
        sides[c.systems[best]] = c.observed.systems[best], side
    pairs = pd.MultiIndex.from_product([c.labels[:MOST_DRAWN]] * 2, names=["first", "second"])
    matrices = {name: cdist(x[:MOST_DRAWN], x[:MOST_DRAWN], own).ravel() for name, (x, own) in sides.items()}
    return (
        pd.DataFrame(matrices, pairs)
        .melt(var_name="system", value_name="distance", ignore_index=False)
        .reset_index()
    )
