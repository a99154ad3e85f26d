"""A table as a reader sees it: with headings in words, shares as percentages, and each range in one cell."""

from collections.abc import Mapping

import pandas as pd

from rsajax.report._text import p_text
from rsajax.report._words import lead, number, share, titled

SHARES = "choices", "subsets", "wins", "kept", "holds", "share"
COUNTS = "removed", "at_least", "removed_if_stable", "percentile", "size", "n_conditions"
RANGES = {"languages": "95% interval", "tokens": "range under token noise"}
WORDS = {
    "shift": "common shift",
    "percent": "displacement, %",
    "shift_percent": "common shift, %",
    "mean": "mean gap",
    "shared": "displacement beyond token noise",
}
HEADINGS = {
    "estimate": "value",
    "values": "each {language}",
    "language": "{language}",
    "languages": "{language}s",
    "difference": "lead",
    "above_chance": "above chance",
    "p_adjusted": "adjusted p",
    "p_ceiling": "p, below the ceiling",
    "p_random_corrected": "corrected p, against random subsets",
    "se": "standard error",
    "n_conditions": "conditions",
    "inventory": "within or without",
    "removed": "removals that reverse it",
    "at_least": "proven lower bound",
    "removed_if_stable": "removals for a stable order",
    "spearman_brown": "Spearman–Brown",
}


def readable(table: pd.DataFrame, group: str = "", headings: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Empty columns are left out. `group` is the word for a language, and `headings` adds names."""
    columns: dict[str, pd.Series] = {}
    for name, column in table.items():
        if name == "low":
            ranges = column.combine(table["high"], lambda low, high: f"{number(low)} to {number(high)}")
            over = table["over"] if "over" in table else pd.Series("languages", table.index)
            columns |= {
                heading: ranges.where(column.notna() & (over == kind)) for kind, heading in RANGES.items()
            }
        elif name == "high" or (name == "over" and "low" in table):
            continue
        elif name in SHARES and column.dtype.kind == "f":
            columns[name] = column.map(share if name != "share" else "{:.0%}".format, na_action="ignore")
        elif name in COUNTS and column.dtype.kind == "f":
            columns[name] = column.map("{:.0f}".format, na_action="ignore").replace("inf", "no number")
        elif name == "p" or name.startswith("p_"):
            columns[name] = column.map(p_text)
        elif name == "difference":
            columns[name] = column.map(lead)
        elif name == "values":
            columns[name] = column.str.replace(": -", ": −")
        elif name == "measure":
            columns[name] = column.map(titled)
        else:
            words = WORDS if name == "quantity" else {"languages": f"{group}s"} if name == "ranked" else {}
            columns[name] = column.map(lambda cell, words=words: words.get(cell, cell)) if words else column
    known = {name: column for name, column in columns.items() if (column.notna() & (column != "")).any()}
    titles = {name: words.format(language=group) for name, words in HEADINGS.items()} | dict(headings or {})
    return pd.DataFrame(known).rename(columns=lambda name: titles.get(name, name.replace("_", " ")))
