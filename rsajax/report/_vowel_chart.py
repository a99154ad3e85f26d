"""Vowel charts: F2 against F1, with both axes reversed, as phoneticians draw them."""

from collections.abc import Collection
from math import ceil
from typing import Any

import pandas as pd

from rsajax.report._figures import COLOURS, new_figure

MOST_LANGUAGES, MOST_POINTS, COLUMNS = 24, 3000, 4


def vowel_charts(tokens: pd.DataFrame, suspects: Collection[tuple[str, str]]) -> Any:
    """A panel for each language: its tokens, and each category at its median, with its quartiles."""
    languages = list(tokens.dropna(subset=["f1", "f2"]).groupby("language"))[:MOST_LANGUAGES]
    columns = max(1, min(COLUMNS, len(languages)))
    rows, scale = max(1, ceil(len(languages) / columns)), 1.8 if len(languages) < 2 else 1
    figure = new_figure(3.6 * columns * scale, 3 * rows * scale + 0.4)
    for number, (language, own) in enumerate(languages):
        axes, shown = figure.add_subplot(rows, columns, number + 1), own.iloc[:: ceil(len(own) / MOST_POINTS)]
        axes.scatter(shown["f2"], shown["f1"], s=4, c="0.8", lw=0, rasterized=True)
        for label, category in own.groupby("label"):
            f1, f2 = category[["f1", "f2"]].quantile([0.25, 0.5, 0.75]).to_numpy().T
            odd = (language, label) in suspects
            colour = COLOURS[5 if odd else 0]
            axes.plot(f2[::2], f1[[1, 1]], f2[[1, 1]], f1[::2], c=colour, lw=0.7, alpha=0.5)
            text = label + " ?" * odd
            axes.text(f2[1], f1[1], text, c=colour, size=11, ha="center", va="center", parse_math=False)
        (low1, low2), (high1, high2) = own[["f1", "f2"]].quantile([0.005, 0.995]).to_numpy()
        axes.set(
            xlim=(high2 + 100, low2 - 100), ylim=(high1 + 40, low1 - 40), xlabel="F2, Hz", ylabel="F1, Hz"
        )
        axes.set_title(f"{language}: {len(own):,} tokens", size=10, parse_math=False)
    hidden = tokens["language"].nunique() - len(languages)
    note = "Medians and quartiles. A ? marks a category that looks mistracked."
    figure.supxlabel(note + f" {hidden} more languages are not shown." * (hidden > 0), size=9)
    return figure
