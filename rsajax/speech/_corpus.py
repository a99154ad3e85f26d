"""A folder of recordings with TextGrids beside them, as vowel tokens."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rsajax.data._audio import AUDIO_SUFFIXES
from rsajax.data._skipped import Skipped
from rsajax.measures._checks import quote
from rsajax.speech._alignment import read_intervals
from rsajax.speech._vowels import vowels_among

PHONE_TIERS = "phones?|phonemes?|segments?"


def find_recordings(corpus: Path, skipped: Skipped) -> Iterator[tuple[str, Path]]:
    """Each recording's path within the corpus, with its TextGrid."""
    audio, grids = defaultdict(list), {}
    for path in sorted(path.relative_to(corpus) for path in corpus.rglob("*")):
        if any(part.startswith(".") for part in path.parts):
            continue  # such as the ._ files that macOS leaves in archives
        if path.suffix.lower() in AUDIO_SUFFIXES:
            audio[path.with_suffix("")].append(path)
        elif path.suffix.lower() == ".textgrid":
            grids[path.with_suffix("")] = path
    if not audio.keys() & grids.keys():
        raise ValueError(
            f"{corpus} has {len(audio)} recordings and {len(grids)} TextGrids, and no pair of them; "
            "each recording needs a TextGrid of the same name beside it"
        )
    for stem in sorted(audio.keys() | grids.keys()):
        paths = sorted(audio[stem], key=lambda path: AUDIO_SUFFIXES.index(path.suffix.lower()))
        for other in paths[1:]:
            skipped.add(other.as_posix(), f"{paths[0].name} has the same name, and is used instead")
        if not paths:
            skipped.add(grids[stem].as_posix(), "it has no audio beside it")
        elif stem not in grids:
            skipped.add(paths[0].as_posix(), f"its alignment, {stem.name}.TextGrid, is missing")
        else:
            yield paths[0].as_posix(), grids[stem]


def read_phones(grid: Path, tier: str | None) -> pd.DataFrame:
    """The labelled intervals of the phone tiers: label, start, end, speaker, and whether it is a vowel.

    A tier named "<speaker> - phones" gives the speaker; otherwise the file's folder does.
    """
    intervals = read_intervals(grid)
    pattern = re.compile(f"(?:(.+) - )?(?:{PHONE_TIERS if tier is None else re.escape(tier)})", re.IGNORECASE)
    names = intervals["tier"].unique().tolist()
    speakers = {name: found[1] or grid.parent.name for name in names if (found := pattern.fullmatch(name))}
    if not speakers or len(set(speakers.values())) < len(speakers):
        raise ValueError(
            f"it has {'more than one' if speakers else 'no'} phone tier among {quote(names)}; "
            "name one with --tier"
        )
    phones = intervals[intervals["tier"].isin(speakers) & (intervals["label"] != "")]
    phones = phones.assign(
        speaker=phones["tier"].map(speakers), vowel=phones["label"].isin(vowels_among(phones["label"]))
    )
    if phones.duplicated(["speaker", "start", "end"]).any():
        raise ValueError("it has two phone tiers of one name, or lists an interval twice")
    return phones.drop(columns="tier").sort_values("start", kind="stable")
