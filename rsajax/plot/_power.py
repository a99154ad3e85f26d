"""The power of each design of a study."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rsajax.plot._axes import COLOURS, given_or_new, literal_text, one_of_each, shortened, with_columns
from rsajax.statistics._power import ENOUGH

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def design_axes(table: pd.DataFrame) -> dict[str, str]:
    """The two columns that make a design, with their names."""
    names = ("speakers", "tokens") if "n_tokens" in table else ("subjects", "conditions")
    return {f"n_{name}": name for name in names}


@literal_text
def power(
    table: pd.DataFrame, system: str | None = None, baseline: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The contours of a table of `power`, for one pair of models. By default that is its first pair.

    The solid line is at 80%, and the dashed ones show how far the pilot leaves that unsure. If only one
    number varies, it draws a curve in its 95% band.

    >>> truth, *noise = np.random.default_rng(0).normal(size=(7, 20, 3))  # synthetic data
    >>> pilot = rsajax.evaluate({"a": truth, "b": truth[:, :2]}, truth + np.array(noise))
    >>> ax = rsajax.plot.power(pilot.power(gap=0.1))
    """
    table = with_columns(table, "system", "baseline", "gap", "power", "power_low", "power_high")
    others = dict.fromkeys(table.columns.intersection(["reference", "measure"]))
    table, axes = one_of_each(table, system=system, baseline=baseline, **others), design_axes(table)
    ax, first = given_or_new(ax, 6, 4.5), table.iloc[0]
    varied = [column for column in axes if table[column].nunique() > 1] or list(axes)[:1]
    # The scales come first, since the contours' labels are placed on them.
    for axis, scale, column in zip(
        (ax.xaxis, ax.yaxis), (ax.set_xscale, ax.set_yscale), varied, strict=False
    ):
        scale("log")
        axis.set_ticks(counts := table[column].unique(), list(map(str, counts)))
        axis.set_label_text(axes[column])
    if len(varied) == 2:
        _draw_contours(ax, table, *varied)
    else:
        ax.fill_between(table[varied[0]], table["power_low"], table["power_high"], alpha=0.2, lw=0)
        ax.plot(table[varied[0]], table["power"], color=COLOURS[0], marker="o")
        ax.axhline(ENOUGH, color="0.4", ls=":")
        ax.set(ylabel="power", ylim=(0, 1.02))
    names = " and ".join(shortened(first[name], 25) for name in ("system", "baseline"))
    ax.set_title(f"A gap of {abs(first['gap']):.3g} between {names}", fontsize=10)
    ax.minorticks_off()
    return ax


def _draw_contours(ax: Axes, table: pd.DataFrame, across: str, up: str) -> None:
    grids = table.pivot(index=up, columns=across, values=["power", "power_low", "power_high"])
    x, y = grids["power"].columns, grids.index
    filled = ax.contourf(x, y, grids["power"], np.linspace(0, 1, 11), cmap="Blues", vmax=1.4)
    ax.figure.colorbar(filled, ax=ax, label="power", format="{x:.0%}")
    for column, line, label in (
        ("power", "-", ""),
        ("power_low", "--", " at worst"),
        ("power_high", "--", " at best"),
    ):
        if grids[column].min(axis=None) < ENOUGH < grids[column].max(axis=None):
            lines = ax.contour(
                x, y, grids[column], [ENOUGH], colors="k", linestyles=line, linewidths=2 - bool(label)
            )
            ax.clabel(lines, fmt={ENOUGH: f"{ENOUGH:.0%}{label}"}, fontsize=8)
