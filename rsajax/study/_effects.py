"""What each choice does to the gap, on the anchored scale: the paper's Figure 1."""

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.study._findings import Findings

KEYS = ["language", "draw"]
SHARED = "composition, beyond token noise"


def rescaling(f: Findings, measure: str) -> pd.Series:
    """By language, what puts a measure's differences in the headline measure's units; 1 without anchors."""
    return (f.intervals.loc[f.settings["measure"]] / f.intervals.loc[measure]).fillna(1)


def _changes(f: Findings) -> pd.DataFrame:
    """For each option, the change in the gap and in the mean score, from the default under its measure."""
    parts = {}
    for (choice, option, measure), own in f.options.groupby(level=[0, 1, 2], sort=False):
        own = own.droplevel([0, 1, 2])
        base = f.by_measure.loc[f.settings["measure"] if choice == "measures" else measure].reindex(own.index)
        scale = rescaling(f, measure).reindex(own.index, level="language")
        if choice == "measures":  # whose scores have no common origin
            parts[choice, option] = pd.DataFrame(
                {"displacement": scale * f.gap(own) - f.gap(base), "shift": np.nan}
            )
        else:
            changes = {"displacement": f.gap(own) - f.gap(base), "shift": (own - base).mean(axis=1)}
            parts[choice, option] = pd.DataFrame(changes).mul(scale, axis=0)
    return pd.concat(parts, names=["choice", "option"])


def displacements(f: Findings) -> pd.DataFrame:
    """By choice, language and draw: the displacement and the common shift, and both as percentages.

    A choice's displacement is the mean absolute change of the gap over its options. The gap leads the table.
    """
    parts = {"gap": f.gap(f.by_measure.loc[f.settings["measure"]]).to_frame("displacement")}
    if "composition" in f.tables:
        own = f.tables["composition"].query("size == @f.settings['headline']").set_index(KEYS)
        parts |= {
            "composition": own[["displacement", "shift"]],
            SHARED: own["shared"].to_frame("displacement"),
        }
    if "count" in f.tables:
        own = f.tables["count"].query("measure == @f.settings['measure']").sort_values("size").groupby(KEYS)
        change = own[["gap", "score"]].first(skipna=False) - own[["gap", "score"]].last(skipna=False)
        parts["count"] = pd.DataFrame({"displacement": change["gap"].abs(), "shift": change["score"]})
    if len(f.options):
        changes = _changes(f)
        means = (
            changes.assign(displacement=changes["displacement"].abs())
            .groupby(["choice", *KEYS], sort=False)
            .mean()
        )
        parts |= {choice: own.droplevel(0) for choice, own in means.groupby(level=0, sort=False)}
    table = pd.concat(parts, names=["choice"]).reindex(columns=["displacement", "shift"])
    table = table.dropna(subset="displacement").reset_index()
    table["interval"] = table["language"].map(f.intervals.loc[f.settings["measure"]])
    return table.assign(
        percent=100 * table["displacement"] / table["interval"],
        shift_percent=100 * table["shift"] / table["interval"],
    )


def effects(f: Findings, displaced: pd.DataFrame) -> pd.DataFrame:
    """By choice and quantity, the median over languages of `displacements`, with its interval."""
    rows = []
    for choice, own in displaced.set_index(KEYS).groupby("choice", sort=False):
        for quantity in ("displacement", "shift", "percent", "shift_percent"):
            signed = choice in ("gap", SHARED) or quantity.startswith("shift")
            if own[quantity][own.index.get_level_values("draw") == 0].notna().any():
                rows.append(
                    {"choice": choice, "quantity": quantity}
                    | f.estimate(own[quantity], -np.inf if signed else 0)
                )
    columns = ["choice", "quantity", "languages", "estimate", "low", "high", "over"]
    return pd.DataFrame(rows, columns=columns + ["values"] * (not f.is_first_release))


def specifications(f: Findings) -> pd.DataFrame:
    """The gap under the default and under every option, in the headline measure's units, in order."""
    gap = f.gap(f.default).median()
    rows = [{"choice": "default", "option": "default", "gap": gap}]
    for (choice, option, measure), own in f.specifications.items():
        rows.append(
            {"choice": choice, "option": option, "gap": (f.gap(own) * rescaling(f, measure)).median()}
        )
    table = pd.DataFrame(rows).dropna().sort_values("gap", kind="stable", ignore_index=True)
    return table.assign(flips=table["gap"] * np.sign(gap) * (abs(gap) > TIE) < -TIE)


def by_size(f: Findings) -> pd.DataFrame:
    """By size: the medians over languages of the mean gap, of its displacement, and of the shared part."""
    rows = []
    for size, own in f.tables["composition"].set_index(KEYS).groupby("size"):
        for quantity, least in {"mean": -np.inf, "displacement": 0, "shared": -np.inf}.items():
            if own[quantity].xs(0, level="draw").notna().any():
                rows.append(
                    {"size": size, "quantity": quantity, "exact": own["exact"].all()}
                    | f.estimate(own[quantity], least)
                )
    return pd.DataFrame(rows)
