"""Groupings: which labels are joined into one category."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

from rsajax.arrays._checks import quote
from rsajax.io._cells import as_text, read_rows
from rsajax.io._files import naming
from rsajax.io._header import LABEL, NoHeader, records

# What each ready grouping removes, in ARPAbet, in IPA and in SAMPA.
MARKS = {
    "stress": r"(?i:(?<=^[AEIOU][A-Z])|(?<=^AXR))[012]$|[ˈˌ]|[\"%'’]",
    "length": r"[ːˑ\u0306]|:\\?|_X",
    "tone": r"[˥-˩꜒-꜖⁰¹²³⁴-⁹\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4-\u1dc9ꜛꜜ↑↓]|_[THMLBRF1-6]"
    r"|(?<=[˥-˩])ˀ|ˀ(?=[˥-˩])"  # Vietnamese has glottalised tones
    r"|(?<=[^_])(?<!^[AEIOU][A-Z])\d+$",
    "nasality": r"[\u0303ⁿ]|_?~",
}


def _without(marks: str, label: str) -> str:
    return unicodedata.normalize("NFC", re.sub(marks, "", unicodedata.normalize("NFD", label))) or label


def _listed(path: Path) -> Callable[[str], str]:
    with naming(path):
        rows, columns = read_rows(path), {"label": LABEL, "group": ("group", "category", "to")}
        try:
            table = records(rows, columns, {})
        except NoHeader:
            if len(rows[0].cells) != 2:
                raise ValueError("a grouping has two columns: a label, and its group") from None
            table = records([rows[0]._replace(cells=list(columns)), *rows], columns, {})
        groups: dict[str, str] = {}
        for line, label, group in zip(table.index, *map(as_text, (table.label, table.group)), strict=True):
            if not label or not group or groups.setdefault(label, group) != group:
                raise ValueError(f"line {line} must give a label one group, but has {label!r} and {group!r}")
    return lambda label: groups.get(label, label)


def grouping(*steps: str | os.PathLike[str]) -> Callable[[str], str]:
    """A function from a label to its category, for `Store`. Its steps are taken in turn.

    A step is "stress", "length", "tone" or "nasality", which removes those marks; or a table with the
    columns label and group. Labels that a table does not list stay as they are.

    >>> [grouping("stress", "length")(label) for label in ("AH0", "ˈaː", "e:")]
    ['AH', 'a', 'e']
    """
    if unknown := [step for step in steps if step not in MARKS and not Path(step).expanduser().is_file()]:
        raise ValueError(
            f"the grouping {quote(map(str, unknown))} is neither a file nor one of {quote(MARKS)}"
        )
    functions = [
        partial(_without, MARKS[str(step)]) if step in MARKS else _listed(Path(step).expanduser())
        for step in steps
    ]
    return lambda label: reduce(lambda category, function: function(category), functions, label)
