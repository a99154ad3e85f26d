"""Everything that follows from the analyses' tables: further tables, and the values that are reported."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rsajax.study import _agreement, _effects, _verdicts
from rsajax.study._findings import Findings


def derived_tables(f: Findings) -> dict[str, pd.DataFrame]:
    displaced = _effects.displacements(f)
    tables = {"displacements": displaced, "effects": _effects.effects(f, displaced)}
    makers = {
        "specifications": (_effects.specifications, True),
        "verdicts": (_verdicts.verdicts, True),
        "language_verdicts": (_verdicts.language_verdicts, len(f.default) > 1),
        "rankings": (_agreement.rankings, True),
        "scores": (_agreement.scores, not f.is_first_release),
        "floors": (_agreement.floors, "untrained" in f.settings["roles"].values() and not f.is_first_release),
        "agreement": (_agreement.agreement, True),
        "by_layer": (_agreement.by_layer, True),
        "layer_rules": (_agreement.layer_rules, "layers" in f.tables),
        "decodability": (_agreement.decodability, "probes" in f.tables),
        "discriminability": (_agreement.discriminability, "abx" in f.tables),
        "by_size": (_effects.by_size, "composition" in f.tables),
        "slopes": (_agreement.slopes, "count" in f.tables),
        "gains": (_agreement.gains, "merging" in f.tables),
        "diagnostic": (_agreement.diagnostic, "admission" in f.tables),
    }
    tables |= {name: make(f) for name, (make, applies) in makers.items() if applies}
    tables["tallies"] = _tallies(f, tables)
    return {name: table.reset_index(drop=True) for name, table in tables.items() if len(table.columns)}


def _tallies(f: Findings, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Counts and medians over whole tables, so that each of those too is a cell of a file."""
    pairs, options = tables["verdicts"], tables["specifications"].query("choice != 'default'")
    values = {"languages": len(f.default), "systems": len(f.settings["roles"])}
    values |= {"options": len(options), "flips": options["flips"].sum()}
    for name, own in {"orders": pairs, "language orders": tables.get("language_verdicts")}.items():
        if own is not None:
            values |= {name: len(own), f"{name} holding": own["verdict"].eq("holds").sum()}
    if pairs["layers"].count():
        values["orders under layers"] = pairs["layers"].eq(1).sum()
    for name, column in {"reliability": "raw", "coverage": "explained"}.items():
        if name in f.tables:
            own = f.tables[name][column]
            values |= {f"{name} least": own.min(), f"{name} median": own.median(), f"{name} most": own.max()}
    anchors = f.tables["anchors"].query("measure == @f.settings['measure']")
    values |= {name: anchors[name].dropna().median() for name in ("floor", "ceiling", "interval")}
    return pd.Series(values, dtype=float).dropna().rename_axis("name").reset_index(name="value")


def _cells(f: Findings, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str, int, str]]:
    """For each reported value: its name in words, and its table, row and column."""
    for row, effect in tables.get("effects", pd.DataFrame()).iterrows():
        name = f"{effect['choice']} {effect['quantity']}"
        names = [name]
        if name == "gap displacement":  # this row holds the gap itself
            names = [name] * f.has_old_macros + ["gap"] * (not f.is_first_release)
        for column, words in product(("estimate", "low", "high"), names):
            yield f"{words} {column}", "effects", row, column
    for column in ("leader", "other", "verdict"):
        yield f"gap {column}", "verdicts", 0, column
    for column in ("choices", "subsets"):
        yield f"gap holds over {column}", "verdicts", 0, column
    for row, own in tables["tallies"].iterrows():
        yield own["name"], "tallies", row, "value"
    for row, own in tables.get("agreement", pd.DataFrame()).iterrows():
        yield f"agreement of {own['ranked']} across {own['across']}", "agreement", row, "mean"


def reported_values(f: Findings, tables: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Each is one cell of one table, under a name of letters alone. So none mixes two files."""
    values = []
    for words, table, row, column in _cells(f, tables):
        first, *rest = re.findall("[a-z]+", words.removesuffix(" estimate"))
        value = tables[table].at[row, column]
        if isinstance(value, str) or np.isfinite(value := float(value)):
            name = first + "".join(map(str.capitalize, rest))
            cell = {"file": f"tables/{table}.parquet", "row": int(row), "column": column}
            values.append({"name": name, "value": value, **cell})
    return values
