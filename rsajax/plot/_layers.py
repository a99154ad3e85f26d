"""Scores by layer."""

from collections.abc import Mapping
from itertools import cycle, product
from typing import Any

import numpy as np

from rsajax.plot._axes import (
    COLOURS,
    given_or_new,
    literal_text,
    one_of_each,
    scored_by,
    shortened,
    with_columns,
)
from rsajax.results._result import Result

MOST_MARKED = 30


@literal_text
def layers(
    found: Any,
    *,
    ax: Any = None,
    measure: str | None = None,
    reference: str | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
    legend: bool = True,
) -> Any:
    """A curve for each system's score by layer, in a band for its 95% interval. One of one layer is a level.

    found: a `Result`; or a table of `system`, `layer` and `score`, and perhaps `low` and `high`.
    measure, reference: which of a `Result`'s. The default is the first of each.
    styles: by system, options of Matplotlib's `plot`.

    >>> x = np.random.default_rng(0).normal(size=(5, 12, 4)).cumsum(axis=0)
    >>> ax = rsajax.plot.layers(rsajax.sweep({"deep": x[:4], "flat": x[1]}, x[4]))
    """
    title = "score"
    if isinstance(found, Result):
        whole = found.scores(layers="all")
        found = one_of_each(whole, inventory="full", measure=measure, reference=reference)
        found, title = found.rename(columns={"mean": "score"}), f"score by {scored_by(found, whole)}"
    table, ax = with_columns(found, "system", "layer", "score").infer_objects(), given_or_new(ax, 6.5, 3.6)
    deep = table[table.duplicated("system", keep=False)]["layer"].infer_objects()
    are_numbers, looks = deep.dtype.kind in "iuf", cycle(product("os^D", COLOURS))
    for (system, curve), (marker, colour) in zip(table.groupby("system", sort=False), looks, strict=False):
        style = {"color": colour, "label": f" {shortened(system)}"}  # a legend hides names that start with _
        style |= (styles or {}).get(system, {})
        if len(curve) == 1:
            ax.axhline(curve["score"].iloc[0], **{"ls": "--"} | style)
            continue
        places = curve["layer"].to_numpy(float if are_numbers else str)
        ax.plot(places, curve["score"], **{"marker": marker * (len(curve) <= MOST_MARKED), "ms": 3} | style)
        if {"low", "high"} <= set(curve) and np.isfinite(curve["low"]).any():
            ax.fill_between(places, curve["low"], curve["high"], color=style["color"], alpha=0.15, lw=0)
    if deep.dtype.kind in "iu":
        ax.locator_params("x", integer=True)
    ax.set(xlabel="layer", ylabel=title)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
