"""The figure of `rsajax pairwise`."""

from pathlib import Path
from textwrap import fill
from typing import Any

import pandas as pd

from rsajax import plot
from rsajax.report._figures import PLAIN_TEXT, new_figure, save_figure


def draw_layer_map(
    path: Path, maps: pd.DataFrame, best: Any, names: list[str], measure: str, varied: str
) -> None:
    """Of what `pairwise` gives. `best` marks each row's best match, cell by cell."""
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
