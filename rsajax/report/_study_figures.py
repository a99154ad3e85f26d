"""A study's figures. Each draws tables as they are."""

from __future__ import annotations

from math import ceil
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rsajax import plot
from rsajax.inputs._rdm import RDM
from rsajax.plot._axes import COLOURS
from rsajax.report._figures import legend_entries, new_figure
from rsajax.report._study_words import SHARED, Settings, Tables, moves, singles
from rsajax.report._words import titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MOST_PANELS = 16


def _singles(rows: pd.DataFrame) -> list[list[float]]:
    """The groups' own values, which stand in place of an interval where they are few."""
    return [list(singles(text).values()) for text in rows["values"].fillna("")]


def _dots(axes: Axes, rows: pd.DataFrame, places: Any, colour: Any) -> None:
    axes.hlines(places, rows["low"], rows["high"], color=colour, lw=1.6)
    for place, values in zip(places, _singles(rows), strict=True):
        axes.scatter(values, [place] * len(values), color="0.35", s=30, marker="|", lw=1, zorder=4)
    axes.scatter(rows["estimate"], places, color=colour, s=28, zorder=3)


def _panels(count: int, columns: int, width: float, height: float, **shared: Any) -> tuple[Any, list[Any]]:
    rows = ceil(count / (columns := min(columns, count)))
    figure = new_figure(max(5.5, width * columns), height * rows + 0.7)
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for number in range(count, len(grid)):
        grid[number].remove()
        grid[number - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def _one_legend(figure: Figure, grid: list[Any]) -> None:
    entries = legend_entries(sorted(grid, key=lambda axes: -len(legend_entries([axes]))))
    for columns in range(len(entries), 0, -1):  # as many as fit
        legend = figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False
        )
        if columns == 1 or legend.get_window_extent().width < 0.97 * figure.bbox.width:
            return
        legend.remove()


def displacements(tables: Tables, settings: Settings) -> Figure | None:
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
    if (fewer := np.array(counts) < moved.loc["gap", "languages"]).any():
        there = moved.loc[order, "gap"].abs()[fewer]
        left.scatter(
            there,
            places[fewer],
            c="black",
            marker="x",
            s=22,
            lw=1,
            label=f"its size in those {settings['group']}s",
        )
    notes = [
        f" ({n} {settings['group']}{'s' * (n > 1)})" if n < moved.loc["gap", "languages"] else ""
        for n in counts
    ]
    left.set_yticks(places, [name + note for name, note in zip(order, notes, strict=True)])
    unit = "% of the interval from floor to ceiling" if anchored else f"in {titled(settings['measure'])}"
    left.set(xlabel=f"displacement of the gap, {unit}", ylim=(len(order) - 0.5, -0.7))
    right.locator_params(axis="x", nbins=4)
    right.set_xlabel("common shift" + ", %" * int(anchored))
    left.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, ncols=2)
    for axes in (left, right):
        axes.axvline(0, color="0.6", lw=0.8)
        axes.grid(axis="y", lw=0.3)
    return figure


def rdms(tables: Tables, settings: Settings) -> Figure:
    """The RDMs of the language with the most categories, as ranks, which is how Spearman's rho sees them."""
    table = tables["distances"]
    language = table["language"].value_counts(sort=False).idxmax()
    sides = list(table[table["language"] == language].groupby("system", sort=False))
    figure, grid = _panels(len(sides), 3, 3.3, 3)
    for axes, (system, pairs) in zip(grid, sides, strict=True):
        labels = pairs["first"].unique()
        distances = pairs["distance"].to_numpy().reshape(len(labels), -1)[np.triu_indices(len(labels), 1)]
        plot.rdm(RDM(distances, labels), ax=axes, ranks=True, colorbar=False)
        axes.set_title(fill(system, 34))
    figure.colorbar(grid[0].images[0], ax=grid, shrink=0.6, label="distance, as a quantile")
    figure.suptitle(language if table["language"].nunique() > 1 else "")
    return figure


