"""The demo: the three commands in turn, on synthetic speech."""

import warnings
from pathlib import Path

import click

from rsajax.cli._extract import run_extract
from rsajax.cli._sweep import Request, run_sweep
from rsajax.cli._tokens import run_tokens
from rsajax.data._folder import Folder
from rsajax.encoders._load import load_encoder
from rsajax.speech._synthetic import LANGUAGES, speak

CAVEAT = "The speech is synthetic, from Praat's synthesiser. These numbers say nothing about human speech."


def run_demo(out: Path, model: str) -> None:
    with Folder(out, "demo", 1).writing():
        click.echo(CAVEAT)
        encoders = [load_encoder("logmel")]
        try:
            encoders[:0] = [load_encoder(model), load_encoder(f"{model}:untrained")]
        except ValueError as error:
            warnings.warn(
                f"{error}\nGoing on with logmel alone, so there will be scores but no gap.", stacklevel=1
            )
        for language in LANGUAGES:
            corpus, store, run = (out / language / part for part in ("corpus", "store", "run"))
            click.echo(f"\n== {language} (synthetic) ==")
            speak(language, corpus)
            run_tokens(corpus, store)
            for encoder in encoders:
                run_extract(store, encoder)
            names = tuple(encoder.name for encoder in encoders)
            note = f": synthetic {language}"
            run_sweep(
                Request(store=store, systems=names, sizes=(6,), subsets="2000", draws=30, out=run, note=note)
            )
        click.echo(f"\n{CAVEAT}")
