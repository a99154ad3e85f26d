"""The commands and their arguments. Each imports its work late, so that --help is quick."""

import warnings
from pathlib import Path
from typing import Any

import click

from rsajax import __version__

PATH = click.Path(path_type=Path)
STRICT = click.option("--strict", is_flag=True, help="Stop at the first bad file, instead of skipping it.")


class Commands(click.Group):
    """A user's mistake is one message and exit status 2."""

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly on this
            except (ValueError, OSError) as error:
                click.echo(f"error: {error}", err=True)
                context.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rsajax")
@click.option(
    "--coordinator",
    metavar="HOST:PORT",
    help="To share extract or sweep among processes: where the first listens.",
)
@click.option("--processes", type=click.IntRange(1), metavar="N", help="How many there are.")
@click.option("--process-id", type=click.IntRange(0), metavar="I", help="Which this is, from 0.")
@click.pass_context
def main(context: click.Context, /, **cluster: Any) -> None:
    """Compare representations over many subsets of conditions and bootstrap draws."""
    if context.invoked_subcommand not in ("extract", "sweep") and any(
        v is not None for v in cluster.values()
    ):
        raise ValueError("only extract and sweep can be shared among processes")


def _start_jax() -> None:
    from rsajax.cli._runtime import start

    start(**click.get_current_context().find_root().params)


@main.command()
@click.argument("corpus", type=PATH)
@click.option(
    "--out", type=PATH, required=True, metavar="STORE", help="The store to create or bring up to date."
)
@click.option(
    "--tier", metavar="NAME", help="The phone tier, if it is not called phones, phonemes or segments."
)
@click.option(
    "--ceiling", type=float, metavar="HZ", help="The formant ceiling. [default: 5000 or 5500, by mean F0]"
)
@click.option("--formants", type=float, default=5, show_default=True, help="Formants below the ceiling.")
@click.option(
    "--window", type=float, default=0.025, show_default=True, help="The tracker's window, in seconds."
)
@STRICT
def tokens(corpus: Path, out: Path, tier: str | None, strict: bool, **tracker: Any) -> None:
    """Find the vowel tokens of CORPUS, and their formants.

    CORPUS is a folder of audio files, each with a TextGrid of the same name beside it.
    """
    from rsajax.cli._tokens import run_tokens
    from rsajax.speech import Tracker

    run_tokens(corpus, out, tracker=Tracker(**tracker), tier=tier, strict=strict)


@main.command()
@click.argument("store", type=PATH)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A checkpoint's hub name or folder; NAME:untrained-SEED; logmel, mfcc or noise. Repeatable.",
)
@click.option(
    "--controls", is_flag=True, help="Add untrained twins of up to 3 architectures, with 3 seeds each."
)
@click.option(
    "--encoder",
    "encoders",
    multiple=True,
    metavar="MODULE:NAME",
    help="Your own, made by rsajax.make_encoder. Repeatable.",
)
@click.option(
    "--features",
    multiple=True,
    metavar="NAME=PATH",
    help="Computed elsewhere: a .npy file for the tokens, or a folder of frames. Repeatable.",
)
@click.option("--hop", type=float, metavar="SECONDS", help="The step between those frames.")
@click.option("--offset", type=float, metavar="SECONDS", help="The first one's centre. [default: half a hop]")
@click.option(
    "--layers", metavar="LIST", help="Such as 0,6,-1 or 4-8, for models with layers. [default: all]"
)
@click.option("--middle", default=1.0, show_default=True, help="The central share of a token that is pooled.")
@click.option(
    "--max-tokens",
    type=click.IntRange(0),
    metavar="N",
    help="Keep N random tokens of each category, for every system of STORE from now on; 0 keeps all.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed of that choice.")
@STRICT
def extract(**options: Any) -> None:
    """Add each system's features to STORE."""
    from rsajax.cli._extract import run_extractions

    _start_jax()
    run_extractions(**options)


@main.command()
@click.argument("store", type=PATH, required=False)
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME=FILE",
    help="A .npy or CSV file; with STORE, a NAME in it. Repeatable.",
)
@click.option(
    "--reference", "references", multiple=True, metavar="[NAME=]FILE", help="A .npy or CSV file. Repeatable."
)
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
@click.option(
    "--permutations", type=click.IntRange(0), default=0, metavar="N", help="Label permutations, for p-values."
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME[:OPTION=VALUE,...]",
    help="rsa, cka or procrustes, such as cka:kernel=rbf. Repeatable. [default: all three]",
)
@click.option(
    "--nan-policy",
    type=click.Choice(["raise", "propagate", "omit"]),
    help="What to do with non-finite values in .npy files. [default: raise]",
)
@click.option(
    "--min-tokens",
    type=int,
    metavar="N",
    help="Fewest tokens of a category. [default: 10 with STORE, else 1]",
)
@click.option(
    "--baseline", metavar="NAME", help="The system that gaps are taken to. [default: logmel, else the last]"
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

    With STORE, its systems are compared with its formants by the default protocol for vowels.
    Without it, --system and --reference name your own files.
    """
    from rsajax.cli._sweep import Request, run_sweep

    _start_jax()
    run_sweep(Request(**options))


@main.command()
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
    """Run the whole path on synthetic speech. It needs no data."""
    from rsajax.cli._demo import run_demo

    _start_jax()
    run_demo(out, model)
