"""What templates/explorer.js is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._study_words import Tables


def _sides(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "kind": kind,
            "name": name,
            "values": [own if np.isfinite(own) else None for own in rows["value"].tolist()],
        }
        for (kind, name), rows in table.groupby(["kind", "name"], sort=False)
    ]


def explorer_data(tables: Tables, settings: Mapping[str, Any]) -> dict[str, Any] | None:
    """The groups with the most categories come first."""
    if "geometry" not in tables:
        return None
    kept, roles = tables["inventory"].query("left_out == ''"), settings["roles"]
    groups = [
        {"name": name, "labels": kept.loc[kept["language"] == name, "label"].tolist()}
        | own.iloc[0][["measure", "statistic"]].to_dict()
        | {
            "systems": _sides(own[own["kind"] == "system"]),
            "references": _sides(own[own["kind"] != "system"]),
        }
        for name, own in tables["geometry"].groupby("language", sort=False)
    ]
    names = [own["name"] for own in groups[0]["systems"]]
    gap = [
        [k for k, name in enumerate(names) if side == (name if side in roles else roles[name])]
        for side in settings["gap"]
    ]
    return {
        "groups": sorted(groups, key=lambda own: -len(own["labels"])),
        "gap": gap,
        "slow": groups[0]["statistic"] == "tau-a",
    }
