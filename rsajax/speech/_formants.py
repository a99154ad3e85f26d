"""F0 and formants by Praat, on the recipe of Chodroff et al. (2024): on all cores, cached by recording."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax._threads import core_count
from rsajax.arrays._checks import quote
from rsajax.io._audio import MEAN, header, read_audio
from rsajax.io._files import cache_key, read_cached, write_cached
from rsajax.io._progress import Skipped, progress_bar
from rsajax.speech._ceilings import (
    FORMANTS,
    SEARCHED_CEILINGS,
    doubtful,
    improved,
    mean_f0,
    tightest,
    usual_ceilings,
    voices,
)

WHOLE_SECONDS, EXCERPT_SECONDS = 120, 60  # a recording longer than the first is analysed in excerpts
MARGIN = 1  # seconds on either side of an excerpt's tokens
STEP = 0.005  # seconds between the readings of a median
LOUDNESS_SECONDS = 0.02
RECIPE = 1  # part of the cache key: raise it when a measurement changes its values
RULES = "auto", "recording", "speaker", "search"
PARALLEL_BYTES = 4_000_000  # less audio than this is tracked before workers could start


@dataclass(frozen=True, kw_only=True)
class Tracker:
    """Settings of the formant tracker.

    ceiling: in Hz, or by a rule. "recording", or None, is 5000 where a speaker's mean F0 in the recording is
        under 160 Hz, and else 5500. "speaker" takes that mean over all of a known speaker's recordings.
        "search" gives each speaker the one, from 4000 to 7000, under which their categories are tightest.
        "auto" is "recording", with a search wherever that gives impossible vowels.
    formants: how many to look for below the ceiling.
    window: in seconds.
    pre_emphasis: the frequency in Hz from which it applies.
    middle: the central share of a token over which the median is taken. 0 reads its midpoint.

    >>> Tracker(ceiling=5000, formants=4).window
    0.025
    """

    ceiling: float | str | None = "auto"
    formants: float = 5
    window: float = 0.025
    pre_emphasis: float = 50
    middle: float = 0

    def __post_init__(self) -> None:
        if self.ceiling is None:
            object.__setattr__(self, "ceiling", "recording")
        limits = {"ceiling": (1000, 20_000), "formants": (2, 10), "window": (0.002, 0.2)}
        for name, (low, high) in (limits | {"pre_emphasis": (1, 1000), "middle": (0, 1)}).items():
            value, word = getattr(self, name), f", or one of {quote(RULES)}" * (name == "ceiling")
            if word and value in RULES:
                continue
            if not isinstance(value, int | float | np.number) or not low <= value <= high:
                raise ValueError(f"the tracker's {name} must be from {low} to {high}{word}, not {value!r}")
            object.__setattr__(self, name, float(value))  # so that 5 and 5.0 share a cache entry


@contextmanager
def _praat() -> Iterator[None]:
    from parselmouth import PraatError

    try:
        yield
    except PraatError as error:
        raise ValueError(f"Praat cannot analyse it: {' '.join(str(error).split())}") from None


def _excerpts(
    audio: Path, spans: np.ndarray, channels: np.ndarray, least: float
) -> Iterator[tuple[Any, np.ndarray]]:
    """Excerpts in the recording's own times, each with its tokens' rows. Each must last `least` seconds."""
    from parselmouth import Sound

    seconds, rate = header(audio)
    whole = seconds <= WHOLE_SECONDS
    blocks = np.zeros(len(spans)) if whole else spans.mean(axis=1) // EXCERPT_SECONDS
    for block, channel in sorted(set(zip(blocks, channels, strict=True))):
        rows = np.flatnonzero((blocks == block) & (channels == channel))
        start = 0 if whole else max(0, spans[rows].min() - MARGIN)
        end = seconds if whole else spans[rows].max() + MARGIN
        samples = read_audio(audio, int(start * rate), None if whole else int(end * rate), channel)
        if (int(start * rate) + len(samples)) / rate < min(end, seconds) - 0.1:
            raise ValueError("the audio is cut short")
        if (sound := Sound(samples, rate, int(start * rate) / rate)).duration < least:
            raise ValueError(f"at {sound.duration:.3f} s the audio is too short to track formants")
        yield sound, rows


def _prominence(sound: Any, spans: np.ndarray) -> np.ndarray:
    """For each token, the share of the sound outside all tokens that is quieter than its middle."""
    step = int(LOUDNESS_SECONDS * sound.sampling_frequency)
    levels = sound.values[0, : sound.n_samples // step * step].reshape(-1, step).std(axis=1)
    frames = np.clip((spans - sound.xmin) * sound.sampling_frequency // step, 0, len(levels) - 1).astype(int)
    outside = np.ones(len(levels), bool)
    for first, last in frames:
        outside[first : last + 1] = False
    others = np.sort(levels[outside])
    return np.searchsorted(others, levels[frames.sum(axis=1) // 2]) / (len(others) or np.nan)


def measure_voice(audio: Path, spans: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """[tokens + 1, 3]: sum of F0 over voiced frames, their count, prominence. The last row is the total."""
    values = np.zeros((len(spans) + 1, 3))
    with _praat():
        for sound, rows in _excerpts(audio, spans, channels, 0.075):
            pitch = sound.to_pitch()
            f0 = pitch.selected_array["frequency"]
            running = np.cumsum(np.pad(np.column_stack([f0, f0 > 0]), ((1, 0), (0, 0))), axis=0)
            first, last = np.searchsorted(pitch.xs(), spans[rows]).T
            values[rows] = np.column_stack([running[last] - running[first], _prominence(sound, spans[rows])])
            values[-1, :2] += running[-1]
    return values


def measure_formants(
    audio: Path, spans: np.ndarray, channels: np.ndarray, ceilings: np.ndarray, tracker: Tracker
) -> np.ndarray:
    """[tokens, 3]: F1, F2 and F3 in Hz, or NaN where none is found."""
    values = np.empty((len(spans), 3))
    with _praat(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN")
        for sound, rows in _excerpts(audio, spans, channels, 3 * tracker.window):
            for ceiling in np.unique(ceilings[rows]):
                track = sound.to_formant_burg(
                    None, tracker.formants, ceiling, tracker.window, tracker.pre_emphasis
                )
                for row in rows[ceilings[rows] == ceiling]:
                    reach = int(tracker.middle * np.ptp(spans[row]) / 2 / STEP + 1e-9)
                    times = spans[row].mean() + STEP * np.arange(-reach, reach + 1)
                    readings = [[track.get_value_at_time(k, time) for k in (1, 2, 3)] for time in times]
                    values[row] = np.nanmedian(readings, axis=0) if reach else readings[0]
    return values


def _attempt(function: Callable[..., np.ndarray], path: Path, *arguments: Any) -> str:
    try:
        write_cached(path, function(*arguments))
    except ValueError as error:
        return str(error)
    return ""


def measure_all_ceilings(
    audio: Path, spans: np.ndarray, channels: np.ndarray, tracker: Tracker
) -> np.ndarray:
    """[ceilings × tokens, 3]"""
    trials = (np.full(len(spans), ceiling) for ceiling in SEARCHED_CEILINGS)
    return np.vstack([measure_formants(audio, spans, channels, ceilings, tracker) for ceilings in trials])


def tracked(
    tokens: pd.DataFrame, corpus: Path, store: Path, tracker: Tracker, skipped: Skipped, progress: bool
) -> tuple[pd.DataFrame, int]:
    """The tokens that could be measured, with their values; and how many recordings had to be analysed."""
    from joblib import Parallel, delayed  # processes, because parselmouth holds the GIL

    recipe, computed = (RECIPE, version("praat-parselmouth")), set()
    settings = asdict(tracker) | {"ceiling": None}  # the key has each token's own

    def measured(
        tokens: pd.DataFrame,
        kind: str,
        function: Callable[..., np.ndarray],
        length: Callable[[int], int],
        arguments: Callable[[np.ndarray], tuple],
    ) -> tuple[pd.DataFrame, list[np.ndarray]]:
        """The tokens of the recordings that did not fail, and each one's result, of `length(tokens)` rows."""
        spans, names = tokens[["start", "end"]].to_numpy(), tokens["recording"].to_numpy()
        channels = tokens.reindex(columns=["channel"], fill_value=MEAN)["channel"].to_numpy()
        jobs = {}
        for audio, rows in tokens.groupby("audio", sort=False).indices.items():
            rest = [arg.tolist() if isinstance(arg, np.ndarray) else settings for arg in arguments(rows)]
            jobs[audio] = store / kind / f"{cache_key(names[rows[0]], recipe, rest)}.npy", rows
        missing = {
            audio: (path, rows)
            for audio, (path, rows) in jobs.items()
            if read_cached(path, (length(len(rows)), 3)) is None
        }
        is_large = sum((corpus / audio).stat().st_size for audio in missing) > PARALLEL_BYTES
        reasons = Parallel(core_count() if is_large else 1, return_as="generator")(
            delayed(_attempt)(function, path, corpus / audio, spans[rows], channels[rows], *arguments(rows))
            for audio, (path, rows) in missing.items()
        )
        with progress_bar(kind, len(missing), "files", progress) as bar:
            for audio, reason in zip(missing, reasons, strict=True):
                skipped.add(audio, reason) if reason else computed.add(audio)
                bar.update()
        tokens = tokens[~tokens["audio"].isin(skipped)]
        if tokens.empty:
            raise ValueError(f"none of the audio in {corpus} could be used")
        return tokens, [np.load(jobs[audio][0]) for audio in tokens["audio"].unique()]

    def searched(tokens: pd.DataFrame) -> pd.DataFrame:
        trials = len(SEARCHED_CEILINGS)
        tokens, tried = measured(
            tokens, "search", measure_all_ceilings, lambda count: count * trials, lambda _: (tracker,)
        )
        return tightest(tokens, np.hstack([values.reshape(trials, -1, 3) for values in tried]))

    tokens, pitches = measured(tokens, "pitch", measure_voice, lambda count: count + 1, lambda _: ())
    total, count, prominence = np.concatenate([pitch[:-1] for pitch in pitches]).T
    in_tokens = np.column_stack([total, count])
    in_recordings = np.concatenate([np.tile(pitch[-1, :2], (len(pitch) - 1, 1)) for pitch in pitches])
    f0 = mean_f0(tokens, in_tokens, in_recordings, over_recordings=tracker.ceiling == "speaker")
    ceilings = np.full(len(f0), tracker.ceiling) if isinstance(tracker.ceiling, float) else usual_ceilings(f0)
    tokens = tokens.assign(f0=total / np.where(count > 0, count, np.nan), prominence=prominence)
    tokens = tokens.assign(ceiling=ceilings, searched=False, voice=voices(tokens, f0))
    if tracker.ceiling == "search":
        tokens = searched(tokens)
    else:
        tokens, values = measured(
            tokens, "formants", measure_formants, int, lambda rows: (ceilings[rows], tracker)
        )
        tokens = tokens.assign(**dict(zip(FORMANTS, np.concatenate(values).T, strict=True)))
    if tracker.ceiling == "auto" and (wanted := doubtful(tokens)).any():
        # Whole recordings, since that is how measurements are cached.
        again = searched(tokens[tokens["audio"].isin(tokens["audio"][wanted])])
        tokens = improved(tokens[~tokens["audio"].isin(skipped)], again[wanted[again.index]])
    return tokens.drop(columns="voice").reset_index(drop=True), len(computed - skipped.keys())
