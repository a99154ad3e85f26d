"""The plan command: its arguments as a call of `power` or of `select_conditions`, and what it saves."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from rsajax import plot
from rsajax._loading import load_result
from rsajax.cli._arguments import Options, read_files
from rsajax.cli._strata import strata_of
from rsajax.compare._evaluation import Evaluation
from rsajax.compare._select import select_conditions
from rsajax.inputs._rdm import RDM
from rsajax.io._folder import Folder
from rsajax.measures._names import measure_from_text
from rsajax.report._figures import new_figure, save_figure
from rsajax.report._plan import power_text
from rsajax.results._result import Result
from rsajax.results._saved import Exports, check_replaceable, scores_folder
from rsajax.results._view import table_writer

AXES = {Evaluation: ["subjects", "conditions"], Result: ["speakers", "tokens"]}
OF_POWER = ["gap", "baseline", "alpha"]
OF_SELECTION = [
    "select",
    "system",
    "measure",
    "strata",
    "required",
    "spread",
    "goal",
    "effort",
    "flatten",
    "seed",
]


def _given(options: Options, allowed: list[str], task: str) -> dict[str, Any]:
    given = {
        name: value
        for name, value in vars(options).items()
        if name not in ("pilot", "out") and value not in (None, ()) and value is not False
    }
    if others := [name for name in given if name not in allowed]:
        raise ValueError(f"--{others[0]} has no part in {task}, which takes --{', --'.join(allowed)}")
    return given


def _numbers(name: str, text: str, kind: type) -> list[Any]:
    try:
        return [kind(item) for item in text.split(",")]
    except ValueError:
        numbers = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"--{name} takes {numbers} with commas between, not {text!r}") from None


def _power(options: Options, pilot: Evaluation | Result | None) -> Exports:
    if pilot is None:
        raise ValueError("give a pilot with --from; or choose conditions, with --select N and --system")
    axes = AXES[type(pilot)]
    given = _given(options, axes + OF_POWER, f"the power of this {pilot._kind}")
    given |= {name: _numbers(name, given[name], int) for name in axes if name in given}
    ranked = pilot.scores().groupby("system")["above_chance"].mean().sort_values(ascending=False).index
    if options.baseline is None:  # so the best is to beat each of the others
        given |= {"baseline": ranked[0], "gap": options.gap and -abs(options.gap)}
    table = pilot.power(**given)
    table = table.sort_values("system", key=ranked.get_indexer, kind="stable")  # the closest rival first
    click.echo(power_text(table))
    if options.gap is None:
        click.echo(
            "These are the pilot's own gaps, which are noisy. Give the smallest that matters as --gap."
        )

    def draw(path: Path) -> None:
        plot.power(table, ax=(figure := new_figure(6, 4.5)).subplots())
        save_figure(figure, path)

    return {"power.csv": table_writer(table), "power.png": draw}


def _selection(options: Options, pilot: Evaluation | Result | None, folder: Folder) -> Exports:
    given = _given(options, OF_SELECTION, "choosing conditions")
    if isinstance(pilot, Result) or not (pilot or options.system):
        raise ValueError("--select takes the models as --system, or an evaluation as --from, or both")
    strata, measure = strata_of(options, folder), pilot._merits.data.measure if pilot else "rsa"
    models, notes = read_files("--system", options.system, folder, options.flatten)
    if pilot and not models:
        if isinstance(strata, list) and not np.array_equal(pilot.conditions, range(len(strata))):
            raise ValueError(
                "the pilot does not keep the order of its files; give --strata a column of labels"
            )
        data = pilot._merits.data
        vectors = zip(pilot.systems, data.vectors(pilot._merits.sides, 0), strict=True)
        models = {
            name: RDM(vector, pilot.conditions, squared=not data.measure._compares_pairs)
            for name, vector in vectors
        }
    for note in notes:
        click.echo(note)
    selection = select_conditions(
        models,
        options.select,
        measure_from_text(options.measure) if options.measure else measure,
        strata,
        required=[label.strip() for label in options.required.split(",")] if options.required else (),
        spread=options.spread and tuple(_numbers("spread", options.spread, float)),
        pilot=pilot,
        **{name: given[name] for name in ("goal", "effort", "flatten", "seed") if name in given},
    )
    click.echo(selection)
    conditions = pd.DataFrame({"condition": selection.labels})
    return {"conditions.csv": table_writer(conditions), "recovery.csv": table_writer(selection.recovery)}


def run_plan(options: Options) -> None:
    pilot = options.pilot and load_result(options.pilot)
    if not isinstance(pilot, Evaluation | Result | None):
        raise ValueError(f"{options.pilot} holds no evaluation and no sweep, so it is no pilot")
    with (folder := scores_folder(options.out, "plan")).writing():
        files = _power(options, pilot) if options.select is None else _selection(options, pilot, folder)
        check_replaceable(folder, files)
        # One folder may hold both the power and the conditions.
        exports = sorted({*folder.unchecked().get("exports", ()), *files})
        with folder.replacing({"exports": exports}, files) as staging:
            for name, write in files.items():
                write(staging / name)
    click.echo(f"\nSaved in {options.out}: {', '.join(files)}")
