"""The command line: its group of commands, and how mistakes and warnings are shown."""

import io
import sys
import warnings
from typing import Any

import click

from rsajax import __version__
from rsajax.cli._result_commands import benchmark, demo, doctor, evaluate, pairwise, plan, sweep
from rsajax.cli._runtime import leave_cluster
from rsajax.cli._store_commands import align, extract, images, texts, tokens
from rsajax.cli._study_commands import study, verify


class Commands(click.Group):
    """A user's mistake is one message and exit status 2."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, its encoding has no IPA
                stream.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly on this
            except (ValueError, OSError, MemoryError) as error:
                click.echo(f"error: {error}", err=True)
                leave_cluster(2)
                context.exit(2)
            except (KeyboardInterrupt, Exception) as error:
                if not isinstance(error, click.exceptions.Exit | click.ClickException):
                    leave_cluster(1, error)
                raise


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
    is_shared = any(value is not None for value in cluster.values())
    if is_shared and context.invoked_subcommand not in ("extract", "sweep"):
        raise ValueError("only extract and sweep can be shared among processes")


for command in (
    align,
    tokens,
    images,
    texts,
    extract,
    sweep,
    pairwise,
    evaluate,
    plan,
    study,
    verify,
    benchmark,
    demo,
    doctor,
):
    main.add_command(command)
