"""The commands that make a study and check it, and their arguments."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click
from click import option

from rsajax.cli._options import PATH, SELECT, out_option, repeatable
from rsajax.cli._runtime import start_jax

MOST_FAULTS = 20


def run_study(source: Any, out: Path) -> None:
    from rsajax.study import run

    done = run(source, out)
    click.echo("\n\n".join(fill(verdict, 110) for verdict in (done.summary, *done.verdicts)))
    click.echo(f"\nTables of analyses: {done.computed:,} computed, {done.cached:,} cached.")
    click.echo(f"The report is {done.report}")


@click.command()
@click.argument("sources", type=PATH, nargs=-1, required=True, metavar="STUDY.toml | CORPUS... | STORE...")
@repeatable("--model", "models", "NAME", "With CORPUS: a checkpoint, or mfcc.")
@SELECT
@option(
    "--reference",
    metavar="FILE|NAME",
    help="A table by label, an RDM, phonological, or a system's NAME=LAYER.",
)
@out_option("The folder for the report and its tables.")
def study(
    sources: tuple[Path, ...], models: tuple[str, ...], select: str, reference: str | None, out: Path
) -> None:
    """Run every analysis, and report which claims survive.

    Given corpora and models, it adds a baseline and untrained controls. A corpus is a folder of audio, or
    a table of texts. Given corpora or stores, it takes the defaults, and writes them to DIR/study.toml.
    """
    if missing := [path for path in sources if not path.exists()]:
        raise ValueError(f"{missing[0]} does not exist")
    is_file = any(path.is_file() and (not models or path.suffix.lower() == ".toml") for path in sources)
    if is_file and (reference or select != "vowels"):
        raise ValueError("a study file has its own keys for --select and --reference")
    are_stores = all((path / "store.json").exists() for path in sources)
    if is_file and len(sources) > 1:
        raise ValueError("give one study file, or folders; not both")
    if bool(models) == (is_file or are_stores):
        raise ValueError(
            "--model goes with corpora, and corpora need it; a study file or a store names its own models"
        )
    start_jax()
    given: dict[str, Any] = {"stores": sources} if are_stores else {"corpora": sources, "models": models}
    given |= {"reference": reference, "select": None if select == "vowels" else select}
    run_study(sources[0] if is_file else given, out)


@click.command()
@click.argument("out", type=PATH, metavar="DIR")
@option(
    "--inputs/--no-inputs",
    default=True,
    help="Whether to check the recordings, features and tables that it read.",
)
def verify(out: Path, inputs: bool) -> None:
    """Check a study's files, and recompute its derived values. Exit status 1 means a fault."""
    from rsajax.study import verify

    start_jax()
    found = verify(out, inputs=inputs)
    for fault in found.faults[:MOST_FAULTS]:
        click.echo(f"fault: {fault}")
    for note in found.notes:
        click.echo(fill(f"note: {note}.", 110))
    counts = ", ".join(f"{count:,} {kind}" for kind, count in found.checked.items()) or "nothing"
    click.echo(f"Checked {counts}{'' if inputs else ', but not the inputs'}. Faults: {len(found.faults):,}.")
    click.get_current_context().exit(1 if found.faults else 0)
