"""A sweep's result, as the command prints it and saves it."""

from pathlib import Path
from textwrap import fill

import click

from rsajax.cli._tokens import listing
from rsajax.io._tables import write_table
from rsajax.report._gap_figure import draw_gaps
from rsajax.report._text import estimates_text, ranking_text
from rsajax.results._ranking import MEAN
from rsajax.results._result import Result
from rsajax.results._saved import GAP_FIGURE, GAPS_TABLE, RANKING_TABLE, SCORES_TABLE

MOST_PRINTED = 60  # rows of a table


def _conditions_text(result: Result) -> str:
    labels, settings = result.conditions.tolist(), result.settings
    lines = [f"{len(labels)} conditions"]
    if settings["tokens"]:
        lines = [listing(f"{lines[0]} (tokens)", dict(zip(labels, settings["tokens"], strict=True)))]
    if settings["left_out"]:
        lines.append(fill(f"Left out: {', '.join(settings['left_out'])}", 110, subsequent_indent="  "))
    return "\n".join(lines)


def show(result: Result, out: Path, baseline: str, reading: str, has_layers: bool) -> None:
    """`reading` says how the inputs were read."""
    scores, gaps, settings = result.scores(), result.gaps(baseline), result.settings
    sampled, resample = (scores["inventory"] == "subsets").any(), settings["resample"]
    tables = {SCORES_TABLE: scores} | ({GAPS_TABLE: gaps} if len(gaps) else {})
    tables |= {RANKING_TABLE: result.ranking()} if sampled and len(result.systems) > 2 else {}
    for name, table in tables.items():
        write_table(out / name, table)
    saved = ["summary.csv", *tables]
    if sampled and len(histogram := result.histogram(baseline)):
        draw_gaps(out / GAP_FIGURE, gaps, histogram)
        saved.append(GAP_FIGURE)

    click.echo(f"{reading}\n{_conditions_text(result)}".strip())
    printed = {"Scores": (SCORES_TABLE, "score"), f"Gaps to {baseline}": (GAPS_TABLE, "gap")}
    for title, (name, value) in printed.items():
        if len(table := tables.get(name, ())) > MOST_PRINTED:
            click.echo(f"\n{title}: {len(table):,} rows, in {name}")
        elif len(table):
            click.echo(f"\n{title}\n{estimates_text(table, value)}")
    if (ranking := tables.get(RANKING_TABLE)) is not None:
        pooled = ranking[ranking["reference"] == MEAN]
        by = f", by the mean over {scores['reference'].nunique()} references" if len(pooled) else ""
        click.echo(f"\nRanking{by}\n{ranking_text(pooled if len(pooled) else ranking)}")
    notes = {
        "Only summaries were kept, so quantiles and displacement are to within 0.001.": not result.kept,
        "Over subsets, a score or gap is the mean.": sampled,
        "Add --size to score subsets of the conditions.": not sampled,
        "Displacement is how far apart the gaps of two subsets are, on average.": sampled and len(gaps),
        "A lead is over the next system, on all conditions.": ranking is not None,
        "Intervals and bias come from {draws} draws of {over}.": resample,
        "A score's p is from label permutations.": settings["permutations"],
        "A gap's p is from the draws. No p is corrected for the others.": resample and len(gaps),
        "A layer is the system's best on all conditions, which flatters deep systems; "
        "--layer fixes another.": has_layers,
    }
    text = " ".join(note for note, applies in notes.items() if applies).format(**resample or {})
    click.echo(f"\n{fill(text, 110)}\nSaved in {out}: {', '.join(saved)}")
