"""The plan of a study, for a terminal: its power, and its chosen conditions."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from rsajax.plot._power import design_axes
from rsajax.report._text import aligned, number_text
from rsajax.statistics._power import ENOUGH

if TYPE_CHECKING:
    from rsajax.compare._select import Selection


def _power_text(row: pd.Series) -> str:
    return (
        ""
        if pd.isna(row["power"])
        else f"{row['power']:.0%} ({row['power_low']:.0%} to {row['power_high']:.0%})"
    )


def power_text(table: pd.DataFrame) -> str:
    """The grid of the first pair, and then for each pair its smallest design with enough power."""
    axes, keys = (
        design_axes(table),
        [key for key in ("system", "baseline", "reference", "measure") if key in table],
    )
    (across, down), (first, second) = axes, axes.values()
    pairs = [rows for _, rows in table.groupby(keys, sort=False)]
    grid = [
        {first: str(count)} | {f"{row[down]} {second}": _power_text(row) for _, row in rows.iterrows()}
        for count, rows in pairs[0].groupby(across)
    ]
    # `power_limit` is for unlimited subjects in an evaluation, and for unlimited tokens in a sweep.
    unlimited, held = (first, down) if "double" in table else (second, across)
    summary = []
    for rows in pairs:
        enough, sizes = rows[rows["power"] >= ENOUGH], rows[across] * rows[down]
        row = rows.loc[sizes[enough.index].idxmin() if len(enough) else sizes.idxmax()]
        design = "over " * enough.empty + f"{row[across]} {first}, {row[down]} {second}"
        hopeless = rows[held][rows["power_limit"] < ENOUGH]
        summary.append(
            {key: str(row[key]) for key in keys}
            | {"gap": number_text(row["gap"], "+"), f"smallest design with {ENOUGH:.0%}": design}
            | {"power": _power_text(row) or "no test", "double next": str(row.get("double") or "")}
            | {
                f"no number of {unlimited} will do": f"with {hopeless.max()} {axes[held]}"
                * bool(len(hopeless))
            }
        )
    lead = pairs[0].iloc[0]
    title = f"Power for a gap of {abs(lead['gap']):.3g} between {lead['system']} and {lead['baseline']}"
    by = f", by {lead['measure']}" if "measure" in lead else ""
    return f"{title}{by}, with its 95% interval\n{aligned(grid)}\n\n{aligned(summary)}"


def selection_text(selection: Selection) -> str:
    rows = [
        {
            "model": row.system,
            "recovered": f"{row.recovered:.0%}",
            "in random sets": f"{row.recovered_random:.0%}",
            "most like": row.nearest,
            "by": number_text(row.likeness),
            "at random": number_text(row.likeness_random),
        }
        for row in selection.recovery.itertuples()
    ]
    chosen = f"{len(selection.labels)} conditions: {', '.join(map(str, selection.labels))}"
    notes = (
        f"Their spread is {selection.spread:.2f} times that of all the conditions. The simulated data "
        f"correlate at {selection.signal:.2f} with the true model. These conditions were chosen to set the "
        "models apart, so a gap on them is no estimate of the gap on ordinary ones."
    )
    return "\n".join([fill(chosen, 110), aligned(rows), fill(notes, 110)])
