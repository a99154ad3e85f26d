"""The benchmark of the measures, as a page and as text."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from textwrap import fill, wrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rsajax.plot._axes import COLOURS
from rsajax.report._figures import new_figure
from rsajax.report._page import write_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MARKERS = "os^Dv<>"
INKS = (*COLOURS, "#000000")
# By task: the axis's title, and where a line marks chance or the ideal.
AXES = {
    "invariance": ("change of the score", 0),
    "ordering": ("Kendall's τ with the planted order", 0),
    "bias": ("score of independent sides", 0),
    "resolution": ("share that the better copy wins", 0.5),
    "ties": ("share of ties", 0),
    "power": ("power", 0.05),
    "false positives": ("false-positive rate", 0.05),
    "stability": ("Kendall's τ between two subsets' rankings", 0),
    "formant score": ("score of two speakers", None),
    "formant pairing": ("share that the true pairing wins", 0.5),
    "matching layer": ("share of layers that find their match", None),
    "depth": ("Spearman's ρ with nearness in depth", None),
    "movement": ("spread over subsets / spread over layers", None),
    "match kept": ("share of subsets that keep the best match", None),
    "behaviour": ("Spearman's ρ with likeness of behaviour", 0),
    "training": ("share that its own group is the nearer", 0.5),
    "rank": ("rank among the measures", None),
    "order kept": ("share of orders that the other half keeps", 0.5),
    "speed": ("scores a second", None),
}
HEADLINES = {
    "wide bias": ("bias", "24 conditions, 256 features"),
    "power": ("power", "10% shared"),
    "stability": ("stability", "12 conditions"),
    "vowels": ("formant pairing", "Peterson & Barney 1952: men and children"),
    "matching layer": ("matching layer", "networks"),
    "movement": ("movement", "half of the conditions"),
    "predictions": ("behaviour", "predictions"),
    "label noise": ("training", "label noise"),
}


def _flags(table: pd.DataFrame) -> dict[str, str]:
    flagged = table[table["flag"] != ""]
    return {name: "; ".join(rows["flag"].unique()) for name, rows in flagged.groupby("measure", sort=False)}


def _headlines(table: pd.DataFrame) -> pd.DataFrame:
    values = table.set_index(["task", "case", "measure"])["value"].sort_index()
    columns = pd.DataFrame({title: values[key] for title, key in HEADLINES.items() if key in values})
    return columns.loc[table["measure"].unique()].reset_index()


def _ranking(table: pd.DataFrame) -> str:
    """Whether the ranking of the measures survives the choice of conditions."""
    overall = table[table["case"] == "all tests"]
    ranks, kept = (overall[overall["task"] == task] for task in ("rank", "order kept"))
    if ranks.empty:
        return ""
    best = ranks.loc[ranks["value"].idxmin()]
    return (
        f"Over the tests of behaviour and training, {best['measure']} ranks first of {len(ranks)}. "
        f"On halves of the vowels it ranks from {best['low']:g} to {best['high']:g}. "
        f"Two halves that share no vowel put {kept['value'].mean():.0%} of the pairs of measures in the "
        "same order, where chance is 50%."
    )


def benchmark_text(table: pd.DataFrame) -> str:
    flags = [f"Flagged: {name}: {flag}." for name, flag in _flags(table).items()]
    headlines = _headlines(table).to_string(index=False, float_format="{:z.3f}".format, na_rep="")
    return "\n".join([headlines, "", *wrap(_ranking(table), 110), *(flags or ["No measure is flagged."])])


def _draw_task(axes: Axes, rows: pd.DataFrame, measures: list[str], task: str) -> None:
    cases = rows.groupby("case", sort=False)
    for number, (case, estimates) in enumerate(cases):
        places = estimates["measure"].map(measures.index) + 0.7 * ((number + 0.5) / len(cases) - 0.5)
        axes.hlines(places, estimates["low"], estimates["high"], color=INKS[number], linewidth=1.2)
        axes.plot(estimates["value"], places, MARKERS[number], color=INKS[number], markersize=4, label=case)
    title, line = AXES[task]
    if line is not None:
        axes.axvline(line, color="#777777", linewidth=0.8, linestyle="--", zorder=1)
    if task == "speed" and rows["value"].notna().any():
        axes.set_xscale("log")
    elif task == "rank":
        axes.locator_params(axis="x", integer=True)
    elif rows["value"].max() > 2:  # an unbounded distance would squash all other measures
        axes.set_xscale("symlog", linthresh=1, linscale=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.autoscale(axis="x")
        title += " (logarithmic above 1)"
    for place in range(0, len(measures), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", zorder=0)
    axes.set(xlabel=title, ylim=(len(measures) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)


def _draw(table: pd.DataFrame, *tasks: str) -> Figure:
    """A panel for each task, with a row for each measure and a mark for each case."""
    measures, rows = table["measure"].unique().tolist(), table[table["task"].isin(tasks)]
    tasks = tuple(rows["task"].unique())
    most = rows.groupby("task")["case"].nunique().max()
    figure = new_figure(9, 1.4 + len(measures) * (0.2 + 0.035 * most))
    panels = figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0]
    for axes, task in zip(panels, tasks, strict=True):
        _draw_task(axes, rows[rows["task"] == task], measures, task)
    panels[0].set_yticks(np.arange(len(measures)), [fill(name, 32) for name in measures], parse_math=False)
    style = {"frameon": False, "fontsize": 9}
    if rows["case"].nunique() > most:
        for axes in panels:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, **style)
    elif most > 1:
        entries, columns = panels[0].get_legend_handles_labels(), 2 if most > 5 else most
        figure.legend(*entries, loc="outside upper right", ncols=columns, **style)
    return figure


def write_benchmark(path: Path, table: pd.DataFrame, settings: dict[str, Any], control: str) -> None:
    values = {"flags": _flags(table), "headlines": _headlines(table), "keys": HEADLINES, "rows": table}
    values |= {"ranking": _ranking(table), "trainings": pd.DataFrame(settings.get("trainings"))}
    write_page(path, "benchmark", draw=partial(_draw, table), settings=settings, control=control, **values)
