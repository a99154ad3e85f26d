"""The evaluate command: its arguments as a call of `evaluate`, and what it prints and saves."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from rsajax.arrays._checks import check_option, quote
from rsajax.cli._arguments import Options, read_files
from rsajax.cli._strata import strata_of, strata_outputs
from rsajax.compare._evaluate import FACTORS, evaluate
from rsajax.compare._evaluation import Evaluation
from rsajax.compare._weighted import Weighted
from rsajax.io._folder import Folder
from rsajax.measures._names import measure_from_text
from rsajax.report._figures import new_figure, save_figure
from rsajax.report._text import evaluation_text, orders_text
from rsajax.results._saved import EXPORTS, check_replaceable, scores_folder
from rsajax.results._view import table_writer
from rsajax.statistics._choice import best_of


def _weighted(items: tuple[str, ...], systems: dict[str, Any]) -> dict[str, Weighted]:
    models = {}
    for name, _, parts in (item.partition("=") for item in items):
        if not parts or name in systems or name in models:
            raise ValueError(f"--weighted {name}: give NAME=A,B with a new name, and systems as A and B")
        for part in parts.split(","):
            check_option("part of --weighted", part, systems)
        models[name] = Weighted({part: systems[part] for part in parts.split(",")})
    return models


def _draw(evaluation: Evaluation, path: Path) -> None:
    figure = new_figure(7.5, 1.8 + 0.32 * len(evaluation.systems))
    evaluation.plot(ax=figure.subplots())
    save_figure(figure, path)


def _evaluated(options: Options, folder: Folder) -> Evaluation:
    systems, notes = read_files("--system", options.systems, folder, options.flatten)
    references, more_notes = read_files("--reference", options.references, folder, options.flatten)
    click.echo("\n".join(notes + more_notes))
    subjects = options.subjects and [name.strip() for name in options.subjects.split(",")]
    over = FACTORS if options.over == "both" else (options.over,)
    models = systems | _weighted(options.weighted, systems)
    if options.baseline and not options.strata:
        raise ValueError("--baseline is for the gaps of --strata; gaps.csv has every pair")
    check_option("--baseline", options.baseline, models if options.baseline else [None])
    evaluation = evaluate(
        models,
        references if len(references) > 1 else next(iter(references.values())),  # a lone file is of several
        measure_from_text(options.measure),
        subjects,
        over=over,
        strata=strata_of(options, folder),
        draws=options.draws,
        nan_policy=options.nan_policy,
        seed=options.seed,
    )
    if subjects and len(subjects) == len(references):
        click.echo(
            f"Subjects: {quote(f'{file} is {name}' for file, name in zip(references, subjects, strict=True))}"
        )
    elif not subjects and "subjects" in over:
        click.echo("Each reference counts as a subject; --subjects joins a person's sessions.")
    counts = f"{len(evaluation.by_subject())} subjects and {len(evaluation.conditions)} conditions"
    click.echo(f"\n{counts}; generalising over {' and '.join(over)}\n{evaluation_text(evaluation)}")
    if len(ranks := evaluation.ranks()) > 1:
        click.echo(f"Cannot be ruled out as the best: {', '.join(ranks['system'][ranks['may_be_best']])}")
    return evaluation


def run_evaluate(options: Options) -> None:
    with (folder := scores_folder(options.out, "evaluation")).writing():
        check_replaceable(folder, EXPORTS[folder.kind])
        evaluation = _evaluated(options, folder)
        more: dict[str, Any] = {}
        if options.orders != "none" and len(orders := evaluation.orders(pairs=options.orders)):
            click.echo(f"\n{orders_text(orders)}")
            joined = {
                name: [" ".join(map(str, labels or ())) for labels in orders[name]]
                for name in ("drivers", "labels")
            }
            more["orders.csv"] = table_writer(orders.assign(**joined))
        if options.strata:
            best = evaluation.systems[best_of(evaluation.scores()["above_chance"].to_numpy())]
            text, files = strata_outputs(evaluation, options.baseline or best)
            click.echo(f"\n{text}")
            more |= files
        saved = evaluation._save(folder, more | {"scores.png": partial(_draw, evaluation)})
    click.echo(f"\nSaved in {options.out}: {', '.join(saved)}")
