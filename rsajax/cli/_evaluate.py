"""The evaluate command: its arguments as a call of `evaluate`, and what it prints and saves."""

from typing import Any

import click
import pandas as pd

from rsajax.arrays._checks import check_option, quote
from rsajax.cli._arguments import Options, read_files
from rsajax.compare._evaluate import FACTORS, evaluate
from rsajax.compare._weighted import Weighted
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.measures._names import DEFAULT_MEASURES, measure_from_text
from rsajax.report._evaluation_text import evaluation_text, orders_text
from rsajax.report._figures import new_figure, save_figure

TABLES, FIGURE = ("scores", "gaps", "subjects", "weights", "orders"), "scores.png"


def _weighted(items: tuple[str, ...], systems: dict[str, Any]) -> dict[str, Weighted]:
    models = {}
    for name, _, parts in (item.partition("=") for item in items):
        if not parts or name in systems or name in models:
            raise ValueError(f"--weighted {name}: give NAME=A,B with a new name, and systems as A and B")
        for part in parts.split(","):
            check_option("part of --weighted", part, systems)
        models[name] = Weighted({part: systems[part] for part in parts.split(",")})
    return models


def run_evaluate(options: Options) -> None:
    (folder := Folder(options.out, "evaluation", 1)).check_writable()
    systems, notes = read_files("--system", options.systems)
    references, more_notes = read_files("--reference", options.references)
    click.echo("\n".join(notes + more_notes))
    subjects = options.subjects and [own.strip() for own in options.subjects.split(",")]
    over = FACTORS if options.over == "both" else (options.over,)
    measure = measure_from_text(options.measure, DEFAULT_MEASURES)
    evaluation = evaluate(
        systems | _weighted(options.weighted, systems),
        references,
        measure,
        subjects,
        over=over,
        draws=options.draws,
        nan_policy=options.nan_policy,
        seed=options.seed,
    )
    by_subject, fitted = (
        evaluation.by_subject(),
        {name: evaluation.weights(name) for name in evaluation.fitted},
    )
    tables = {"scores": evaluation.scores(), "gaps": evaluation.gaps()}
    tables["subjects"] = (
        by_subject.stack(future_stack=True).rename_axis(["subject", "system"]).reset_index(name="score")
    )
    if fitted:
        tables["weights"] = pd.concat(fitted, names=["system", "part"]).reset_index(name="weight")
    if subjects and len(subjects) == len(references):
        click.echo(
            f"Subjects: {quote(f'{own} is {name}' for own, name in zip(references, subjects, strict=True))}"
        )
    elif not subjects and "subjects" in over:
        click.echo("Each reference counts as a subject; --subjects joins a person's sessions.")
    click.echo(
        f"\n{len(by_subject)} subjects and {len(evaluation.conditions)} conditions; "
        f"generalising over {' and '.join(over)}"
    )
    click.echo(
        evaluation_text(
            tables["scores"], tables["gaps"], evaluation.ceiling, fitted, measure.higher_is_better
        )
    )
    if options.orders != "none" and len(orders := evaluation.orders(pairs=options.orders)):
        click.echo(f"\n{orders_text(orders)}")
        joined = {
            name: [" ".join(map(str, own or ())) for own in orders[name]] for name in ("drivers", "labels")
        }
        tables["orders"] = orders.assign(**joined)
    with folder.writing():
        for name in TABLES:  # so that none of an earlier run stays
            path = folder.path / f"{name}.csv"
            write_table(path, tables[name]) if name in tables else path.unlink(missing_ok=True)
        figure = new_figure(7.5, 1.8 + 0.32 * len(evaluation.scores()))
        evaluation.plot(ax=figure.subplots())
        save_figure(figure, folder.path / FIGURE)
    click.echo(f"\nSaved in {options.out}: {', '.join(f'{name}.csv' for name in tables)}, {FIGURE}")
