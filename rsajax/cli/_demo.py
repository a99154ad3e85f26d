"""The demo: a whole study, on synthetic speech."""

import warnings
from pathlib import Path
from typing import Any

import click

from rsajax.cli._study_commands import run_study
from rsajax.encoders._load import architectures
from rsajax.io._folder import Folder
from rsajax.speech._synthetic import LANGUAGES, speak

CAVEAT = "The speech is synthetic, from Praat's synthesiser. These numbers say nothing about human speech."
STUDY: dict[str, Any] = {"title": "The rsajax demo", "note": CAVEAT, "folders": "languages"}
STUDY |= {"controls": False, "sizes": [4, 6], "subsets": 2000, "draws": 10}


def run_demo(out: Path, model: str) -> None:
    with Folder(out, "demo", 1).writing():
        click.echo(f"{CAVEAT}\n")
        try:
            models = [model, f"{model}:untrained"] if architectures([model]) else [model]
        except ValueError as error:
            warnings.warn(f"{error}\nGoing on with mfcc in its place.", stacklevel=1)
            models = ["mfcc"]
        for language in LANGUAGES:
            speak(language, out / "speech" / language)
        run_study(STUDY | {"corpora": [out / "speech"], "models": models}, out / "study")
