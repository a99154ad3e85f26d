"""The figure of `rsajax sweep`: gaps over subsets."""

from pathlib import Path
from textwrap import fill

import pandas as pd

from rsajax import plot
from rsajax.report._figures import PLAIN_TEXT, legend_entries, new_figure, save_figure

KEYS = ["system", "reference", "measure"]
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
                estimates, bins = (frame[(frame[KEYS] == key).all(axis=1)] for frame in (table, histogram))
                if len(bins):
                    plot.gaps(bins, ax=axes, full=estimates.iloc[0][["mean", "low", "high"]], legend=False)
                axes.set_title(fill(f"{system}, layer {estimates['layer'].iloc[0]}", 48), fontsize=9)
                axes.set_xlabel(f"gap in {measure}" + (f", against {reference}" if several else ""))
                axes.set_ylabel("share of subsets" * (axes is row[0]))
        entries = legend_entries(grid.flat)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(fill(title, int(11 * width)))
        save_figure(figure, path)
