"""The Montreal Forced Aligner's JSON and CSV, and plain tables of file, start, end and label."""

import json

from rsajax.data._cells import Row, is_number, numbers
from rsajax.data._records import END, FILE, LABEL, SPEAKER, START, NoHeader, records
from rsajax.speech._alignments._intervals import PHONES, Alignment, Unaligned, about, interval

REQUIRED = {"start": START, "end": END, "label": LABEL}
OPTIONAL = {"file": FILE, "tier": ("tier", "type"), "speaker": SPEAKER}


def read_json(text: str) -> Alignment:
    """Tiers by name, as the aligner writes them, or in a list, as praatio also can."""
    try:
        grid = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not whole JSON ({error})") from None
    if not isinstance(grid, dict) or "tiers" not in grid:
        raise Unaligned("it is unaligned: it has no tiers")
    try:
        tiers = (
            grid["tiers"].items()
            if isinstance(grid["tiers"], dict)
            else [(t["name"], t) for t in grid["tiers"]]
        )
        entries = [
            (str(name), *entry) for name, tier in tiers for entry in tier["entries"] if len(entry) != 2
        ]
        intervals = [interval(name, float(start), float(end), label) for name, start, end, label in entries]
        return Alignment(intervals, about(float(grid.get("end") or grid.get("xmax") or "inf")))
    except (KeyError, TypeError, AttributeError, OverflowError):
        raise ValueError("its tiers are not lists of a start, an end and a label") from None


def read_listed(rows: list[Row]) -> Alignment:
    try:
        table = records(rows, REQUIRED, OPTIONAL)
    except NoHeader as error:
        if (
            len(rows[-1].cells) != 4
            or not all(map(is_number, rows[0].cells[1:3]))
            or is_number(rows[0].cells[3])
        ):
            raise Unaligned(f"it is unaligned, or {error}") from None
        table = records([Row(0, ["file", *REQUIRED]), *rows], REQUIRED, OPTIONAL)
    tiers, files = table.get("tier", [PHONES] * len(table)), table.get("file", [""] * len(table))
    if "file" in table and len(unnamed := table.index[table["file"] == ""]):
        raise ValueError(f"line {unnamed[0]} names no file")
    # As in the aligner's TextGrids, one recording's only speaker goes unnamed.
    if "speaker" in table and ("file" in table or table["speaker"].nunique() > 1):
        tiers = [
            f"{who} - {tier}" if who else tier for who, tier in zip(table["speaker"], tiers, strict=True)
        ]
    spans = numbers(table[["start", "end"]]).tolist()
    return Alignment(
        [
            interval(tier, start, end, label, file)
            for tier, (start, end), label, file in zip(tiers, spans, table["label"], files, strict=True)
        ]
    )
