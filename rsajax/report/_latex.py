"""Reported values as LaTeX macros."""

from collections.abc import Iterable, Mapping
from typing import Any

SPECIAL = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"{\char34}", "`": r"\`{}"}
ESCAPES = str.maketrans(SPECIAL | {own: f"\\{own}" for own in "&%$#_{}"})


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _shown(value: Mapping[str, Any]) -> str:
    own = value["value"]
    if isinstance(own, str):
        return escaped(own)
    return rf"\ensuremath{{{own:z.{0 if own % 1 == 0 else 1 if 'Percent' in value['name'] else 3}f}}}"


def macros(values: Iterable[Mapping[str, Any]]) -> str:
    lines = [
        rf"\newcommand{{\rsa{own['name'][0].upper()}{own['name'][1:]}}}{{{_shown(own)}}}"
        f" % {own['file']}, row {own['row']}, {own['column']}; sha256 {own['sha256'][:12]}"
        for own in values
    ]
    header = "% Written by rsajax study. `rsajax verify` checks these against their tables."
    return "\n".join([header, *lines, ""])
