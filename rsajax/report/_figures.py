"""What all figures share, and those that `rsajax pairwise` and `rsajax sweep` save."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

from rsajax import plot
from rsajax.io._files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9}  # show a $ as it is
PAGE_STYLE: Any = PLAIN_TEXT | {"axes.titlesize": 9, "pdf.fonttype": 42}
PAGE_STYLE |= {"axes.spines.top": False, "axes.spines.right": False}
KEYS = ["system", "reference", "measure"]
MOST_ROWS = 8  # of systems
MOST_COLUMNS = 8  # of references × measures


@contextmanager
def page_style() -> Iterator[None]:
    """For drawing and saving the figures of a report."""
    from matplotlib import rc_context

    with rc_context(PAGE_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables have the label as text
        yield


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def legend_entries(panels: Iterable[Any]) -> dict[str, Any]:
    """Handles by label, each once."""
    found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in panels)
    return {label: handle for pairs in found for handle, label in pairs}


def laid_out(figure: Figure) -> Figure:
    """With its layout fixed. Otherwise each save would lay it out again, and draw it twice."""
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    with atomic(path) as file:
        laid_out(figure).savefig(file, format=path.suffix[1:], dpi=120)


def draw_layer_map(
    path: Path, maps: pd.DataFrame, best: Any, names: list[str], measure: str, varied: str
) -> None:
    """Heatmaps of what `pairwise` gives. `best` marks each row's best match, cell by cell."""
    from matplotlib import rc_context

    panels = {"score": ("Scores; a dot is its row's best match", measure, {"cmap": "magma"})}
    if "wins" in maps:
        style: Any = {"cmap": "Blues", "vmin": 0, "vmax": 1}
        panels["wins"] = "How often each is its row's best match", f"share of {varied}", style
    with rc_context(PLAIN_TEXT):
        figure = new_figure(5.4 * len(panels), 4.6)
        for axes, (name, (title, label, style)) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            plot.heatmap(maps[name], ax=axes, label=fill(label, 60), marks=best, **style)
            axes.set(
                title=title, xlabel=fill(f"layer of {names[-1]}", 60), ylabel=fill(f"layer of {names[0]}", 60)
            )
        save_figure(figure, path)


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
