"""F0 and formants by Praat, on the recipe of Chodroff et al. (2024): on all cores, cached by recording."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax.io._audio import header, read_audio
from rsajax.io._files import cache_key, read_cached, write_cached
from rsajax.io._progress import Skipped, progress_bar

WHOLE_SECONDS, EXCERPT_SECONDS = 120, 60  # a recording longer than the first is analysed in excerpts
MARGIN = 1  # seconds on either side of an excerpt's tokens
STEP = 0.005  # seconds between the readings of a median
LOUDNESS_SECONDS = 0.02
RECIPE = 1  # part of the cache key: raise it when a measurement changes its values
LOW_VOICE_F0, LOW_VOICE_CEILING, HIGH_VOICE_CEILING = 160.0, 5000.0, 5500.0
SEARCHED_CEILINGS = np.arange(4000.0, 7001, 250)
PARALLEL_BYTES = 4_000_000  # less audio than this is tracked before workers could start


@dataclass(frozen=True, kw_only=True)
class Tracker:
    """Settings of the formant tracker.

    ceiling: in Hz. Otherwise it is 5000 for a mean F0 under 160 Hz, and 5500 above: the F0 of each speaker in
        each recording for None, or over all of a known speaker's recordings for "speaker". With "search",
        each speaker gets the one, from 4000 to 7000, under which their vowels' categories are tightest.
    formants: how many to look for below the ceiling.
    window: in seconds.
    pre_emphasis: the frequency in Hz from which it applies.
    middle: the central share of a token over which the median is taken. 0 reads its midpoint.

    >>> Tracker(ceiling=5000, formants=4).window
    0.025
    """

    ceiling: float | str | None = None
    formants: float = 5
    window: float = 0.025
    pre_emphasis: float = 50
    middle: float = 0

    def __post_init__(self) -> None:
        limits = {"ceiling": (1000, 20_000), "formants": (2, 10), "window": (0.002, 0.2)}
        for name, (low, high) in (limits | {"pre_emphasis": (1, 1000), "middle": (0, 1)}).items():
            value, word = getattr(self, name), ', "speaker" or "search"' * (name == "ceiling")
            if word and value in (None, "speaker", "search"):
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


def _excerpts(audio: Path, spans: np.ndarray, least: float) -> Iterator[tuple[Any, np.ndarray]]:
    """Excerpts in the recording's own times, each with its tokens' rows. Each must last `least` seconds."""
    from parselmouth import Sound

    seconds, rate = header(audio)
    whole = seconds <= WHOLE_SECONDS
    blocks = np.zeros(len(spans)) if whole else spans.mean(axis=1) // EXCERPT_SECONDS
    for rows in (np.flatnonzero(blocks == block) for block in np.unique(blocks)):
        start = 0 if whole else max(0, spans[rows].min() - MARGIN)
        end = seconds if whole else spans[rows].max() + MARGIN
        samples = read_audio(audio, int(start * rate), None if whole else int(end * rate))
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


def measure_voice(audio: Path, spans: np.ndarray) -> np.ndarray:
    """[tokens + 1, 3]: sum of F0 over voiced frames, their count, prominence. The last row is the total."""
    values = np.zeros((len(spans) + 1, 3))
    with _praat():
        for sound, rows in _excerpts(audio, spans, 0.075):
            pitch = sound.to_pitch()
            f0 = pitch.selected_array["frequency"]
            running = np.cumsum(np.pad(np.column_stack([f0, f0 > 0]), ((1, 0), (0, 0))), axis=0)
            first, last = np.searchsorted(pitch.xs(), spans[rows]).T
            values[rows] = np.column_stack([running[last] - running[first], _prominence(sound, spans[rows])])
            values[-1, :2] += running[-1]
    return values


def measure_formants(audio: Path, spans: np.ndarray, ceilings: np.ndarray, tracker: Tracker) -> np.ndarray:
    """[tokens, 3]: F1, F2 and F3 in Hz, or NaN where none is found."""
    values = np.empty((len(spans), 3))
    with _praat(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN")
        for sound, rows in _excerpts(audio, spans, 3 * tracker.window):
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


def _ceilings(
    tokens: pd.DataFrame, voices: np.ndarray, wholes: np.ndarray, ceiling: float | str | None
) -> np.ndarray:
    """Each token's ceiling, from the sum and count of F0 [tokens, 2] in it and in its whole recording."""
    if isinstance(ceiling, float):
        return np.full(len(tokens), ceiling)
    pooled = (tokens["speaker"] != "") & (ceiling == "speaker")
    keys = [tokens["language"], tokens["speaker"], tokens["audio"].where(~pooled, "")]
    in_tokens = pd.DataFrame(voices, tokens.index).groupby(keys).transform("sum").to_numpy()
    alone = tokens.groupby("audio")["speaker"].transform("nunique").eq(1) & ~pooled
    total, count = np.where(alone.to_numpy()[:, None], wholes, in_tokens).T
    return np.where(total < LOW_VOICE_F0 * count, LOW_VOICE_CEILING, HIGH_VOICE_CEILING)


