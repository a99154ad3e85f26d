"""The distribution of gaps over subsets."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._figures import PLAIN_TEXT, draw_shares, legend_entries, new_figure, save_figure

KEYS = ["system", "reference", "measure"]
BINS = 50
MOST_ROWS = 8  # of systems
MOST_COLUMNS = 8  # of references × measures


def draw_gaps(path: Path, table: pd.DataFrame, histogram: pd.DataFrame) -> None:
    """One row of panels a system, and one column for each reference and measure.

    `table` is `Result.gaps`. `histogram` is `Result.histogram`, to the same baseline.
    """
    from matplotlib import rc_context

    systems = list(dict.fromkeys(table["system"]))[:MOST_ROWS]
    columns = list(dict.fromkeys(zip(table["reference"], table["measure"], strict=True)))[:MOST_COLUMNS]
    several = table["reference"].nunique() > 1
    shown = len(systems) * len(columns)
    every = len(table[KEYS].drop_duplicates())
    title = f"Gap to {table['baseline'].iloc[0]} over subsets of conditions"
    title += f" (the first {shown} of {every} comparisons)" if shown < every else ""
    width = max(6.4, 3.6 * len(columns))
    with rc_context(PLAIN_TEXT):
        figure = new_figure(width, 2.3 * len(systems) + 1)
        grid = figure.subplots(len(systems), len(columns), squeeze=False)
        for system, row in zip(systems, grid, strict=True):
            for (reference, measure), axes in zip(columns, row, strict=True):
                key = system, reference, measure
                own, bins = (frame[(frame[KEYS] == key).all(axis=1)] for frame in (table, histogram))
                _panel(axes, own.iloc[0], bins)
                axes.set_title(fill(f"{system}, layer {own['layer'].iloc[0]}", 48), fontsize=9)
                axes.set_xlabel(f"gap in {measure}" + (f", against {reference}" if several else ""))
            row[0].set_ylabel("share of subsets")
        entries = legend_entries(grid.flat)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(fill(title, int(11 * width)))
        save_figure(figure, path)


def _panel(axes: Any, full: pd.Series, bins: pd.DataFrame) -> None:
    from matplotlib.ticker import PercentFormatter

    # A bar is a whole number of the histogram's bins, or their edges would show as stripes.
    width = (bins["high"] - bins["low"]).max() or 1e-3
    width *= np.ceil((bins["high"].max() - bins["low"].min()) / width / BINS) or 1
    bars = np.floor((bins["low"] + bins["high"]) / 2 / width)
    for number, (size, own) in enumerate(bins.groupby("n_conditions")):
        steps = np.arange(bars.min(), bars.max() + 2)
        shares = np.histogram(bars[own.index], steps, weights=own["count"] / own["count"].sum())[0]
        draw_shares(axes, shares, steps * width, number, size, 0.3)
    axes.axvline(0, color="0.4", lw=0.8, ls=":", label="no gap")
    axes.axvline(full["mean"], color="black", lw=1.2, label=f"all {full['n_conditions']} conditions")
    if pd.notna(full["low"]):
        axes.axvspan(full["low"], full["high"], color="black", alpha=0.12, lw=0, label="its 95% interval")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    axes.spines[["top", "right"]].set_visible(False)
