"""The benchmark command."""

from pathlib import Path

import click

from rsajax.cli._options import PATH, start_jax


@click.command()
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="MODULE:FUNCTION",
    help="Your own f(x, y), or a built-in one as NAME:OPTION=VALUE,... Repeatable.",
)
@click.option("--built-in/--no-built-in", default=True, help="Whether rsajax's own measures are run too.")
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the synthetic data.")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder for the table and the page.")
def benchmark(measures: tuple[str, ...], built_in: bool, seed: int, out: Path) -> None:
    """Score the measures themselves, on tasks whose answer is known."""
    from rsajax.benchmark._run import PAGE, TABLE, benchmark_measures
    from rsajax.cli._measures import parse_measures
    from rsajax.measures._names import DEFAULT_MEASURES
    from rsajax.report._benchmark import benchmark_text

    start_jax()
    own = parse_measures(measures, DEFAULT_MEASURES)
    click.echo(benchmark_text(benchmark_measures(own, built_in=built_in, seed=seed, out=out)))
    click.echo(f"Saved in {out}: {TABLE}, {PAGE}")