def _best_ceilings(tokens: pd.DataFrame, formants: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """From [ceilings, tokens, 3], by the spread of log F1 and F2 within categories (Escudero et al. 2009).

    Absolute deviations from the median resist outliers. A failed measurement counts as an octave off.
    A speaker with no repeated category keeps the usual ceiling.
    """
    speakers = [tokens["language"].to_numpy(), tokens["speaker"].to_numpy()]
    logs = pd.DataFrame(np.log(np.hstack(list(formants[..., :2]))))
    medians = logs.groupby([*speakers, tokens["label"].to_numpy()]).transform("median")
    misses = (logs - medians).abs().fillna(np.log(2)).groupby(speakers).transform("sum").to_numpy()
    costs = misses.reshape(len(tokens), -1, 2).sum(axis=2)
    repeats = tokens.duplicated(["language", "speaker", "label"]).groupby(speakers).transform("any")
    return np.where(repeats, SEARCHED_CEILINGS[costs.argmin(axis=1)], usual)


def measure_all_ceilings(audio: Path, spans: np.ndarray, tracker: Tracker) -> np.ndarray:
    """[ceilings × tokens, 3]"""
    trials = (np.full(len(spans), ceiling) for ceiling in SEARCHED_CEILINGS)
    return np.vstack([measure_formants(audio, spans, ceilings, tracker) for ceilings in trials])


def tracked(
    tokens: pd.DataFrame, corpus: Path, store: Path, tracker: Tracker, skipped: Skipped, progress: bool
) -> tuple[pd.DataFrame, int]:
    """The tokens that could be measured, with their values; and how many recordings had to be analysed."""
    from joblib import Parallel, delayed  # processes, because parselmouth holds the GIL

    recipe, computed = (RECIPE, version("praat-parselmouth")), set()

    def measured(
        kind: str, function: Callable, length: Callable[[int], int], arguments: Callable[[np.ndarray], tuple]
    ) -> list[np.ndarray]:
        """Each recording's cached result, of `length(tokens)` rows. A recording that fails is dropped."""
        nonlocal tokens
        spans, names = tokens[["start", "end"]].to_numpy(), tokens["recording"].to_numpy()
        jobs = {}
        for audio, rows in tokens.groupby("audio", sort=False).indices.items():
            rest = [arg.tolist() if isinstance(arg, np.ndarray) else asdict(arg) for arg in arguments(rows)]
            jobs[audio] = store / kind / f"{cache_key(names[rows[0]], recipe, rest)}.npy", rows
        missing = {
            audio: (path, rows)
            for audio, (path, rows) in jobs.items()
            if read_cached(path, (length(len(rows)), 3)) is None
        }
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

    voices = measured("pitch", measure_voice, lambda count: count + 1, lambda _: ())
    by_token = np.concatenate([voice[:-1] for voice in voices])
    wholes = np.concatenate([np.tile(voice[-1, :2], (len(voice) - 1, 1)) for voice in voices])
    ceilings = _ceilings(tokens, by_token[:, :2], wholes, tracker.ceiling)
    f0 = by_token[:, 0] / np.where(by_token[:, 1] > 0, by_token[:, 1], np.nan)
    tokens = tokens.assign(f0=f0, prominence=by_token[:, 2], ceiling=ceilings)
    settings = replace(tracker, ceiling=None)
    if tracker.ceiling == "search":
        trials = len(SEARCHED_CEILINGS)
        tried = measured("search", measure_all_ceilings, lambda count: count * trials, lambda _: (settings,))
        every = np.hstack([values.reshape(trials, -1, 3) for values in tried])
        tokens = tokens.assign(ceiling=_best_ceilings(tokens, every, tokens["ceiling"].to_numpy()))
        formants = [every[np.searchsorted(SEARCHED_CEILINGS, tokens["ceiling"]), np.arange(len(tokens))]]
    else:
        formants = measured("formants", measure_formants, int, lambda rows: (ceilings[rows], settings))
    f1, f2, f3 = np.concatenate(formants).T
    return tokens.assign(f1=f1, f2=f2, f3=f3).reset_index(drop=True), len(computed - skipped.keys())
