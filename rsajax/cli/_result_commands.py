"""The commands that make results, and their arguments."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
from click import option

from rsajax.cli._options import PATH, one_of, out_option, repeatable
from rsajax.cli._runtime import start_jax

DRAWS = option(
    "--draws", type=click.IntRange(0), default=0, metavar="N", help="Bootstrap draws, for intervals."
)
OVER = one_of(
    "--over",
    ["tokens", "clusters", "conditions"],
    "What a draw resamples. [default: clusters where the tokens name them, else tokens]",
)
FLATTEN = option(
    "--flatten", is_flag=True, help="Each array is one layer, such as [n, C, H, W] or [n, T, d]."
)
PERMUTATIONS = option(
    "--permutations", type=click.IntRange(0), default=0, metavar="N", help="Label permutations, for p-values."
)
LANGUAGE = option("--language", metavar="NAME", help="Which of a STORE's languages.")
NAN_POLICY = one_of(
    "--nan-policy",
    ["raise", "propagate", "omit"],
    "What to do with non-finite values in arrays. [default: raise]",
)
AGGREGATE = one_of(
    "--aggregate",
    ["mean", "median", "none"],
    "How a category's tokens are pooled; none compares the tokens themselves.",
)
MIN_TOKENS = option(
    "--min-tokens",
    type=int,
    metavar="N",
    help="Fewest tokens of a category. [default: 10 with STORE, else 1]",
)
STRATA = option(
    "--strata",
    metavar="FILE[:columns=A/B]",
    help="Each condition's kind. With STORE, also its columns, or backness/height/length/place/manner.",
)
BALANCED = option("--balanced", is_flag=True, help="Draw each subset evenly from the strata.")
SEED = option("--seed", type=int, default=0, show_default=True, help="Seed of the subsets and draws.")


@click.command()
@click.argument("store", type=PATH, required=False)
@repeatable(
    "--system",
    "systems",
    "NAME=FILE",
    "A table or array, as [NAME=]FILE[:OPTION=VALUE,...]; with STORE, a NAME in it.",
)
@repeatable(
    "--reference",
    "references",
    "[NAME=]FILE",
    "The same. With STORE, also phonological, or a system's NAME=LAYER.",
)
@repeatable("--size", "sizes", None, "Conditions in a subset.", type=int)
@option("--subsets", default="10000", show_default=True, metavar="N|all", help="Subsets of each size.")
@STRATA
@BALANCED
@DRAWS
@OVER
@one_of("--interval", ["t", "skewed"], "Of a gap, with --over conditions. [default: t]")
@one_of("--clusters", ["speaker", "recording"], "What a STORE's clusters are.", "speaker")
@repeatable("--cluster-by", "cluster_by", "COLUMN", "Or these columns of a STORE's tokens.")
@repeatable("--category", "category", "COLUMN", "The columns that make a token's category.", "label")
@repeatable("--where", "where", "FILTER", "Compare only such tokens, as in stress=1,2 or 'duration>=0.05'.")
@option("--normalize", is_flag=True, help="Z-score each feature within its speaker, on both sides.")
@LANGUAGE
@option("--columns", metavar="LIST", help="A STORE's formants or factors. [default: f1,f2, or all factors]")
@one_of(
    "--scale",
    ["bark", "hz", "mel", "log", "lobanov"],
    "Of those formants; lobanov is each speaker's z-scores. [default: bark]",
)
@repeatable(
    "--group",
    "groups",
    "NAME|FILE",
    "Join a STORE's labels over stress, length, tone or nasality, or by a table.",
)
@option("--diphthongs/--no-diphthongs", default=True, help="Whether a STORE's diphthongs are compared.")
@PERMUTATIONS
@repeatable(
    "--measure",
    "measures",
    "NAME[:OPTION=VALUE,...]",
    "rsa, cka, procrustes, svcca or mutual_knn, such as cka:kernel=rbf; or your own MODULE:FUNCTION.",
    "the first three",
)
@FLATTEN
@NAN_POLICY
@AGGREGATE
@MIN_TOKENS
@option(
    "--baseline",
    metavar="NAME",
    help="The system that gaps are taken to. [default: logmel or pixels, else the last]",
)
@repeatable("--layer", "layers", "NAME=LAYER|all", "Report this layer, or every one, not the best.")
@option("--raw", is_flag=True, help="Compare scores as they are, and not above chance.")
@option(
    "--keep-scores/--summaries",
    "keep",
    default=None,
    help="Save every score, or only summaries. [default: scores, up to 200 million]",
)
@SEED
@out_option("The folder for the result.")
def sweep(**options: Any) -> None:
    """Score systems over subsets of conditions and bootstrap draws.

    With STORE, its systems are compared with its formants by the protocol for vowels, or with its factors.
    Without it, --system and --reference name your own files.
    """
    from rsajax.cli._sweep import run_sweep

    start_jax()
    run_sweep(SimpleNamespace(**options))


@click.command()
@click.argument("store", type=PATH, required=False)
@repeatable(
    "--system", "systems", "[NAME=]FILE", "The rows' layers, then the columns'; with STORE, a NAME in it."
)
@option("--measure", default="cka", show_default=True, metavar="NAME[:OPTION=VALUE,...]", help="As in sweep.")
@FLATTEN
@option("--size", type=int, help="Conditions in a subset.")
@option("--subsets", default="1000", show_default=True, metavar="N|all", help="Subsets of that size.")
@STRATA
@BALANCED
@DRAWS
@OVER
@PERMUTATIONS
@LANGUAGE
@NAN_POLICY
@AGGREGATE
@MIN_TOKENS
@SEED
@out_option("The folder for the table and the heatmap.")
def pairwise(**options: Any) -> None:
    """Score every layer of one system against every layer of another, or of itself.

    With --size or --draws, it also says how stable each score and each layer's best match are.
    """
    from rsajax.cli._pairwise import run_pairwise

    start_jax()
    run_pairwise(SimpleNamespace(**options))


@click.command()
@repeatable("--system", "systems", "[NAME=]FILE", "A model, or a file of several.", required=True)
@repeatable(
    "--reference", "references", "[NAME=]FILE", "A subject's data, or a file of several.", required=True
)
@option("--subjects", metavar="LIST", help="Each reference's subject, with commas between, to join sessions.")
@repeatable(
    "--weighted", "weighted", "NAME=A,B,...", "Add a model that is a non-negative sum of those systems."
)
@option("--measure", default="rsa", show_default=True, metavar="NAME[:OPTION=VALUE,...]", help="As in sweep.")
@one_of("--over", ["both", "subjects", "conditions"], "What the results should generalise to.", "both")
@option("--draws", type=click.IntRange(2), default=1000, show_default=True, help="Bootstrap draws.")
@one_of(
    "--orders", ["next", "all", "none"], "The pairs whose order is checked against the conditions.", "next"
)
@STRATA
@option("--baseline", metavar="NAME", help="The model that gaps by stratum are taken to. [default: the best]")
@FLATTEN
@NAN_POLICY
@SEED
@out_option("The folder for the tables and the figure.")
def evaluate(**options: Any) -> None:
    """Say which model is best, for new subjects and new conditions, and what that order rests on."""
    from rsajax.cli._evaluate import run_evaluate

    start_jax()
    run_evaluate(SimpleNamespace(**options))


@click.command()
@option(
    "--from", "pilot", type=PATH, metavar="DIR", help="The pilot: a saved evaluation, or a sweep with draws."
)
@option("--gap", type=float, help="The smallest gap that you care about. [default: the pilot's own]")
@option(
    "--subjects", metavar="LIST", help="The numbers to try, with commas. [default: 1 to 4 times the pilot's]"
)
@option("--conditions", metavar="LIST", help="Likewise.")
@option("--speakers", metavar="LIST", help="Likewise, for a sweep.")
@option("--tokens", metavar="LIST", help="Likewise, of each category from each speaker.")
@option("--baseline", metavar="NAME", help="The model to beat. [default: the best is to beat the others]")
@option("--alpha", type=float, help="The level of the test. [default: 0.05]")
@option("--select", type=int, metavar="N", help="Choose so many conditions instead.")
@repeatable("--system", "system", "[NAME=]FILE", "A model of all the candidates.", "the pilot's")
@option("--measure", metavar="NAME[:OPTION=VALUE,...]", help="As in sweep. [default: the pilot's, or rsa]")
@option(
    "--strata", metavar="FILE[:columns=A/B]", help="Each condition's kind, to choose equally many of each."
)
@option("--required", metavar="LIST", help="The labels of conditions that must be chosen.")
@option("--spread", metavar="LOW,HIGH", help="Their mean distance, as a multiple of that of all candidates.")
@one_of("--goal", ["recovery", "correlation"], "What to choose them for. [default: recovery]")
@option("--effort", type=float, help="How many times the usual work to spend on that.")
@FLATTEN
@option("--seed", type=int, help="Seed of the search and its simulations. [default: 0]")
@option(
    "--out", type=PATH, default="plan", show_default=True, metavar="DIR", help="The folder for the tables."
)
def plan(**options: Any) -> None:
    """Say how large a study must be, from a pilot; or with --select, which conditions it should show."""
    from rsajax.cli._plan import run_plan

    start_jax()
    run_plan(SimpleNamespace(**options))


@click.command()
@option("--out", type=PATH, default="demo", show_default=True, metavar="DIR", help="The folder to work in.")
@option(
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


@click.command()
@repeatable(
    "--measure", "measures", "MODULE:FUNCTION", "Your own f(x, y), or a built-in one as NAME:OPTION=VALUE,..."
)
@option("--built-in/--no-built-in", default=True, help="Whether rsajax's own measures are run too.")
@option("--all", "every", is_flag=True, help="Run all of rsajax's measures, and not only the ten usual ones.")
@option(
    "--store", type=PATH, help="Test on the trained networks of this store, not on small ones trained here."
)
@option("--language", help="Which language of that store.")
@option("--seed", type=int, default=0, show_default=True, help="Seed of the synthetic data.")
@out_option("The folder for the table and the page.")
def benchmark(
    measures: tuple[str, ...],
    built_in: bool,
    every: bool,
    store: Path | None,
    language: str | None,
    seed: int,
    out: Path,
) -> None:
    """Score the measures themselves, on tasks whose answer is known."""
    from rsajax.benchmark._run import PAGE, TABLE, benchmark_measures
    from rsajax.cli._arguments import parse_measures
    from rsajax.cli._sides import trained_networks
    from rsajax.measures._names import DEFAULT_MEASURES
    from rsajax.report._benchmark import benchmark_text

    start_jax()
    chosen = parse_measures(measures, DEFAULT_MEASURES)
    networks = None if store is None else trained_networks(store, language)
    table = benchmark_measures(
        chosen, built_in=built_in and ("all" if every else True), networks=networks, seed=seed, out=out
    )
    click.echo(benchmark_text(table))
    click.echo(f"Saved in {out}: {TABLE}, {PAGE}")


@click.command()
@option("--out", type=PATH, metavar="DIR", help="Run the whole benchmark too, and write a record there.")
def doctor(out: Path | None) -> None:
    """Check this machine's kernels against the definitions, and time them."""
    from rsajax.doctor._run import run_doctor

    raise SystemExit(run_doctor(out))  # with no compilation cache, which would flatter its first calls
