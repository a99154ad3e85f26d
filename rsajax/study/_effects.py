"""What each choice does to the gap, on the anchored scale: the paper's Figure 1."""

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.study._findings import Findings

KEYS = ["language", "draw"]
SHARED = "composition, beyond token noise"


def rescaling(findings: Findings, measure: str) -> pd.Series:
    """By language, what puts a measure's differences in the headline measure's units; 1 without anchors."""
    return (findings.intervals.loc[findings.settings["measure"]] / findings.intervals.loc[measure]).fillna(1)


def _changes(findings: Findings) -> pd.DataFrame:
    """For each option, the change in the gap and in the mean score, from the default under its measure."""
    parts = {}
    for (choice, option, measure), scores in findings.options.groupby(level=[0, 1, 2], sort=False):
        scores = scores.droplevel([0, 1, 2])
        base = findings.headline_scores if choice == "measures" else findings.by_measure.loc[measure]
        base = base.reindex(scores.index)
        scale = rescaling(findings, measure).reindex(scores.index, level="language")
        if choice == "measures":  # two measures have no common zero, so there is no shift
            change = scale * findings.gap(scores) - findings.gap(base)
            parts[choice, option] = pd.DataFrame({"displacement": change, "shift": np.nan})
        else:
            change, shift = findings.gap(scores) - findings.gap(base), (scores - base).mean(axis=1)
            changes = {"displacement": change, "shift": shift}
            parts[choice, option] = pd.DataFrame(changes).mul(scale, axis=0)
    return pd.concat(parts, names=["choice", "option"])


def displacements(findings: Findings) -> pd.DataFrame:
    """By choice, language and draw: the displacement and the common shift, and both as percentages.

    A choice's displacement is the mean absolute change of the gap over its options. The gap leads the table.
    """
    parts = {"gap": findings.gap(findings.headline_scores).to_frame("displacement")}
    if "composition" in findings.tables:
        spread = (
            findings.tables["composition"].query("size == @findings.settings['headline']").set_index(KEYS)
        )
        parts |= {
            "composition": spread[["displacement", "shift"]],
            SHARED: spread["shared"].to_frame("displacement"),
        }
    if "count" in findings.tables:
        counted = findings.tables["count"].query("measure == @findings.settings['measure']")
        by_draw = counted.sort_values("size").groupby(KEYS)
        change = by_draw[["gap", "score"]].first(skipna=False) - by_draw[["gap", "score"]].last(skipna=False)
        parts["count"] = pd.DataFrame({"displacement": change["gap"].abs(), "shift": change["score"]})
    if len(findings.options):
        changes = _changes(findings)
        means = (
            changes.assign(displacement=changes["displacement"].abs())
            .groupby(["choice", *KEYS], sort=False)
            .mean()
        )
        parts |= {choice: rows.droplevel(0) for choice, rows in means.groupby(level=0, sort=False)}
    table = pd.concat(parts, names=["choice"]).reindex(columns=["displacement", "shift"])
    table = table.dropna(subset="displacement").reset_index()
    table["interval"] = table["language"].map(findings.intervals.loc[findings.settings["measure"]])
    return table.assign(
        percent=100 * table["displacement"] / table["interval"],
        shift_percent=100 * table["shift"] / table["interval"],
    )


def effects(findings: Findings, displaced: pd.DataFrame) -> pd.DataFrame:
    """By choice and quantity, the median over languages of `displacements`, with its interval."""
    rows = []
    for choice, part in displaced.set_index(KEYS).groupby("choice", sort=False):
        for quantity in ("displacement", "shift", "percent", "shift_percent"):
            signed = choice in ("gap", SHARED) or quantity.startswith("shift")
            if part[quantity][part.index.get_level_values("draw") == 0].notna().any():
                rows.append(
                    {"choice": choice, "quantity": quantity}
                    | findings.estimate(part[quantity], -np.inf if signed else 0)
                )
    columns = ["choice", "quantity", "languages", "estimate", "low", "high", "over"]
    return pd.DataFrame(rows, columns=columns + ["values"] * (not findings.is_first_release))


def specifications(findings: Findings) -> pd.DataFrame:
    """The gap under the default and under every option, in the headline measure's units, in order."""
    gap = findings.gap(findings.default).median()
    rows = [{"choice": "default", "option": "default", "gap": gap}]
    for (choice, option, measure), scores in findings.specifications.items():
        rescaled = findings.gap(scores) * rescaling(findings, measure)
        rows.append({"choice": choice, "option": option, "gap": rescaled.median()})
    table = pd.DataFrame(rows).dropna().sort_values("gap", kind="stable", ignore_index=True)
    return table.assign(flips=table["gap"] * np.sign(gap) * (abs(gap) > TIE) < -TIE)


def by_size(findings: Findings) -> pd.DataFrame:
    """By size: the medians over languages of the mean gap, of its displacement, and of the shared part."""
    rows = []
    for size, part in findings.tables["composition"].set_index(KEYS).groupby("size"):
        for quantity, least in {"mean": -np.inf, "displacement": 0, "shared": -np.inf}.items():
            if part[quantity].xs(0, level="draw").notna().any():
                rows.append(
                    {"size": size, "quantity": quantity, "exact": part["exact"].all()}
                    | findings.estimate(part[quantity], least)
                )
    return pd.DataFrame(rows)
