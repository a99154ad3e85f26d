"""A study's figures. Each draws tables as they are."""

from collections.abc import Mapping
from functools import partial
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._figures import COLOURS, draw_shares, legend_entries, new_figure
from rsajax.report._study_words import SHARED, Tables, moves

ROLE_COLOURS = {"trained": COLOURS[0], "baseline": COLOURS[1], "untrained": "0.6", "noise": "0.8"}
MOST_PANELS, LONGEST_LABEL = 16, 3
Settings = Mapping[str, Any]


def _dots(axes: Any, rows: pd.DataFrame, places: Any, colour: Any, **style: Any) -> None:
    axes.hlines(places, rows["low"], rows["high"], color=colour, lw=1.6)
    for place, values in zip(places, rows["values"].fillna(""), strict=True):
        singles = list(map(float, filter(None, values.split(", "))))
        axes.scatter(singles, [place] * len(singles), color="0.35", s=30, marker="|", lw=1, zorder=4)
    axes.scatter(rows["estimate"], places, color=colour, s=28, zorder=3, **style)


def _panels(count: int, columns: int, width: float, height: float, **shared: Any) -> tuple[Any, list[Any]]:
    rows = ceil(count / (columns := min(columns, count)))
    figure = new_figure(max(5.5, width * columns), height * rows + 0.7)
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for number in range(count, len(grid)):
        grid[number].remove()
        grid[number - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def _one_legend(figure: Any, grid: list[Any]) -> None:
    entries = legend_entries(sorted(grid, key=lambda axes: -len(legend_entries([axes]))))
    columns = min(len(entries), 2 * len(grid) + 1)
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False)


def displacements(tables: Tables, settings: Settings) -> Any:
    """The paper's Figure 1; without anchors, in the measure's own units."""
    (moved, anchored), effects = moves(tables), tables["effects"]
    shifted = effects[effects["quantity"] == ("shift_percent" if anchored else "shift")].set_index("choice")
    order = moved.drop(["gap", SHARED], errors="ignore").index.tolist()
    if "gap" not in moved.index or not order:
        return None
    if SHARED in moved.index:
        order.insert(order.index("composition") + 1, SHARED)
    figure = new_figure(9.4, 1.4 + 0.34 * len(order))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    places, gap = np.arange(len(order)), moved.loc["gap", "estimate"]
    _dots(left, moved.loc[order], places, [COLOURS[5 if "composition" in name else 0] for name in order])
    _dots(right, shifted.reindex(order), places, "0.35")
    size = f"{gap:+.1f}%" if anchored else f"{gap:+.3f}"
    left.axvline(
        abs(gap), color="black", ls="--", lw=1, label=f"the size of the gap ({size})".replace("-", "−")
    )
    counts = moved.loc[order, "languages"].tolist()
    notes = [
        f" ({n} {settings['group']}{'s' * (n > 1)})" if n < moved.loc["gap", "languages"] else ""
        for n in counts
    ]
    left.set_yticks(places, [name + note for name, note in zip(order, notes, strict=True)])
    unit = "% of the interval from floor to ceiling" if anchored else f"in {settings['measure']}"
    left.set(xlabel=f"displacement of the gap, {unit}", ylim=(len(order) - 0.5, -0.7))
    right.set_xlabel("common shift of all systems" + ", %" * int(anchored))
    left.legend(loc="lower right", framealpha=1, edgecolor="white")
    for axes in (left, right):
        axes.axvline(0, color="0.6", lw=0.8)
        axes.grid(axis="y", lw=0.3)
    return figure


def rdms(tables: Tables, settings: Settings) -> Any:
    """Of the language with the most categories, as ranks, which is how Spearman's rho sees them."""
    table = tables["distances"]
    language = table["language"].value_counts(sort=False).idxmax()
    sides = list(table[table["language"] == language].groupby("system", sort=False))
    figure, grid = _panels(len(sides), 3, 3.3, 3)
    for axes, (system, own) in zip(grid, sides, strict=True):
        labels = own["first"].unique()
        ranks = own["distance"].where(own["first"] != own["second"]).round(12).rank(pct=True)
        image = axes.imshow(ranks.to_numpy().reshape(len(labels), -1), cmap="cividis", vmin=0, vmax=1)
        # Upright, since a turned ʌ reads as <. Labels that are too long for that are numbered instead.
        numbered = max(map(len, labels)) > LONGEST_LABEL
        marks = [str(k) for k in range(1, len(labels) + 1)] if numbered else list(labels)
        size, width = min(9, 170 / len(labels)), 0.7 * max(map(len, marks))
        lines = min(3, ceil(width * size * len(labels) / 170))  # over which neighbours are staggered
        axes.set_xticks(
            range(len(labels)), ["\n" * (k % lines) + own for k, own in enumerate(marks)], size=size
        )
        names = [f"{own[:16]} {mark}" if numbered else own for own, mark in zip(labels, marks, strict=True)]
        axes.set_yticks(range(len(labels)), names, size=size)
        axes.tick_params(length=0)
        axes.set_title(fill(system, 34))
    figure.colorbar(image, ax=grid, shrink=0.6, label="distance, as a quantile")
    figure.suptitle(language if table["language"].nunique() > 1 else "")
    return figure


