"""A table of scores as a picture."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._figures import PLAIN_TEXT, new_figure, save_figure

MOST_TICKS = 26


def draw_table(axes: Any, table: pd.DataFrame, label: str, **style: Any) -> None:
    """The first row is at the bottom, as is usual for layers. An undefined cell is grey."""
    image = axes.imshow(
        table.to_numpy(float), origin="lower", aspect="auto", interpolation="nearest", **style
    )
    axes.figure.colorbar(image, ax=axes, label=label)
    axes.set_facecolor("0.8")
    for axis, labels in ((axes.xaxis, table.columns), (axes.yaxis, table.index)):
        places = range(0, len(labels), -(-len(labels) // MOST_TICKS))
        names = [str(labels[place]) for place in places]
        axis.set_ticks(places, [own if len(own) < 30 else f"…{own[-28:]}" for own in names], parse_math=False)
        if axis is axes.xaxis and sum(len(own) + 1 for own in names) > 50:
            axis.set_tick_params(labelrotation=90)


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
            draw_table(axes, maps[name], fill(label, 60), **style)
            rows, columns = np.nonzero(np.reshape(best, maps[name].shape))
            axes.scatter(columns, rows, s=14, c="white", edgecolors="black", linewidths=0.7)
            axes.set(
                title=title, xlabel=fill(f"layer of {names[-1]}", 60), ylabel=fill(f"layer of {names[0]}", 60)
            )
        save_figure(figure, path)
