"""Everything that follows from the analyses' tables: further tables, and the values that are reported."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, count, product
from typing import Any

import numpy as np
import pandas as pd

from rsajax.study import _agreement, _effects, _verdicts
from rsajax.study._findings import Findings
from rsajax.study._layer_share import layer_share

DIGITS = str.maketrans(
    {
        str(k): f" {word} "
        for k, word in enumerate(
            ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
        )
    }
)


def derived_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    displaced = _effects.displacements(findings)
    tables = {"displacements": displaced, "effects": _effects.effects(findings, displaced)}
    has_controls = "untrained" in findings.roles.values()
    makers = {
        "specifications": (_effects.specifications, True),
        "verdicts": (_verdicts.verdicts, True),
        "language_verdicts": (_verdicts.language_verdicts, len(findings.default) > 1),
        "rankings": (_agreement.rankings, True),
        "scores": (_agreement.scores, not findings.is_first_release),
        "floors": (_agreement.floors, has_controls and not findings.is_first_release),
        "agreement": (_agreement.agreement, True),
        "by_layer": (_agreement.by_layer, True),
        "layer_rules": (_agreement.layer_rules, "layers" in findings.tables),
        "decodability": (_agreement.decodability, "probes" in findings.tables),
        "discriminability": (_agreement.discriminability, "abx" in findings.tables),
        "by_size": (_effects.by_size, "composition" in findings.tables),
        "slopes": (_agreement.slopes, "count" in findings.tables),
        "gains": (_agreement.gains, "merging" in findings.tables),
        "diagnostic": (_agreement.diagnostic, "admission" in findings.tables),
    }
    if not findings.has_old_rules:
        has_layers = findings.tables["layer_scores"]["depth"].any()
        by_distance = partial(_agreement.slopes, table="count_by_distance", by="option")
        makers |= {
            "measure_gaps": (_effects.measure_gaps, True),
            "group_scores": (_agreement.group_scores, bool(findings.settings["system_groups"])),
            "layer_share": (layer_share, has_layers),
            "distance_slopes": (by_distance, "count_by_distance" in findings.tables),
            "ranks": (_agreement.ranks, "count_by_rank" in findings.tables),
        }
    tables |= {name: make(findings) for name, (make, applies) in makers.items() if applies}
    tables["tallies"] = _tallies(findings, tables)
    return {name: table.reset_index(drop=True) for name, table in tables.items() if len(table.columns)}


def _tallies(findings: Findings, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Counts and medians over whole tables, in a table, since every reported value must be a cell."""
    pairs, options = tables["verdicts"], tables["specifications"].query("choice != 'default'")
    values = {"languages": len(findings.default), "systems": len(findings.roles)}
    values |= {"options": len(options), "flips": options["flips"].sum()}
    for name, judged in {"orders": pairs, "language orders": tables.get("language_verdicts")}.items():
        if judged is not None:
            values |= {name: len(judged), f"{name} holding": judged["verdict"].eq("holds").sum()}
    if pairs["layers"].count():
        values["orders under layers"] = pairs["layers"].eq(1).sum()
    for name, column in {"reliability": "raw", "coverage": "explained"}.items():
        if name in findings.tables:
            shares = findings.tables[name][column]
            values |= {
                f"{name} least": shares.min(),
                f"{name} median": shares.median(),
                f"{name} most": shares.max(),
            }
    anchors = findings.tables["anchors"].query("measure == @findings.settings['measure']")
    values |= {name: anchors[name].dropna().median() for name in ("floor", "ceiling", "interval")}
    return pd.Series(values, dtype=float).dropna().rename_axis("name").reset_index(name="value")


def _cells(findings: Findings, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str, int, str]]:
    """For each reported value: its name in words, and its table, row and column."""
    for row, effect in tables.get("effects", pd.DataFrame()).iterrows():
        name = f"{effect['choice']} {effect['quantity']}"
        names = [name]
        if name == "gap displacement":  # this row holds the gap itself
            names = [name] * findings.has_old_macros + ["gap"] * (not findings.is_first_release)
        for column, words in product(("estimate", "low", "high"), names):
            yield f"{words} {column.removesuffix('estimate')}", "effects", row, column
    for column in ("leader", "other", "verdict"):
        yield f"gap {column}", "verdicts", 0, column
    for column in ("choices", "subsets"):
        yield f"gap holds over {column}", "verdicts", 0, column
    for row, tally in tables["tallies"].iterrows():
        yield tally["name"], "tallies", row, "value"
    for row, agreement in tables.get("agreement", pd.DataFrame()).iterrows():
        yield f"agreement of {agreement['ranked']} across {agreement['across']}", "agreement", row, "mean"
    if findings.has_old_rules:
        return
    if "layer_share" in tables:
        yield "gap share of layers", "layer_share", 0, "share"
    spelt = _spelt([*findings.roles, *findings.settings["system_groups"]])
    for table in filter(tables.__contains__, ("rankings", "group_scores")):
        for (row, system), column in product(tables[table]["system"].items(), ("estimate", "low", "high")):
            yield f"score {column.removesuffix('estimate')} of {spelt[system]}", table, row, column


def _spelt(systems: list[str]) -> dict[str, str]:
    """Each name in words of plain letters, without a model's owner. Names that clash are numbered."""
    spelt: dict[str, str] = {}
    for system in systems:
        words = (
            " ".join(re.findall("[a-z]+", system.rpartition("/")[2].lower().translate(DIGITS))) or "system"
        )
        numbered = (f"{words} number {' '.join(str(k).translate(DIGITS).split())}" for k in count(2))
        spelt[system] = next(name for name in chain([words], numbered) if name not in spelt.values())
    return spelt


def reported_values(findings: Findings, tables: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """The values of values.tex. Each is one cell of one table, and its name has only letters, for LaTeX."""
    values = []
    for words, table, row, column in _cells(findings, tables):
        first, *rest = re.findall("[a-z]+", words)
        value = tables[table].at[row, column]
        if isinstance(value, str) or np.isfinite(value := float(value)):
            name = first + "".join(map(str.capitalize, rest))
            cell = {"file": f"tables/{table}.parquet", "row": int(row), "column": column}
            cell |= {"system": tables[table].at[row, "system"]} if "system" in tables[table] else {}
            values.append({"name": name, "value": value, **cell})
    return values