def layers(tables: Tables, settings: Settings) -> Figure | None:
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
        twins = [system for system in curves if system.startswith(f"{name}:untrained")]
        styles: dict[str, Any] = {
            name: {"color": COLOURS[0], "label": titled(settings["measure"]), "zorder": 3}
        }
        styles |= {
            twin: {"color": "0.6", "lw": 1, "marker": "", "label": "untrained twins"} for twin in twins
        }
        styles |= {
            baseline: {"color": COLOURS[1], "ls": ls}
            for baseline, ls in zip(flat, ("--", ":", "-."), strict=False)
        }
        probed = table[(table["system"] == name) & (table["target"] != "geometry")]
        rows = pd.concat(
            [
                *(curves[system] for system in styles),
                probed.assign(system="probe for the " + probed["target"]),
            ]
        )
        for probe, colour, marker in zip(
            rows["system"].unique()[len(styles) :], COLOURS[2:], "s^", strict=False
        ):
            styles[probe] = {"color": colour, "marker": marker, "lw": 1}
        plot.layers(
            rows[["system", "score"]].assign(layer=rows["depth"].to_numpy()),
            ax=axes,
            styles=styles,
            legend=False,
        )
        axes.set(title=fill(name, 30), xlabel="", ylabel="")
    _one_legend(figure, grid)
    figure.supxlabel("relative depth", size=9)
    figure.supylabel("score", size=9)
    return figure


def distribution(tables: Tables, settings: Settings) -> Figure | None:
    if "distribution" not in tables or tables["distribution"].empty:
        return None
    table, gaps = tables["distribution"], tables["displacements"].query("choice == 'gap' and draw == 0")
    languages = list(table.groupby("language", sort=False))[:MOST_PANELS]
    figure, grid = _panels(len(languages), 4, 2.4, 1.6 if len(languages) > 1 else 2.8, sharex=True)
    sizes, half = (
        pd.CategoricalDtype(sorted(table["size"].unique())),
        min(np.diff(np.unique(table["gap"])), default=0.01) / 2,
    )
    for axes, (language, shares) in zip(grid, languages, strict=True):
        bins = {
            "n_conditions": shares["size"].astype(sizes),
            "low": shares["gap"] - half,
            "high": shares["gap"] + half,
        }
        full = next(iter(gaps[gaps["language"] == language]["displacement"]), None)
        plot.gaps(shares.assign(count=shares["share"], **bins), ax=axes, full=full, legend=False)
        axes.set(title=language if len(gaps) > 1 else "", yticks=[], xlabel="", ylabel="")
    _one_legend(figure, grid)
    figure.supxlabel(f"gap in {titled(settings['measure'])}", size=9)
    figure.supylabel("share of subsets", size=9)
    return figure


def rankings(tables: Tables, settings: Settings) -> Figure:
    table = tables["rankings"]
    figure = new_figure(8, 1.1 + 0.25 * len(table))
    rows = table.assign(score=table["estimate"], groups=_singles(table))
    interval = "range under token noise" if (table["over"] == "tokens").any() else "95% interval"
    plot.scores(rows, ax=figure.subplots(), interval=interval).set_xlabel(
        titled(settings["measure"]) + " at the best layer" * bool(table["layers"].max() > 1)
    )
    return figure


def specifications(tables: Tables, settings: Settings) -> Figure | None:
    if len(table := tables.get("specifications", pd.DataFrame())) < 2:
        return None
    choices = sorted(table["choice"].unique(), key=lambda name: (name != "default", name))
    figure = new_figure(9, 3 + 0.22 * len(choices))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.4, 0.22 * len(choices)])
    none = table["gap"].round(9) == 0
    kinds = {
        "the default's sign": (~table["flips"] & ~none, COLOURS[0], "o"),
        "no gap": (none, "0.6", "s"),
        "the other sign": (table["flips"], COLOURS[5], "v"),
        "default": (table["choice"] == "default", "black", "D"),
    }
    for label, (chosen, colour, marker) in kinds.items():
        options = table[chosen]
        faces = np.where(options["languages"] < table["languages"].max(), "white", colour).tolist()
        style: dict[str, Any] = {"s": 16, "edgecolors": colour, "marker": marker}
        top.scatter(options.index, options["gap"], facecolors=faces, **style)
        top.scatter([], [], c=colour, label=label if len(options) else None, **style)
        bottom.scatter(options.index, options["choice"].map(choices.index), s=40, c=colour, marker="|")
    if table["languages"].nunique() > 1:
        top.scatter([], [], s=16, c="white", edgecolors="0.3", label=f"in some {settings['group']}s alone")
    top.axhline(0, c="0.4", lw=0.8)
    top.set_ylabel(f"gap, in units of {titled(settings['measure'])}")
    top.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=5)
    bottom.set_yticks(range(len(choices)), choices)
    bottom.set(xticks=[], xlabel="options, in the order of their gaps", ylim=(len(choices) - 0.4, -0.6))
    return figure


FIGURES = displacements, rdms, layers, distribution, rankings, specifications
