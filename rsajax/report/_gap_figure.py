"""The distribution of gaps over subsets."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._figures import COLOURS, new_figure, save_figure

KEYS = ["system", "reference", "measure"]
BINS = 50
MOST_ROWS = 8  # of systems
MOST_COLUMNS = 8  # of references × measures


def draw_gaps(path: Path, table: pd.DataFrame, histogram: pd.DataFrame) -> None:
    """One row of panels a system, and one column for each reference and measure.

    `table` is `Result.gaps`. `histogram` is `Result.histogram`, to the same baseline.
    """
    from matplotlib import rc_context

    systems, columns = _panels(table)
    several = table["reference"].nunique() > 1
    shown = len(systems) * len(columns)
    every = len(table[KEYS].drop_duplicates())
    title = f"Gap to {table['baseline'].iloc[0]} over subsets of conditions"
    title += f" (the first {shown} of {every} comparisons)" if shown < every else ""
    frames = table, histogram
    width = max(6.4, 3.6 * len(columns))
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = new_figure(width, 2.3 * len(systems) + 1)
        grid = figure.subplots(len(systems), len(columns), squeeze=False)
        for system, row in zip(systems, grid, strict=True):
            for (reference, measure), axes in zip(columns, row, strict=True):
                own, bins = (
                    frame[(frame[KEYS] == (system, reference, measure)).all(axis=1)] for frame in frames
                )
                _panel(axes, own.iloc[0], bins)
                axes.set_title(fill(f"{system}, layer {own['layer'].iloc[0]}", 48), fontsize=9)
                axes.set_xlabel(f"gap in {measure}" + (f", against {reference}" if several else ""))
            row[0].set_ylabel("share of subsets")
        entries = {
            label: handle
            for axes in grid.flat
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(fill(title, int(11 * width)))
        save_figure(figure, path)


def _panels(table: pd.DataFrame) -> tuple[list[str], list[tuple[str, str]]]:
    """The systems, and the references and measures, that the figure has room for."""
    columns = dict.fromkeys(zip(table["reference"], table["measure"], strict=True))
    return list(dict.fromkeys(table["system"]))[:MOST_ROWS], list(columns)[:MOST_COLUMNS]


def _panel(axes: Any, full: pd.Series, bins: pd.DataFrame) -> None:
    from matplotlib.ticker import PercentFormatter

    # A bar is a whole number of the histogram's bins, or their edges would show as stripes.
    width = (bins["high"] - bins["low"]).max() or 1e-3
    width *= np.ceil((bins["high"].max() - bins["low"].min()) / width / BINS) or 1
    bars = np.floor((bins["low"] + bins["high"]) / 2 / width)
    for number, (size, own) in enumerate(bins.groupby("n_conditions")):
        steps = np.arange(bars.min(), bars.max() + 2)
        edges, shares = (
            steps * width,
            np.histogram(bars[own.index], steps, weights=own["count"] / own["count"].sum())[0],
        )
        colour = COLOURS[number % len(COLOURS)]
        axes.stairs(
            shares,
            edges,
            fill=True,
            facecolor=(colour, 0.3),
            edgecolor=colour,
            lw=1,
            label=f"subsets of {size}",
        )
    axes.axvline(0, color="0.4", lw=0.8, ls=":", label="no gap")
    axes.axvline(full["mean"], color="black", lw=1.2, label=f"all {full['n_conditions']} conditions")
    if pd.notna(full["low"]):
        axes.axvspan(full["low"], full["high"], color="black", alpha=0.12, lw=0, label="its 95% interval")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    axes.spines[["top", "right"]].set_visible(False)
