"""Vowel charts: F2 against F1, with both axes reversed, as phoneticians draw them."""

from __future__ import annotations

from collections.abc import Collection
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rsajax.plot._axes import COLOURS
from rsajax.report._figures import laid_out, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MOST_LANGUAGES, MOST_POINTS, COLUMNS = 24, 3000, 4


def _limits(tokens: pd.DataFrame, formant: str) -> tuple[float, float]:
    """Around every median and the bulk of the tokens, so that a few wild ones do not squeeze the rest."""
    marks = [*tokens.groupby("label")[formant].median(), *tokens[formant].quantile([0.05, 0.95])]
    margin = 0.15 * (max(marks) - min(marks)) + 20
    return max(marks) + margin, min(marks) - margin


def _part_labels(axes: Axes) -> None:
    """Move each label to the nearest free place, with a line back to its median. The commonest go first."""
    steps = np.mgrid[-24:25, -24:25].reshape(2, -1).T * axes.figure.dpi / 24  # in pixels, up to an inch
    steps, taken = steps[np.argsort(np.hypot(*steps.T), kind="stable")], np.empty((0, 2, 2))
    for text in reversed(axes.texts):
        boxes = text.get_window_extent().padded(1).get_points() + steps[:, None]
        hits = ((boxes[:, None, 0] < taken[:, 1]) & (boxes[:, None, 1] > taken[:, 0])).all(axis=2).any(axis=1)
        outside = ((boxes[:, 0] < axes.bbox.min) | (boxes[:, 1] > axes.bbox.max)).any(axis=1)
        taken = np.vstack([taken, boxes[None, nearest := np.argmin(hits | outside)]])
        if nearest:
            median = text.get_position()
            x, y = axes.transData.inverted().transform(axes.transData.transform(median) + steps[nearest])
            text.set_position((x, y))
            axes.plot([median[0], x], [median[1], y], c="0.2", lw=0.5, marker=".", ms=3, markevery=[0])


def vowel_charts(tokens: pd.DataFrame, suspects: Collection[tuple[str, str]]) -> Figure:
    """A panel for each language: its tokens, and each category at its median, with its quartiles."""
    from matplotlib.patheffects import withStroke

    style: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
    style["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
    languages = list(tokens.dropna(subset=["f1", "f2"]).groupby("language"))[:MOST_LANGUAGES]
    columns = max(1, min(COLUMNS, len(languages)))
    rows, scale = max(1, ceil(len(languages) / columns)), 1.8 if len(languages) < 2 else 1
    figure = new_figure(3.6 * columns * scale, 3 * rows * scale + 0.4)
    for number, (language, vowels) in enumerate(languages):
        axes, shown = (
            figure.add_subplot(rows, columns, number + 1),
            vowels.iloc[:: ceil(len(vowels) / MOST_POINTS)],
        )
        axes.scatter(shown["f2"], shown["f1"], s=4, c="0.8", lw=0, rasterized=True)
        categories = sorted(vowels.groupby("label"), key=lambda item: len(item[1]))  # the commonest on top
        style["size"] = 7 if len(categories) > 20 * scale**2 else 11
        for label, category in categories:
            f1, f2 = category[["f1", "f2"]].quantile([0.25, 0.5, 0.75]).to_numpy().T
            odd = (language, label) in suspects
            colour = COLOURS[5 if odd else 0]
            axes.plot(f2[::2], f1[[1, 1]], f2[[1, 1]], f1[::2], c=colour, lw=0.7, alpha=0.5)
            axes.text(f2[1], f1[1], label + " ?" * odd, c=colour, **style)
        axes.set(xlim=_limits(vowels, "f2"), ylim=_limits(vowels, "f1"), xlabel="F2, Hz", ylabel="F1, Hz")
        axes.set_title(f"{language}: {len(vowels):,} tokens", size=10, parse_math=False)
    hidden = tokens["language"].nunique() - len(languages)
    note = "Medians and quartiles. A ? marks a vowel that looks mistracked."
    figure.supxlabel(note + f" {hidden} more languages are not shown." * (hidden > 0), size=9)
    for axes in laid_out(figure).axes:
        _part_labels(axes)
    return figure
