"""From a corpus to a store's tokens, with formants cached by recording."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from rsajax.data._files import cache_key, checksum, read_array, write_array
from rsajax.data._folder import Folder
from rsajax.data._progress import progress_bar
from rsajax.data._skipped import Skipped
from rsajax.data._store import store_folder, tokens_path, write_tokens
from rsajax.measures._checks import quote
from rsajax.speech._corpus import find_recordings, read_phones
from rsajax.speech._formants import Tracker, measure

RECIPE = 1  # part of the cache key: raise it when `measure` changes its values
COLUMNS = [
    "token",
    "label",
    "audio",
    "start",
    "end",
    "speaker",
    "f1",
    "f2",
    "ceiling",
    "checksum",
    "recording",
    "row",
]
PARALLEL_BYTES = 2_000_000  # less audio than this is tracked before workers could start


@dataclass(frozen=True)
class Collected:
    """What `collect_tokens` did."""

    tokens: pd.DataFrame
    computed: int  # recordings whose formants were tracked
    cached: int  # recordings whose formants were already there
    skipped: dict[str, str]  # file to reason
    other_labels: dict[str, int]  # phone labels not taken as vowels, with their counts


def collect_tokens(
    corpus: str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    tracker: Tracker | None = None,
    tier: str | None = None,
    strict: bool = False,
    progress: bool = True,
) -> Collected:
    """Write the vowel tokens of a corpus, with their formants, to a store, or bring the store up to date.

    The corpus is a folder of audio files with TextGrids beside them. `tier` names the phone tier where it
    has no usual name. A bad file is skipped with a warning, or stops the run if `strict`.
    """
    corpus, folder, tracker = Path(corpus).expanduser().resolve(), store_folder(store), tracker or Tracker()
    if not corpus.is_dir():
        raise ValueError(f"the corpus {corpus} is not a folder")
    folder.check_writable()
    skipped, others = Skipped(strict), Counter[str]()
    recordings = dict(_read_vowels(corpus, tier, skipped, others, progress))
    if not recordings:
        found = f"; its phone labels are {quote(others, 30)}" if others else ""
        raise ValueError(f"no ARPAbet or IPA vowels could be read from {corpus}{found}")

    settings = {**asdict(tracker), "recipe": RECIPE, "parselmouth": version("praat-parselmouth")}
    paths = {
        audio: folder.path / "formants" / f"{cache_key(vowels['recording'].iloc[0], settings)}.npy"
        for audio, vowels in recordings.items()
    }
    with folder.writing():
        _check_same_corpus(folder, corpus, recordings)
        missing = {audio: vowels for audio, vowels in recordings.items() if read_array(paths[audio]) is None}
        for audio, outcome in _track(corpus, missing, tracker, progress):
            if isinstance(outcome, ValueError):
                skipped.add(audio, outcome)
                del recordings[audio]
            else:
                write_array(paths[audio], outcome)
        if not recordings:
            raise ValueError(f"none of the audio in {corpus} could be used")
        tokens = pd.concat(recordings.values(), ignore_index=True)
        tokens[["f1", "f2", "ceiling"]] = np.concatenate([np.load(paths[audio]) for audio in recordings])
        tokens = tokens[COLUMNS]
        tokens.attrs = {"corpus": str(corpus), "tracker": settings}
        write_tokens(folder, tokens)
    computed = len(recordings.keys() & missing.keys())
    return Collected(tokens, computed, len(recordings) - computed, dict(skipped), dict(others.most_common()))


def _read_vowels(
    corpus: Path, tier: str | None, skipped: Skipped, others: Counter[str], progress: bool
) -> Iterator[tuple[str, pd.DataFrame]]:
    found = list(find_recordings(corpus, skipped))
    with progress_bar("alignments", len(found), "files", progress) as bar:
        for audio, grid in found:
            bar.update()
            try:
                phones = read_phones(corpus / grid, tier)
                digest = checksum(corpus / audio)
            except ValueError as error:
                skipped.add(grid.as_posix(), error)
                continue
            except OSError as error:
                skipped.add(audio, f"cannot read the audio: {error.strerror}")
                continue
            others.update(phones["label"][~phones["vowel"]])
            vowels = phones[phones["vowel"]]
            if len(vowels):
                # Labels are no part of the key, so relabelling a vowel recomputes nothing.
                key = cache_key(digest, vowels[["start", "end"]].to_numpy().tolist())
                names = [f"{audio}#{number}" for number in range(len(vowels))]
                yield (
                    audio,
                    vowels.assign(
                        token=names, audio=audio, checksum=digest, recording=key, row=range(len(vowels))
                    ),
                )


def _check_same_corpus(folder: Folder, corpus: Path, recordings: dict[str, pd.DataFrame]) -> None:
    """A corpus may move or change, but a slip of the hand must not replace it with another."""
    try:
        earlier = pd.read_parquet(tokens_path(folder), columns=["checksum"])
    except (OSError, ValueError):
        return
    digests = [vowels["checksum"].iloc[0] for vowels in recordings.values()]
    if earlier.attrs["corpus"] != str(corpus) and not earlier["checksum"].isin(digests).any():
        raise ValueError(
            f"{folder.path} holds another corpus, {earlier.attrs['corpus']}; choose another folder"
        )


def _attempt(audio: Path, spans: np.ndarray, tracker: Tracker) -> np.ndarray | ValueError:
    try:
        return measure(audio, spans, tracker)
    except ValueError as error:
        return error


def _track(
    corpus: Path, recordings: dict[str, pd.DataFrame], tracker: Tracker, progress: bool
) -> Iterator[tuple[str, np.ndarray | ValueError]]:
    """In processes, because parselmouth holds the GIL."""
    from joblib import Parallel, delayed

    size = sum((corpus / audio).stat().st_size for audio in recordings)
    outcomes = Parallel(n_jobs=-1 if size > PARALLEL_BYTES else 1, return_as="generator")(
        delayed(_attempt)(corpus / audio, vowels[["start", "end"]].to_numpy(), tracker)
        for audio, vowels in recordings.items()
    )
    with progress_bar("formants", len(recordings), "files", progress) as bar:
        for item in zip(recordings, outcomes, strict=True):
            bar.update()
            yield item
