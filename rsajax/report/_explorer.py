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
            "values": [value if np.isfinite(value) else None for value in rows["value"].tolist()],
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
        | geometry.iloc[0][["measure", "statistic"]].to_dict()
        | {
            "systems": _sides(geometry[geometry["kind"] == "system"]),
            "references": _sides(geometry[geometry["kind"] != "system"]),
        }
        for name, geometry in tables["geometry"].groupby("language", sort=False)
    ]
    names = [system["name"] for system in groups[0]["systems"]]
    gap = [
        [k for k, name in enumerate(names) if side == (name if side in roles else roles[name])]
        for side in settings["gap"]
    ]
    return {
        "groups": sorted(groups, key=lambda group: -len(group["labels"])),
        "gap": gap,
        "slow": groups[0]["statistic"] == "tau-a",
    }
