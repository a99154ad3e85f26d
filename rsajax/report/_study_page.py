"""A study's report.html, and its figures as PDF."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.report._figures import PLAIN_TEXT, save_figure
from rsajax.report._page import write_page
from rsajax.report._study_figures import FIGURES
from rsajax.report._study_words import Tables, share, side, verdicts
from rsajax.report._vowel_chart import vowel_charts

STYLE: Any = PLAIN_TEXT | {"axes.titlesize": 9, "pdf.fonttype": 42}
STYLE |= {"axes.spines.top": False, "axes.spines.right": False}
MOST_ROWS = 400


def write_report(
    out: Path,
    tables: Tables,
    record: Mapping[str, Any],
    tokens: pd.DataFrame | None,
    suspects: Mapping[tuple[str, str], str],
) -> tuple[list[str], Collection[str]]:
    """Returns its opening sentences, and the files of its figures."""
    from matplotlib import rc_context

    settings = record["settings"] | {"group": record["group"]}
    names = {"language": record["group"], "languages": f"{record['group']}s"}
    several = tables["anchors"]["language"].nunique() > 1

    def shown(name: str, columns: str, where: str = "") -> pd.DataFrame:
        """The columns that say something, with shares as percentages."""
        table = tables[name].query(where) if where else tables[name]
        table = table[
            [own for own in columns.split() or table if own in table and (several or own != "language")]
        ]
        floats = table.select_dtypes(float).filter(["choices", "subsets", "wins", "kept", "holds"])
        shares = {name: own.map(share, na_action="ignore") for name, own in floats.items()}
        if "percentile" in table:
            shares["percentile"] = table["percentile"].round().astype("Int64")
        counts = {"removed": "Int64"} if "removed" in table else {}
        shares |= {name: table[name].replace(names) for name in ("over", "ranked") if name in table}
        return (
            table.assign(**shares).astype(counts).dropna(axis=1, how="all").rename(columns=names)[:MOST_ROWS]
        )

    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables have the label as text
        figures = {draw.__name__: draw(tables, settings) for draw in FIGURES}
        figures["vowels"] = None if tokens is None else vowel_charts(tokens, suspects)
        files = {f"figures/{name}.pdf": figure for name, figure in figures.items() if figure is not None}
        for name, figure in files.items():
            save_figure(figure, out / name)
        claims = verdicts(tables, settings)
        sides = [side(name, settings["roles"]) for name in settings["gap"]]
        values: dict[str, Any] = {
            "tables": tables,
            "figures": figures,
            "claims": claims,
            "suspects": suspects,
        }
        values |= {"several": several, "shown": shown, "sides": sides, "most_rows": MOST_ROWS}
        write_page(out / "report.html", "study", **record, **values)
    return [" ".join(claim) for claim in claims], files
