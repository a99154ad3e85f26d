"""The commands that make results, and their arguments."""

from pathlib import Path
from typing import Any

import click

from rsajax.cli._options import PATH, start_jax


@click.command()
@click.argument("store", type=PATH, required=False)
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME=FILE",
    help="A table or array, as [NAME=]FILE[:OPTION=VALUE,...]; with STORE, a NAME in it. Repeatable.",
)
@click.option("--reference", "references", multiple=True, metavar="[NAME=]FILE", help="The same. Repeatable.")
@click.option("--size", "sizes", type=int, multiple=True, help="Conditions in a subset. Repeatable.")
@click.option("--subsets", default="10000", show_default=True, metavar="N|all", help="Subsets of each size.")
@click.option(
    "--draws",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Bootstrap draws, for intervals.",
)
@click.option(
    "--over",
    type=click.Choice(["tokens", "clusters", "conditions"]),
    default="tokens",
    show_default=True,
    help="What a draw resamples.",
)
@click.option(
    "--clusters",
    type=click.Choice(["speaker", "recording"]),
    default="speaker",
    show_default=True,
    help="What a STORE's clusters are.",
)
@click.option("--language", metavar="NAME", help="Which of a STORE's languages.")
@click.option(
    "--columns", metavar="LIST", help="A STORE's formants or factors. [default: f1,f2, or all factors]"
)
@click.option(
    "--scale",
    type=click.Choice(["bark", "hz", "mel", "log", "lobanov"]),
    help="Of those formants; lobanov is each speaker's z-scores. [default: bark]",
)
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME|FILE",
    help="Join a STORE's labels over stress, length, tone or nasality, or by a table. Repeatable.",
)
@click.option("--diphthongs/--no-diphthongs", default=True, help="Whether a STORE's diphthongs are compared.")
@click.option(
    "--permutations", type=click.IntRange(0), default=0, metavar="N", help="Label permutations, for p-values."
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME[:OPTION=VALUE,...]",
    help="rsa, cka, procrustes, svcca or mutual_knn, such as cka:kernel=rbf; or your own MODULE:FUNCTION. "
    "Repeatable. [default: the first three]",
)
@click.option(
    "--nan-policy",
    type=click.Choice(["raise", "propagate", "omit"]),
    help="What to do with non-finite values in arrays. [default: raise]",
)
@click.option(
    "--min-tokens",
    type=int,
    metavar="N",
    help="Fewest tokens of a category. [default: 10 with STORE, else 1]",
)
@click.option(
    "--baseline",
    metavar="NAME",
    help="The system that gaps are taken to. [default: logmel or pixels, else the last]",
)
@click.option(
    "--layer",
    "layers",
    multiple=True,
    metavar="NAME=LAYER",
    help="Report this layer, not the best. Repeatable.",
)
@click.option(
    "--keep-scores/--summaries",
    "keep",
    default=None,
    help="Save every score, or only summaries. [default: scores, up to 200 million]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the subsets and draws.")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder for the result.")
def sweep(**options: Any) -> None:
    """Score systems over subsets of conditions and bootstrap draws.

    With STORE, its systems are compared with its formants by the protocol for vowels, or with its factors.
    Without it, --system and --reference name your own files.
    """
    from rsajax.cli._sweep import Request, run_sweep

    start_jax()
    run_sweep(Request(**options))


@click.command()
@click.option(
    "--out", type=PATH, default="demo", show_default=True, metavar="DIR", help="The folder to work in."
)
@click.option(
    "--model",
    default="facebook/wav2vec2-base-960h",
    show_default=True,
    metavar="NAME",
    help="The checkpoint.",
)
def demo(out: Path, model: str) -> None:
    """Run a whole study on synthetic speech, to DIR/study/report.html. It needs no data."""
    from rsajax.cli._demo import run_demo

    start_jax()
    run_demo(out, model)
