"""What the images command says."""

from pathlib import Path
from typing import Any

import click

from rsajax.vision._collect import collect_images


def run_images(folder: Path, store: Path, **options: Any) -> None:
    done = collect_images(folder, store, **options)
    tokens, lacking = done.tokens, done.tokens[done.factors].isna().any(axis=1).sum()
    click.echo(
        f"{store}: {len(tokens):,} images in {tokens['label'].nunique():,} categories; "
        f"{lacking:,} lack a factor, {len(done.skipped):,} skipped"
    )
    click.echo(
        f"The reference is {', '.join(done.factors)}, in the units of the table."
        if done.factors
        else "The table has no factors, so a sweep needs --reference FILE."
    )
