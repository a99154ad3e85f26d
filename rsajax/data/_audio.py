"""Audio, as one channel of floats."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg")
MOST_CHANNELS = 8
BLOCK = 2**20  # samples decoded at a time


def as_mono(waveform: Any) -> np.ndarray:
    """Samples as float64. Channels, on either axis, are averaged; integers are scaled to ±1."""
    samples = np.asarray(waveform)
    if samples.size == 0:
        raise ValueError("the audio has no samples")
    channels = {1: 1, 2: min(samples.shape, default=0)}.get(samples.ndim, np.inf)
    if samples.dtype.kind not in "fi" or channels > MOST_CHANNELS:
        raise ValueError(
            f"a waveform is [samples] or [samples, channels], not {samples.dtype} {samples.shape}"
        )
    scale = 1 if samples.dtype.kind == "f" else -float(np.iinfo(samples.dtype).min)
    if samples.ndim == 2:
        samples = samples.mean(axis=int(np.argmin(samples.shape)), dtype=np.float64)
    if not np.isfinite(samples).all():
        raise ValueError("the audio has non-finite samples")
    return samples.astype(np.float64) / scale


def resampled(blocks: Iterable[np.ndarray], rate: float, new_rate: float) -> np.ndarray:
    """Consecutive blocks of one channel, as float32 at the new rate."""
    import soxr

    if rate != new_rate:
        stream = soxr.ResampleStream(rate, new_rate, 1, "float64")
        blocks = (stream.resample_chunk(block, last=not len(block)) for block in chain(blocks, [np.empty(0)]))
    return np.concatenate([block.astype(np.float32) for block in blocks])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            yield sound
    except (soundfile.LibsndfileError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error.error_string
        raise ValueError(f"cannot read the audio: {reason}") from None


def _blocks(sound: Any) -> Iterator[np.ndarray]:
    block = sound.read(BLOCK, always_2d=True)
    yield as_mono(block.mean(axis=1))
    while len(block := sound.read(BLOCK, always_2d=True)):
        yield as_mono(block.mean(axis=1))


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """Samples and their rate. The caller names the file in any error."""
    with _opened(path) as sound:
        return np.concatenate(list(_blocks(sound))), sound.samplerate


def read_resampled(path: Path, rate: int) -> np.ndarray:
    """Without ever holding the recording at its own rate."""
    with _opened(path) as sound:
        return resampled(_blocks(sound), sound.samplerate, rate)


def duration(path: Path) -> float:
    """In seconds, from the header; 0 if that cannot be read."""
    with suppress(ValueError), _opened(path) as sound:
        return sound.frames / sound.samplerate
    return 0
