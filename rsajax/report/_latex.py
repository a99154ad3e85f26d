"""Macros of a study's values, and tables, for a paper in LaTeX."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

SPECIAL = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"{\char34}", "`": r"\`{}"}
ESCAPES = str.maketrans(SPECIAL | {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"−": r"\ensuremath{-}"})


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _shown(value: Mapping[str, Any]) -> str:
    cell = value["value"]
    if isinstance(cell, str):
        return escaped(cell)
    decimals = 3 if "system" in value else 0 if cell % 1 == 0 else 1 if "Percent" in value["name"] else 3
    return rf"\ensuremath{{{cell:z.{decimals}f}}}"


def macros(values: Iterable[Mapping[str, Any]]) -> str:
    lines = [
        rf"\newcommand{{\rsa{value['name'][0].upper()}{value['name'][1:]}}}{{{_shown(value)}}} % "
        + (f"{' '.join(value['system'].split())}: " if "system" in value else "")
        + f"{value['file']}, row {value['row']}, {value['column']}; sha256 {value['sha256'][:12]}"
        for value in values
    ]
    header = "% Written by rsajax study. `rsajax verify` checks these against their tables."
    return "\n".join([header, *lines, ""])


def latex_table(cells: pd.DataFrame, caption: str, label: str) -> str:
    """Of cells that are text already. It needs no package."""
    # The braces keep a name that starts with [ or * from being read as an option of the \\ before it.
    head, *rows = (
        " & ".join([f"{{{escaped(first)}}}", *map(escaped, rest)]) + r" \\"
        for first, *rest in (cells.columns, *cells.to_numpy())
    )
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{escaped(caption)}}}", rf"\label{{{label}}}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}", r"\hline", head, r"\hline", *rows]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])
