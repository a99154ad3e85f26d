"""A corpus's tokens through Praat, on all cores and cached by recording: first the voice, then formants."""

from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax.io._files import cache_key, read_array, write_array
from rsajax.io._progress import progress_bar
from rsajax.io._skipped import Skipped
from rsajax.speech._formants import Tracker, measure_formants, measure_voice

RECIPE = 1  # part of the cache key: raise it when a measurement changes its values
LOW_VOICE_F0, LOW_VOICE_CEILING, HIGH_VOICE_CEILING = 160.0, 5000.0, 5500.0
PARALLEL_BYTES = 2_000_000  # less audio than this is tracked before workers could start


def _attempt(function: Callable[..., np.ndarray], path: Path, *arguments: Any) -> str:
    try:
        write_array(path, function(*arguments))
    except ValueError as error:
        return str(error)
    return ""


def _ceilings(tokens: pd.DataFrame, voices: np.ndarray, wholes: np.ndarray, ceiling: Any) -> np.ndarray:
    """From the sum and count of F0 [tokens, 2] in each token, and in the whole of its recording."""
    if isinstance(ceiling, float):
        return np.full(len(tokens), ceiling)
    pooled = (tokens["speaker"] != "") & (ceiling == "speaker")
    keys = [tokens["language"], tokens["speaker"], tokens["audio"].where(~pooled, "")]
    own = pd.DataFrame(voices, tokens.index).groupby(keys).transform("sum").to_numpy()
    alone = tokens.groupby("audio")["speaker"].transform("nunique").eq(1) & ~pooled
    total, count = np.where(alone.to_numpy()[:, None], wholes, own).T
    return np.where(total < LOW_VOICE_F0 * count, LOW_VOICE_CEILING, HIGH_VOICE_CEILING)


def tracked(
    tokens: pd.DataFrame, corpus: Path, store: Path, tracker: Tracker, skipped: Skipped, progress: bool
) -> tuple[pd.DataFrame, int]:
    """The tokens that could be measured, with their values; and how many recordings had to be analysed."""
    from joblib import Parallel, delayed  # processes, because parselmouth holds the GIL

    recipe, computed = (RECIPE, version("praat-parselmouth")), set()

    def measured(kind: str, function: Callable, arguments: Callable[[np.ndarray], tuple]) -> list[np.ndarray]:
        """One array for each recording. Those that fail leave the tokens."""
        nonlocal tokens
        spans, names = tokens[["start", "end"]].to_numpy(), tokens["recording"].to_numpy()
        jobs = {}
        for audio, rows in tokens.groupby("audio", sort=False).indices.items():
            rest = [own.tolist() if isinstance(own, np.ndarray) else asdict(own) for own in arguments(rows)]
            jobs[audio] = store / kind / f"{cache_key(names[rows[0]], recipe, rest)}.npy", rows
        missing = {audio: job for audio, job in jobs.items() if read_array(job[0]) is None}
        workers = -1 if sum((corpus / audio).stat().st_size for audio in missing) > PARALLEL_BYTES else 1
        reasons = Parallel(workers, return_as="generator")(
            delayed(_attempt)(function, path, corpus / audio, spans[rows], *arguments(rows))
            for audio, (path, rows) in missing.items()
        )
        with progress_bar(kind, len(missing), "files", progress) as bar:
            for audio, reason in zip(missing, reasons, strict=True):
                skipped.add(audio, reason) if reason else computed.add(audio)
                bar.update()
        tokens = tokens[~tokens["audio"].isin(skipped)]
        if tokens.empty:
            raise ValueError(f"none of the audio in {corpus} could be used")
        return [np.load(jobs[audio][0]) for audio in tokens["audio"].unique()]

    voices = measured("pitch", measure_voice, lambda _: ())
    own = np.concatenate([voice[:-1] for voice in voices])
    wholes = np.concatenate([np.tile(voice[-1, :2], (len(voice) - 1, 1)) for voice in voices])
    ceilings = _ceilings(tokens, own[:, :2], wholes, tracker.ceiling)
    f0 = own[:, 0] / np.where(own[:, 1] > 0, own[:, 1], np.nan)
    tokens = tokens.assign(f0=f0, prominence=own[:, 2], ceiling=ceilings)
    settings = replace(tracker, ceiling=None)
    f1, f2, f3 = np.concatenate(
        measured("formants", measure_formants, lambda rows: (ceilings[rows], settings))
    ).T
    return tokens.assign(f1=f1, f2=f2, f3=f3).reset_index(drop=True), len(computed - skipped.keys())
