"""What the tokens command says."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click

from rsajax.encoders._extract import Extracted
from rsajax.speech._collect import Collected, collect_tokens


def listing(title: str, counts: dict[Any, int]) -> str:
    items = ", ".join(f"{label}\0({count:,})" for label, count in counts.items())
    return fill(f"{title}: {items}", 110, subsequent_indent="  ", break_on_hyphens=False).replace("\0", " ")


def work_text(done: Collected | Extracted) -> str:
    return f"recordings: {done.computed:,} computed, {done.cached:,} cached, {len(done.skipped):,} skipped"


def run_tokens(corpus: Path, store: Path, **options: Any) -> None:
    done = collect_tokens(corpus, store, **options)
    tokens = done.tokens
    failed = tokens[["f1", "f2"]].isna().any(axis=1).sum()
    click.echo(f"{store}: {len(tokens):,} tokens, {failed:,} of them without formants; {work_text(done)}")
    click.echo(listing("Vowels", tokens["label"].value_counts().sort_index().to_dict()))
    if done.other_labels:
        click.echo(listing("Not taken as vowels", done.other_labels))
