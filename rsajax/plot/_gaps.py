"""The distribution of a gap over subsets."""

from __future__ import annotations

from functools import partial
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsajax.plot._axes import (
    COLOURS,
    against,
    given_or_new,
    literal_text,
    one_of_each,
    scored_by,
    with_columns,
)
from rsajax.results._result import Result
from rsajax.results._standings import Standings
from rsajax.sampling._tables import SUBSETS
from rsajax.statistics._distribution import Distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


BARS = 45


def _draw_shares(ax: Axes, bins: pd.DataFrame) -> None:
    # A bar is a whole number of the histogram's bins, or their edges would show as stripes.
    width = (bins["high"] - bins["low"]).max() or 1e-3
    width *= np.ceil((bins["high"].max() - bins["low"].min()) / width / BARS) or 1
    bins = bins.assign(bar=np.floor((bins["low"] + bins["high"]) / 2 / width))
    steps = np.arange(bins["bar"].min(), bins["bar"].max() + 2)
    sizes = (
        bins["n_conditions"].astype("category").cat
    )  # a size keeps its colour among panels that share these
    for number, of_size in bins.groupby(sizes.codes.to_numpy()):
        shares = np.histogram(of_size["bar"], steps, weights=of_size["count"] / of_size["count"].sum())[0]
        colour = COLOURS[number % len(COLOURS)]
        style: dict[str, Any] = {"fill": True, "facecolor": (colour, 0.3), "edgecolor": colour, "lw": 1}
        ax.stairs(shares, steps * width, label=f"subsets of {sizes.categories[number]}", **style)


def _of_mean(found: Result, system: str, baseline: str, measure: str) -> pd.DataFrame:
    """The histogram of the mean gap over the references."""
    standings, m, parts = Standings(found._scores), list(found._description["measures"]).index(measure), []
    cells = [
        [standings.best(name, r, m) for name in (system, baseline)] for r in range(found._scores.shape[1])
    ]
    for key, table in found._scores.tables.items():
        if table.title == SUBSETS:
            means = np.mean([standings.values(key, *pair)[:1] for pair in cells], axis=0)
            low, high, count = Distribution(
                table, partial(standings.folding, key, *cells[0]), means
            ).histogram()
            parts.append(pd.DataFrame({"n_conditions": table.size, "low": low, "high": high, "count": count}))
    return pd.concat(parts, ignore_index=True)


@literal_text
def gaps(
    found: Result | pd.DataFrame,
    baseline: str | None = None,
    *,
    ax: Axes | None = None,
    system: str | None = None,
    measure: str | None = None,
    reference: str | None = None,
    full: ArrayLike | None = None,
    legend: bool = True,
) -> Axes:
    """How one system's gap to a baseline is spread over the subsets of each size.

    found: a `Result` with subsets; or a table as from `Result.histogram`, for one gap.
    baseline: a `Result`'s last system, by default.
    system, measure, reference: which of a `Result`'s gaps. The default is the first of each, but
        "(mean)" of several references whose scores were kept.
    full: beside a table, the gap on all the conditions, or that and the two ends of its 95% interval.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> result = rsajax.sweep({"wide": x[:, :3], "narrow": x[:, :2]}, x, sizes=[5, 8])
    >>> ax = rsajax.plot.gaps(result, "narrow", measure="cka")
    """
    from matplotlib.ticker import PercentFormatter

    titles = {"xlabel": "gap"}
    if isinstance(found, Result):
        baseline = found.systems[-1] if baseline is None else baseline
        if (bins := found.histogram(baseline)).empty:
            raise ValueError("a gap over subsets needs two systems, and a sweep with `sizes`")
        measures = found._description["measures"]
        whole, wanted = found.gaps(baseline), {"system": system, "measure": measure}
        references = found._description["references"]
        reference = references[0] if reference is None and not found.kept else reference
        rows = against(one_of_each(whole, **wanted, inventory="full"), reference, ["system"], ["mean"])
        if (name := rows["reference"].iloc[0]) in references:
            found = one_of_each(bins, **wanted, reference=name)
        else:
            found = _of_mean(found, rows["system"].iloc[0], baseline, rows["measure"].iloc[0])
        full = rows.iloc[0][["mean", "low", "high"]] if full is None else full
        is_above_chance = not (rows["raw"].iloc[0] or measures[rows["measure"].iloc[0]]["is_centred"])
        titles = {
            "title": fill(f"{rows['system'].iloc[0]} less {baseline}", 60),
            "xlabel": f"gap in {scored_by(rows, whole)}" + ", above chance" * is_above_chance,
        }
    bins, ax = with_columns(found, "n_conditions", "low", "high", "count"), given_or_new(ax, 6, 3.6)
    _draw_shares(ax, bins)
    ax.axvline(0, color="0.4", lw=0.8, ls=":", label="no gap")
    if full is not None:
        gap, *ends = np.array(full, float, ndmin=1)
        ax.axvline(gap, color="black", lw=1.2, label="all conditions")
        if ends and np.isfinite(ends).all():
            ax.axvspan(*ends, color="black", alpha=0.12, lw=0, label="its 95% interval")
    ax.set(ylabel="share of subsets", **titles)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
