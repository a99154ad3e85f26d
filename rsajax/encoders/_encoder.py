"""What every encoder offers, and how its frames become a token's features."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from rsajax.data._audio import as_mono


class Frames(NamedTuple):
    values: np.ndarray  # [layers, frames, d], float32
    times: np.ndarray  # each frame's centre, in seconds


class Encoder(ABC):
    name: str
    rate: int  # the sampling rate it listens at
    description: dict[str, Any]  # everything that determines its frames, as JSON values

    def __repr__(self) -> str:
        return f"<Encoder {self.name}>"

    def frames(self, waveform: Any, rate: float) -> Frames:
        """Every layer's frames for raw samples at any rate. Channels are averaged."""
        import soxr

        if not isinstance(rate, int | float | np.number) or not 1000 <= rate <= 1_000_000:
            raise ValueError(f"rate must be a sampling rate in Hz, not {rate!r}")
        samples = as_mono(waveform)
        return self._frames(samples if rate == self.rate else soxr.resample(samples, rate, self.rate))

    @abstractmethod
    def _frames(self, samples: np.ndarray) -> Frames: ...

    def _check_length(self, samples: np.ndarray, least: int, most: float = np.inf) -> None:
        if not least <= len(samples) <= most:
            limit = (
                f"at least {least / self.rate:g}" if len(samples) < least else f"at most {most / self.rate:g}"
            )
            raise ValueError(
                f"the audio lasts {len(samples) / self.rate:g} s, and {self.name} takes {limit} s"
            )


def pool(frames: Frames, spans: np.ndarray) -> np.ndarray:
    """[layers, tokens, d]: the mean of the frames centred in each [start, end), or else the nearest one."""
    # Rounding keeps a frame that falls on a boundary from changing sides with how the time was written.
    firsts, lasts = np.searchsorted(frames.times.round(9), spans.round(9)).T
    means = []
    for first, last, middle in zip(firsts, lasts, spans.mean(axis=1), strict=True):
        rows = slice(first, last) if last > first else [np.argmin(np.abs(frames.times - middle))]
        means.append(frames.values[:, rows].mean(axis=1, dtype=np.float64))
    return np.stack(means, axis=1).astype(np.float32)
