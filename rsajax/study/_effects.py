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
        # Both gaps are less the luck of the layers, or neither is, so that it adds nothing to the change.
        before, after = findings.gap(base, measure), findings.gap(scores, measure, choice)
        if choice == "measures":  # two measures have no common zero, so there is no shift
            parts[choice, option] = pd.DataFrame({"displacement": scale * after - before, "shift": np.nan})
        else:
            changes = {"displacement": after - before, "shift": (scores - base).mean(axis=1)}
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
    """By choice and quantity, the median over languages of `displacements`, with its interval.

    `gap` is the gap in those same languages, which is what a displacement can be set against.
    """
    rows, displaced = [], displaced.set_index(KEYS)
    gaps = displaced[displaced["choice"] == "gap"]
    lucky = findings.difference(findings.headline_scores, findings.settings["gap"]).reindex(gaps.index)
    with_luck = {"displacement": lucky, "percent": 100 * lucky / gaps["interval"]}
    for choice, part in displaced.groupby("choice", sort=False):
        for quantity in ("displacement", "shift", "percent", "shift_percent"):
            observed = part[quantity][part.index.get_level_values("draw") == 0].dropna()
            if observed.empty:
                continue
            signed = choice in ("gap", SHARED) or quantity.startswith("shift")
            if choice == "gap":
                row = findings.covering(part[quantity], with_luck[quantity])
            else:
                row = findings.estimate(part[quantity], -np.inf if signed else 0)
            gap = gaps[quantity].reindex(observed.index).median()
            rows.append({"choice": choice, "quantity": quantity, "gap": gap} | row)
    columns = ["choice", "quantity", "languages", "estimate", "low", "high", "over"]
    columns += ["values"] * (not findings.is_first_release) + ["gap"] * (not findings.has_old_rules)
    return pd.DataFrame(rows, columns=columns)


def specifications(findings: Findings) -> pd.DataFrame:
    """The gap under the default and under every option, in the headline measure's units, in order.

    An option `flips` it if its sign is not that of the `default` gap in the `languages` where it applies.
    """
    default = findings.gap(findings.default)
    options = {("default", "default"): default}
    for (choice, option, measure), scores in findings.specifications.items():
        options[choice, option] = findings.gap(scores, measure, choice) * rescaling(findings, measure)
    rows = [
        {"choice": choice, "option": option, "gap": gaps.dropna().median(), "languages": gaps.count()}
        | {"default": default.where(gaps.notna() | findings.has_old_rules).dropna().median()}
        for (choice, option), gaps in options.items()
    ]
    table = pd.DataFrame(rows).dropna(subset="gap").sort_values("gap", kind="stable", ignore_index=True)
    table["flips"] = table["gap"] * np.sign(table["default"]) * (table["default"].abs() > TIE) < -TIE
    return table.drop(columns=["languages", "default"] * findings.has_old_rules)


def measure_gaps(findings: Findings) -> pd.DataFrame:
    """The gap by each measure, in that measure's own units."""
    rows = []
    for name in findings.tables["measures"]["measure"].unique():
        scores = findings.by_measure.loc[name]
        with_luck = findings.difference(scores, findings.settings["gap"])
        rows.append({"measure": name} | findings.covering(findings.gap(scores, name), with_luck))
    return pd.DataFrame(rows)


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
