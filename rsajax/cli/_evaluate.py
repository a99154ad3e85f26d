"""The evaluate command: its arguments as a call of `evaluate`, and what it prints and saves."""

from typing import Any

import click

from rsajax.arrays._checks import check_option, quote
from rsajax.cli._arguments import Options, read_files
from rsajax.cli._strata import strata_of
from rsajax.compare._evaluate import FACTORS, evaluate
from rsajax.compare._evaluation import Evaluation
from rsajax.compare._weighted import Weighted
from rsajax.io._folder import Folder
from rsajax.measures._names import measure_from_text
from rsajax.report._evaluation_page import EvaluationReport
from rsajax.report._text import evaluation_text, orders_text, strata_text
from rsajax.results._saved import EXPORTS, check_replaceable, scores_folder


def _weighted(items: tuple[str, ...], systems: dict[str, Any]) -> dict[str, Weighted]:
    models = {}
    for name, _, parts in (item.partition("=") for item in items):
        if not parts or name in systems or name in models:
            raise ValueError(f"--weighted {name}: give NAME=A,B with a new name, and systems as A and B")
        for part in parts.split(","):
            check_option("part of --weighted", part, systems)
        models[name] = Weighted({part: systems[part] for part in parts.split(",")})
    return models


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
        orders = None if options.orders == "none" else evaluation.orders(pairs=options.orders)
        if orders is not None and len(orders):
            click.echo(f"\n{orders_text(orders)}")
        report = EvaluationReport(evaluation, options.baseline, orders)
        if options.strata:
            click.echo(f"\n{strata_text(report.strata_table)}")
        saved = evaluation._save(folder, report.files())
    click.echo(f"\nSaved in {options.out}: {', '.join(saved)}")
