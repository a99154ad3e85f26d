"""What the commands' declarations share. Each imports its work late, so that --help is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
STRICT = click.option("--strict", is_flag=True, help="Stop at the first bad file, instead of skipping it.")


def out_option(help: str, metavar: str = "DIR") -> Callable:
    return click.option("--out", type=PATH, required=True, metavar=metavar, help=help)


def repeatable(
    flag: str, name: str, metavar: str | None, help: str, default: str = "", **rest: Any
) -> Callable:
    help = f"{help} Repeatable.".strip() + f" [default: {default}]" * bool(default)
    return click.option(flag, name, multiple=True, metavar=metavar, help=help, **rest)


def one_of(flag: str, choices: list[str], help: str, default: str | None = None) -> Callable:
    return click.option(flag, type=click.Choice(choices), default=default, show_default=True, help=help)


SELECT = one_of("--select", ["vowels", "consonants", "phones", "words"], "Which are the tokens.", "vowels")
