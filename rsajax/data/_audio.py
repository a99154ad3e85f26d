"""Audio, as one channel of floats."""

from pathlib import Path
from typing import Any

import numpy as np

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg")
MOST_CHANNELS = 8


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


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """Samples and their rate. The caller names the file in any error."""
    import soundfile

    try:
        with path.open("rb") as file:
            samples, rate = soundfile.read(file, dtype="float64")
    except (soundfile.LibsndfileError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error.error_string
        raise ValueError(f"cannot read the audio: {reason}") from None
    return as_mono(samples), rate