def layers(tables: Tables, settings: Settings) -> Any:
    """A panel for each system that has layers, with its twins, and the systems that have none as lines."""
    table, roles = tables["by_layer"], settings["roles"]
    curves = dict(list(table.query("target == 'geometry'").groupby("system", sort=False)))
    deep = [name for name in curves if len(curves[name]) > 1 and roles[name] != "untrained"][:MOST_PANELS]
    if not deep:
        return None
    columns, width = (4, 2.4) if len(deep) > 3 else (3, 3.1)
    figure, grid = _panels(len(deep), columns, width, 2.5, sharex=True, sharey=True)
    flat = [name for name in curves if len(curves[name]) == 1 and roles[name] == "baseline"][:3]
    for axes, name in zip(grid, deep, strict=True):
        curve = partial(axes.plot, "depth", "score")
        curve(data=curves[name], c=COLOURS[0], marker="o", ms=3, label=settings["measure"], zorder=3)
        for twin in (own for own in curves if own.startswith(f"{name}:untrained")):
            curve(data=curves[twin], c="0.6", lw=1, label="untrained twins")
        for own, dashes in zip(flat, ("--", ":", "-."), strict=False):
            axes.axhline(curves[own]["score"].iloc[0], c=COLOURS[1], ls=dashes, label=f" {own}")
        probed = table[(table["system"] == name) & (table["target"] != "geometry")].groupby("target")
        for (target, own), colour, marker in zip(probed, COLOURS[2:], "s^", strict=False):
            curve(data=own, c=colour, marker=marker, ms=3, lw=1, label=f"probe for the {target}")
        axes.set_title(fill(name, 30))
    _one_legend(figure, grid)
    figure.supxlabel("relative depth", size=9)
    figure.supylabel("score", size=9)
    return figure


def distribution(tables: Tables, settings: Settings) -> Any:
    if "distribution" not in tables or tables["distribution"].empty:
        return None
    table, gaps = tables["distribution"], tables["displacements"].query("choice == 'gap' and draw == 0")
    languages = list(table.groupby("language", sort=False))[:MOST_PANELS]
    figure, grid = _panels(len(languages), 4, 2.4, 1.6 if len(languages) > 1 else 2.8, sharex=True)
    sizes, width = sorted(table["size"].unique()), min(np.diff(np.unique(table["gap"])), default=0.01)
    step = width * ceil(round(np.ptp(table["gap"]) / width + 1, 6) / 40)
    edges = step * np.arange(np.floor(table["gap"].min() / step), np.ceil(table["gap"].max() / step) + 1)
    for axes, (language, own) in zip(grid, languages, strict=True):
        for size, bins in own.groupby("size"):
            shares = np.histogram(bins["gap"], edges, weights=bins["share"])[0]
            draw_shares(axes, shares, edges, sizes.index(size), size, 0.25)
        for gap in gaps[gaps["language"] == language]["displacement"]:
            axes.axvline(gap, c="black", lw=1.2, label="all categories")
        axes.axvline(0, c="0.4", lw=0.8, ls=":", label="no gap")
        axes.set(title=language if len(gaps) > 1 else "", yticks=[])
    _one_legend(figure, grid)
    figure.supxlabel(f"gap in {settings['measure']}", size=9)
    figure.supylabel("share of subsets", size=9)
    return figure


def rankings(tables: Tables, settings: Settings) -> Any:
    table = tables["rankings"]
    figure = new_figure(8, 1.1 + 0.25 * len(table))
    axes = figure.subplots()
    for (role, colour), marker in zip(ROLE_COLOURS.items(), "os^v", strict=True):
        if len(own := table[table["role"] == role]):
            _dots(axes, own, own.index, colour, marker=marker, label=role)
    axes.set_yticks(table.index, [name if len(name) < 50 else f"…{name[-48:]}" for name in table["system"]])
    axes.set(xlabel=f"{settings['measure']} at the best layer", ylim=(len(table) - 0.4, -0.6))
    axes.grid(axis="y", lw=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def specifications(tables: Tables, settings: Settings) -> Any:
    if len(table := tables.get("specifications", pd.DataFrame())) < 2:
        return None
    choices = sorted(table["choice"].unique(), key=lambda name: (name != "default", name))
    figure = new_figure(9, 3 + 0.22 * len(choices))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.4, 0.22 * len(choices)])
    none = table["gap"].round(9) == 0
    kinds = {
        "the same sign": (~table["flips"] & ~none, COLOURS[0], "o"),
        "no gap": (none, "0.6", "s"),
        "the other sign": (table["flips"], COLOURS[5], "v"),
        "default": (table["choice"] == "default", "black", "D"),
    }
    for label, (chosen, colour, marker) in kinds.items():
        own = table[chosen]
        top.scatter(own.index, own["gap"], s=16, c=colour, marker=marker, label=label if len(own) else None)
        bottom.scatter(own.index, own["choice"].map(choices.index), s=40, c=colour, marker="|")
    top.axhline(0, c="0.4", lw=0.8)
    top.set_ylabel(f"gap, in units of {settings['measure']}")
    top.legend(frameon=False)
    bottom.set_yticks(range(len(choices)), choices)
    bottom.set(xticks=[], xlabel="options, in the order of their gaps", ylim=(len(choices) - 0.4, -0.6))
    return figure


FIGURES = displacements, rdms, layers, distribution, rankings, specifications
