"""Reported values as LaTeX macros."""

from collections.abc import Iterable, Mapping
from typing import Any

SPECIAL = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"{\char34}", "`": r"\`{}"}
ESCAPES = str.maketrans(SPECIAL | {sign: f"\\{sign}" for sign in "&%$#_{}"})


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _shown(value: Mapping[str, Any]) -> str:
    cell = value["value"]
    if isinstance(cell, str):
        return escaped(cell)
    return rf"\ensuremath{{{cell:z.{0 if cell % 1 == 0 else 1 if 'Percent' in value['name'] else 3}f}}}"


def macros(values: Iterable[Mapping[str, Any]]) -> str:
    lines = [
        rf"\newcommand{{\rsa{value['name'][0].upper()}{value['name'][1:]}}}{{{_shown(value)}}}"
        f" % {value['file']}, row {value['row']}, {value['column']}; sha256 {value['sha256'][:12]}"
        for value in values
    ]
    header = "% Written by rsajax study. `rsajax verify` checks these against their tables."
    return "\n".join([header, *lines, ""])
