"""An evaluation's tables, for a terminal."""

from itertools import pairwise
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._text import aligned, number_text, p_text, range_text


def evaluation_text(evaluation: Any) -> str:
    """The best model first, each with its gap to the next."""
    gaps, weights = evaluation.gaps(), {name: evaluation.weights(name) for name in evaluation.fitted}
    rises = evaluation._scores.measures[0]["higher_is_better"]
    scores = evaluation.scores().sort_values("score", ascending=not rises, kind="stable")
    adjusted = {frozenset((row.system, row.baseline)): row.p_adjusted for row in gaps.itertuples()}
    to_next = [adjusted[frozenset(pair)] for pair in pairwise(scores["system"])] + [np.nan]
    rows = [
        {
            "model": row.system,
            "score": number_text(row.score) or "undefined",
            "95% interval": range_text(row.low, row.high, ""),
        }
        | {
            "p above chance": p_text(row.p),
            "p below ceiling": p_text(row.p_ceiling),
            "adjusted p against the next": p_text(p),
        }
        for row, p in zip(scores.itertuples(), to_next, strict=True)
    ]
    lines = [aligned(rows)]
    if evaluation.no_ceiling:
        lines.append(fill(f"{evaluation.no_ceiling[0].upper()}{evaluation.no_ceiling[1:]}.", 110))
    elif np.isfinite(ceiling := evaluation.ceiling).all():
        lines.append(f"The noise ceiling is from {range_text(ceiling[0], ceiling[1], '')}.")
    if len(gaps):
        differ = np.sum(gaps["p_adjusted"] < 0.05)
        lines.append(f"{differ} of the {len(gaps)} pairs of models differ at an adjusted p under 0.05.")
    for name, fit in weights.items():
        listed = ", ".join(f"{part} {weight:.3g}" for part, weight in fit[fit != 0].items())
        lines.append(fill(f"Fit of {name} on all the data: {listed}", 110))
    return "\n".join(lines + ["All models are scored on the same held-out folds."] * bool(weights))


def orders_text(orders: pd.DataFrame) -> str:
    def count(value: float, exact: bool) -> str:
        if np.isfinite(value):
            return f"{value:g}" + " or fewer" * (not exact and value > 1)
        return "none can" if exact else "none found"

    rows = [
        {"model": row.system, "leads": row.baseline, "by": number_text(row.gap)}
        | {
            "in subsets": "" if pd.isna(row.holds) else f"{row.holds:.1%}",
            "removals that reverse it": count(row.removed, row.exact),
        }
        | {
            "if stable": ""
            if pd.isna(row.removed_if_stable)
            else f"{row.removed_if_stable:g}".replace("inf", "none found")
        }
        | {"driven by": " ".join(map(str, row.drivers))}
        for row in orders.itertuples()
    ]
    note = (
        'Subsets have half of the conditions, or 100. "If stable" is the number of removals for simulated '
        "models with the same gap and random errors. An order that takes far fewer rests on a few conditions."
    )
    return f"{aligned(rows)}\n{fill(note, 110)}"
