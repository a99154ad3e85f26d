"""An evaluation's report: its page, its figures, and its methods and table for LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rsajax import plot
from rsajax.arrays._checks import check_option
from rsajax.plot._axes import LEVEL
from rsajax.plot._strata import figure_size
from rsajax.report._evaluation_methods import compared, evaluation_methods
from rsajax.report._figures import new_figure, page_style, save_figure
from rsajax.report._latex import latex_table
from rsajax.report._page import write_page, write_text
from rsajax.report._tables import readable
from rsajax.report._words import Claim, counted, listed, number, share
from rsajax.results._view import table_writer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rsajax.compare._evaluation import Evaluation

MOST_NAMED, MODELS_ACROSS = 8, 6
HEADINGS = {"system": "model", "baseline": "against"}


def _named(names: pd.Series) -> str:
    return listed([*names[:MOST_NAMED], *[f"{len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)])


def _significant(p: pd.Series, noun: str) -> str:
    untested = f", of which {p.isna().sum()} cannot be tested" * bool(p.isna().any())
    return f"{(p < LEVEL).sum()} of {counted(len(p), noun)}{untested}"


class EvaluationReport:
    """`orders` is a table from `Evaluation.orders`. Strata give gaps to `baseline`, or to the best."""

    def __init__(self, evaluation: Evaluation, baseline: str | None, orders: pd.DataFrame | None) -> None:
        check_option("baseline", baseline, [None] if baseline is None else evaluation.systems)
        orders = pd.DataFrame() if orders is None else orders
        self.evaluation, self.gaps, self.methods = (
            evaluation,
            evaluation.gaps(),
            evaluation_methods(evaluation),
        )
        self.scores = evaluation.scores().sort_values("above_chance", ascending=False, kind="stable")
        self.best, self.measure = self.scores.iloc[0], evaluation._measure["definition"].removesuffix("()")
        joined = {
            name: [" ".join(map(str, labels or ())) for labels in orders[name]]
            for name in orders.filter(["drivers", "labels"])
        }
        self.orders, self.strata = orders.assign(**joined), {}
        if "parts" in evaluation._description:
            self.strata["strata"] = evaluation.by_stratum()
            if len(self.scores) > 1:
                self.strata["strata-gaps"] = evaluation.by_stratum(baseline or self.best["system"])

    @property
    def strata_table(self) -> pd.DataFrame:
        """Of the gaps; or of the scores, if there is one model or no stratum has a gap."""
        gaps = self.strata.get("strata-gaps")
        return gaps if gaps is not None and gaps["gap"].notna().any() else self.strata["strata"]

    def opening(self) -> str:
        best, others = self.best, len(self.scores) - 1
        text = f"We compared {compared(self.evaluation)}, by {self.measure}. "
        if pd.isna(best["score"]):
            return text + "No model has a score."
        role = "best score" if self.evaluation._measure["is_centred"] else "score furthest above chance"
        text += f"The {role if others else 'score'} is that of {best['system']}, {number(best['score'])}"
        text += f" (95% interval: {number(best['low'])} to {number(best['high'])})" * pd.notna(best["low"])
        its = self.gaps[(self.gaps[["system", "baseline"]] == best["system"]).any(axis=1)].dropna(subset="p")
        if its.empty:
            return f"{text}." + " No gap to another model can be tested." * bool(others)
        new = listed(f"new {factor}" for factor in self.evaluation._description["over"])
        beaten = f"{(its['p_adjusted'] < LEVEL).sum()} of {counted(len(its), 'other')}"
        beaten += " that can be tested" * (len(its) < others)
        return f"{text}. That model differs significantly from {beaten}, by tests that generalise to {new}."

    def _tests(self) -> Iterator[Claim]:
        scores, gaps = self.scores, self.gaps
        rule = f"That is by a one-sided p under {LEVEL}, without correction."
        above = scores["system"][scores["p"] < LEVEL]
        some = f"Those are {_named(above)}. " if 0 < len(above) < len(scores) else ""
        yield Claim(
            f"Significantly above chance: {_significant(scores['p'], 'model')}.", some + rule, "scores"
        )
        if len(gaps):
            text = f"That is by a two-sided p under {LEVEL}, after Holm's correction."
            text += " The test does not show that the others are equal." * bool(
                gaps["p_adjusted"].max() >= LEVEL
            )
            for reason in gaps["withheld"].dropna().unique() if "withheld" in gaps else ():
                text += f" A test is missing because {reason}."
            yield Claim(f"Significantly different: {_significant(gaps['p_adjusted'], 'pair')}.", text, "gaps")
        if np.isfinite(ceiling := self.evaluation.ceiling).all():
            near, short = scores["system"][scores["p_ceiling"] >= LEVEL], scores["p_ceiling"]
            text = f"{rule} The ceiling runs from {number(ceiling.lower)} to {number(ceiling.upper)}."
            text += f" No shortfall is shown for {_named(near)}." if len(near) else ""
            yield Claim(
                f"Significantly short of the noise ceiling: {_significant(short, 'model')}.", text, "scores"
            )
        else:
            reason = self.evaluation.no_ceiling or "it is undefined for these data"
            yield Claim("There is no noise ceiling.", f"{reason[0].upper()}{reason[1:]}.", "scores")

    def _checks(self) -> Iterator[Claim]:
        if len(self.orders) and pd.notna((first := self.orders.iloc[0])["holds"]):
            claim = f"{first['system']} leads {first['baseline']} in {share(first['holds'])} of the subsets."
            text = "No removal of conditions was found that reverses that order."
            if pd.notna(first["removed"]):
                text = f"Removing {counted(first['removed'], 'condition')} can reverse that order."
            yield Claim(claim, text, "orders")
        if self.strata and (table := self.strata_table)["p_random_corrected"].notna().any():
            what = f"gap to {table['baseline'].iloc[0]}" if "gap" in table else "score"
            unusual = table[table["p_random_corrected"] < LEVEL].sort_values("change", key=abs)[::-1]
            parts = (unusual["inventory"] + " " + unusual["stratum"].astype(str)).drop_duplicates()
            claim = "Some strata move" if len(parts) else "No stratum moves"
            text = f"It is unusual {_named(parts)}, from the largest change down. " if len(parts) else ""
            text += "The test allows for all the strata and models."
            yield Claim(
                f"{claim} a {what} more than random subsets do.", text, "strata" + "-gaps" * ("gap" in table)
            )

    def _score_table(self) -> pd.DataFrame:
        columns = ["system", "score", "low", "high", "chance", "above_chance", "p", "p_ceiling"]
        table = self.scores[columns].drop(columns=columns[4:6] * self.evaluation._measure["is_centred"])
        return readable(table, headings=HEADINGS | {"p": "p, above chance"})

    def latex(self) -> str:
        cells = self._score_table().map(lambda cell: cell if isinstance(cell, str) else number(cell))
        caption = (
            f"Scores by {self.measure} of {compared(self.evaluation)}. Each p is one-sided and uncorrected."
        )
        if np.isfinite(ceiling := self.evaluation.ceiling).all():
            caption += f" The noise ceiling runs from {number(ceiling.lower)} to {number(ceiling.upper)}."
        return latex_table(cells, caption, "tab:scores")

    def _figures(self) -> dict[str, Figure]:
        figures = {"scores": new_figure(7.5, 1.8 + 0.32 * len(self.scores))}
        self.evaluation.plot(ax=figures["scores"].subplots())
        if self.strata:
            figures["strata"] = new_figure(*figure_size(self.strata_table))
            plot.strata(self.strata_table, ax=figures["strata"].subplots())
        return figures

    def _write_page(self, figures: dict[str, Figure], path: Path) -> None:
        found = self.evaluation
        subjects = found.by_subject()[self.scores["system"]]
        tables = {"gaps": self.gaps.drop(columns="raw"), "orders": self.orders, **self.strata}
        tables["weights"] = (
            found._tables().get("weights.csv", pd.DataFrame()) if found.fitted else pd.DataFrame()
        )
        values: dict[str, Any] = {
            "opening": self.opening(),
            "claims": [*self._tests(), *self._checks()],
            "latex": self.latex(),
        }
        values |= {
            "scores": self._score_table(),
            "tables": tables,
            "readable": readable,
            "headings": HEADINGS,
        }
        values["subjects"] = [
            subjects.iloc[:, start : start + MODELS_ACROSS].reset_index(
                names="subject", allow_duplicates=True
            )
            for start in range(0, subjects.shape[1], MODELS_ACROSS)
        ]
        values |= {"measure": found._measure, "description": found._description, "methods": self.methods}
        with page_style():
            write_page(path, "evaluation", figures=figures, **values)

    def files(self) -> dict[str, Callable[[Path], None]]:
        """By name, what writes each. They lie beside the saved evaluation."""

        def save(figure: Figure, path: Path) -> None:
            with page_style():
                save_figure(figure, path)

        with page_style():
            figures = self._figures()
        texts = {
            "methods.tex": self.methods.latex(),
            "methods.bib": self.methods.bibtex(),
            "scores.tex": self.latex(),
        }
        tables = {"orders": self.orders, "strata-gaps": self.strata.get("strata-gaps", ())}
        return (
            {f"{name}.csv": table_writer(table) for name, table in tables.items() if len(table)}
            | {f"{name}.{kind}": partial(save, figures[name]) for name in figures for kind in ("png", "pdf")}
            | {name: partial(write_text, text=text) for name, text in texts.items()}
            | {"report.html": partial(self._write_page, figures)}
        )
