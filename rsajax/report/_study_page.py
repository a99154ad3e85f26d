"""A study's report.html, its methods, and its figures as PDF."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.report._explorer import explorer_data
from rsajax.report._figures import page_style, save_figure
from rsajax.report._page import write_page, write_text
from rsajax.report._study_figures import FIGURES
from rsajax.report._study_methods import study_methods
from rsajax.report._study_words import (
    CHOICES,
    Settings,
    Tables,
    side,
    subset_shares,
    summary,
    verdicts,
    worded,
)
from rsajax.report._tables import readable
from rsajax.report._vowel_chart import vowel_charts
from rsajax.report._words import lead, number, share

GROUPS_ACROSS = 5


def _by_group(tables: Tables) -> list[pd.DataFrame]:
    """Each system's score and layer, with a few languages to a table, so that it fits a printed page."""
    scores, ranked = tables["scores"], tables["rankings"].set_index("system")
    layers = (" (" + scores["layer"] + ")").where(scores["system"].map(ranked["layers"]) > 1, "")
    cells = scores.assign(cell=scores["score"].map(number) + layers).pivot(
        index="system", columns="language", values="cell"
    )
    cells = cells.loc[ranked.index, scores["language"].unique()].rename_axis(index=None, columns=None)
    cells = cells.set_axis(["score"], axis=1) if cells.shape[1] == 1 else cells
    parts = (
        cells.iloc[:, start : start + GROUPS_ACROSS] for start in range(0, cells.shape[1], GROUPS_ACROSS)
    )
    return [part.reset_index(names="system", allow_duplicates=True) for part in parts]


def _shares(tables: Tables, settings: Settings) -> pd.DataFrame:
    """Each group's own lead, and the share of its subsets of each size that keep it."""
    gaps = (
        tables["displacements"].query("choice == 'gap' and draw == 0").set_index("language")["displacement"]
    )
    shares, sign = (
        subset_shares(tables, settings),
        1 if tables["verdicts"]["leader"][0] == settings["gap"][0] else -1,
    )
    columns = {settings["categories"]: tables["inventory"].query("left_out == ''").groupby("language").size()}
    columns |= {"lead": (sign * gaps).map(lead)}
    columns |= {
        f"subsets of {size}": own.map(share, na_action="ignore").fillna("none")
        for size, own in shares.items()
    }
    return pd.DataFrame(columns, shares.index).reset_index(names=settings["group"], drop=len(shares) == 1)


def _ranks(table: pd.DataFrame, value: str) -> pd.DataFrame:
    """Procrustes ranks down, and numbers of categories across. A cell says if only some groups support it."""
    some = (" (" + table["languages"].astype(str) + ")").where(
        table["languages"] < table["languages"].max(), ""
    )
    cells = table.assign(cell=table[value].map(number) + some).pivot(
        index="option", columns="size", values="cell"
    )
    return (
        cells[table["size"].unique()]
        .rename(index=lambda name: name.removeprefix("rank "))
        .reset_index(names="rank")
    )


def write_report(
    out: Path,
    tables: Tables,
    record: Mapping[str, Any],
    tokens: pd.DataFrame | None,
    suspects: Mapping[tuple[str, str], str],
) -> tuple[str, list[str]]:
    """Write the page, its figures and the methods. Returns its opening sentences and its verdicts."""
    settings, several = worded(record), tables["anchors"]["language"].nunique() > 1

    def shown(name: str, columns: str, where: str, headings: Mapping[str, str]) -> pd.DataFrame:
        table = tables[name].query(where) if where else tables[name]
        if "verdict" in table:
            table = table.assign(difference=table["difference"].where(table["verdict"] != "tied"))
            doubts = "; the reference looks mistracked in " + table["flagged"]
            table = table.assign(verdict=table["verdict"] + doubts.where(table["flagged"] != "", ""))
        wanted = [
            column for column in columns.split() or table if several or not column.startswith("language")
        ]
        return readable(table.filter(wanted), record["group"], headings)

    claims, opening = verdicts(tables, settings), summary(tables, settings, record["reference"])
    methods = study_methods(tables, record)
    write_text(out / "methods.tex", methods.latex())
    write_text(out / "methods.bib", methods.bibtex())
    values: dict[str, Any] = {"settings": settings, "tables": tables, "several": several, "shown": shown}
    values |= {"claims": claims, "opening": opening, "methods": methods, "suspects": suspects}
    values |= {"choices": {name: words.format(**settings) for name, words in CHOICES.items()}}
    values |= {"sides": [side(name, settings) for name in settings["gap"]], "ranks": _ranks}
    values |= {"leader": side(tables["verdicts"]["leader"][0], settings), "by_group": _by_group(tables)}
    values |= {"explorer": explorer_data(tables, settings), "shares": _shares(tables, settings)}
    with page_style():
        figures = {draw.__name__: draw(tables, settings) for draw in FIGURES}
        figures["vowels"] = None if tokens is None else vowel_charts(tokens, suspects)
        for name, figure in figures.items():
            if figure is not None:
                save_figure(figure, out / f"figures/{name}.pdf")
        write_page(out / "report.html", "study", **{**record, **values}, figures=figures)
    return opening, [f"{claim} {grounds}" for claim, grounds, _ in claims]
