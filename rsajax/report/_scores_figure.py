"""Models' scores with their intervals, the noise ceiling, and the gaps that are significant."""

from typing import Any

import numpy as np
import pandas as pd

from rsajax.measures._measure import Measure
from rsajax.report._figures import COLOURS, new_figure

LEVEL, MOST_COMPARED = 0.05, 12


def draw_scores(
    axes: Any,
    scores: pd.DataFrame,
    gaps: pd.DataFrame,
    by_subject: pd.DataFrame,
    ceiling: tuple,
    measure: Measure,
) -> Any:
    """The best model is at the top. On the right, a line leads from each model to those that it beats."""
    scores = scores.sort_values("score", ascending=not measure.higher_is_better, kind="stable")
    names, places = list(scores["system"]), np.arange(len(scores))
    axes = new_figure(7.5, 1.8 + 0.32 * len(names)).subplots() if axes is None else axes
    axes.barh(places, scores["score"], color=COLOURS[4], alpha=0.6, label="mean score")
    offsets = np.linspace(-0.3, 0.3, len(by_subject) + 2)[1:-1, None]
    axes.scatter(by_subject[names], places + offsets, s=7, color=COLOURS[0], lw=0, label="a subject")
    axes.hlines(places, scores["low"], scores["high"], color="black", label="95% interval")
    if np.isfinite(ceiling).all():
        axes.axvspan(*ceiling, color="0.85", zorder=0, label="noise ceiling")
    differ = {
        frozenset(pair) for pair in gaps.loc[gaps["p_adjusted"] < LEVEL, ["system", "baseline"]].to_numpy()
    }
    beaten = {a: [b for b in places[a:] if {names[a], names[b]} in differ] for a in places}
    wings = {a: own for a, own in beaten.items() if own and len(names) <= MOST_COMPARED}
    style = {"color": COLOURS[5], "transform": axes.get_yaxis_transform(), "clip_on": False, "lw": 1}
    for number, (a, others) in enumerate(wings.items()):
        x = np.full(len(others) + 1, 1.03 + 0.025 * number)
        label = None if number else f"beats those with a dash (adjusted p < {LEVEL})"
        axes.plot(x, [a, *others], marker="_", ms=7, mew=1.5, **style)
        axes.plot(x[:1], [a], marker="o", ms=5, label=label, **style)
    axes.set_yticks(places, names, parse_math=False)
    axes.set_xlabel(f"score by {repr(measure).removesuffix('()')}", parse_math=False, wrap=True)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.use_sticky_edges = False
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    return axes
