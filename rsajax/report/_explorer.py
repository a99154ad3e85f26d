"""What the subset explorer of a study's page carries, so that it can score subsets by itself."""

from typing import Any

import numpy as np
import pandas as pd

from rsajax.report._study_words import Settings, Tables, side
from rsajax.report._words import titled
from rsajax.sampling._pilots import MOST_ORDERS, chance_orders


def explorer_data(tables: Tables, settings: Settings) -> dict[str, Any] | None:
    """The groups with the most categories come first."""
    if "geometry" not in tables:
        return None
    vectors: dict[bytes, int] = {}  # each is carried once, since CKA and Procrustes read the same distances

    def sides(table: pd.DataFrame) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "vector": vectors.setdefault(rows["value"].to_numpy().tobytes(), len(vectors))}
            for (kind, _), rows in table.groupby(["kind", "name"], sort=False)
        ]

    kept, geometry, systems = (
        tables["inventory"].query("left_out == ''"),
        tables["geometry"],
        list(settings["roles"]),
    )
    luck = tables["layer_scores"].groupby(["language", "system"])["optimism"].first()
    groups = [
        {"name": name, "labels": kept.loc[kept["language"] == name, "label"].tolist()}
        | {"luck": luck[name][systems].tolist()}
        | {
            "sides": {
                measure: [sides(rows[rows["kind"] == "system"]), sides(rows[rows["kind"] != "system"])]
                for measure, rows in its_rows.groupby("measure", sort=False)
            }
        }
        for name, its_rows in geometry.groupby("language", sort=False)
    ]
    measures = [
        {"name": name, "title": titled(name), "statistic": statistic}
        | {"rank": settings["measures"][name].get("rank"), "choseLayers": name == settings["measure"]}
        for name, statistic in geometry.groupby("measure", sort=False)["statistic"].first().items()
    ]
    members = {name: [name] for name in systems} | settings["system_groups"]
    for role in settings["roles"].values():
        members.setdefault(role, [name for name in systems if settings["roles"][name] == role])
    groups.sort(key=lambda group: -len(group["labels"]))
    return {
        "groups": groups,
        "measures": measures,
        "systems": systems,
        "rivals": [
            {
                "name": name,
                "title": side(name, settings),
                "systems": list(map(systems.index, dict.fromkeys(names))),
            }
            for name, names in members.items()
            if name in (*systems, *settings["system_groups"], *settings["gap"]) or len(names) > 1
        ],
        "gap": settings["gap"],
        "noun": settings["categories"],
        # The engine's own shuffles. Those of fewer categories are these, without the places beyond them.
        "orders": chance_orders(len(groups[0]["labels"]), MOST_ORDERS).tolist(),
        "vectors": [
            [value if np.isfinite(value) else None for value in np.frombuffer(key)] for key in vectors
        ],
    }
