"""What the commands' declarations share. Each imports its work late, so that --help is quick."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
STRICT = click.option("--strict", is_flag=True, help="Stop at the first bad file, instead of skipping it.")


def start_jax() -> None:
    from rsajax.cli._runtime import start

    start(**click.get_current_context().find_root().params)
