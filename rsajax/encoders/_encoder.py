"""What every encoder offers, and how its frames become a token's features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rsajax.io._audio import RATES, as_mono, resampled

WINDOW_SECONDS = 30  # Whisper's limit; and attention's memory grows with the square of the length
CONTEXT = 1 / 6  # of a window: what a frame has on either side at least, unless the recording ends


class Frames(NamedTuple):
    values: np.ndarray  # [layers, frames, d], float32
    times: np.ndarray  # each frame's centre, in seconds


class Window(NamedTuple):
    """Part of a recording that is heard at once. It answers for the times in [begins, ends)."""

    samples: np.ndarray
    start: float
    begins: float
    ends: float

    def owns(self, times: np.ndarray) -> np.ndarray:
        return (self.begins <= times.round(9)) & (times.round(9) < self.ends)


Heard = tuple[np.ndarray, np.ndarray]  # a window's samples, and its tokens' spans [tokens, 2] within it


class Encoder(ABC):
    name: str
    medium = "audio"
    rate: int  # the sampling rate it listens at
    layers: int
    width: int
    description: dict[str, Any]  # everything that determines its frames, as JSON values

    # In samples: windows start at multiples of the hop; the least that it hears, and the most.
    _hop, _least, _most = 1, 1, np.inf

    def __repr__(self) -> str:
        return f"<Encoder {self.name}: {self.layers} layers of width {self.width}>"

    def features(self, image: Any) -> np.ndarray:
        """Every layer's features [layers, d] for an image: a path, a Pillow image or an array."""
        raise ValueError(f"{self.name} takes audio, not images; call its `frames`")

    def frames(self, waveform: Any, rate: float) -> Frames:
        """Every layer's frames for raw samples at any rate. Channels are averaged."""
        if not isinstance(rate, int | float | np.number) or not RATES[0] <= rate <= RATES[1]:
            raise ValueError(f"rate must be a sampling rate in Hz, not {rate!r}")
        parts = []
        for window in self._windows(resampled([as_mono(waveform)], rate, self.rate)):
            values, times = self._frames(window.samples)
            own = window.owns(times + window.start)
            parts.append((values[:, own], times[own] + window.start))
        return Frames(
            *(np.concatenate(own, axis) for own, axis in zip(zip(*parts, strict=True), (1, 0), strict=True))
        )

    def _windows(self, samples: np.ndarray) -> list[Window]:
        """As few as will do, evenly spread. Two meet in the middle of their overlap."""
        if len(samples) < self._least:
            raise ValueError(
                f"the audio lasts {len(samples) / self.rate:g} s, "
                f"and {self.name} takes at least {self._least / self.rate:g} s"
            )
        length = int(min(self._most, WINDOW_SECONDS * self.rate))
        spare = max(0, len(samples) - length)
        count = 1 + int(np.ceil(spare / (length * (1 - 2 * CONTEXT))))
        starts = np.linspace(0, -(-spare // self._hop), count).round().astype(int) * self._hop
        meetings = [-np.inf, *((starts[1:] + starts[:-1] + length) / 2 / self.rate).round(9), np.inf]
        return [
            Window(samples[start : start + length], start / self.rate, *meetings[number : number + 2])
            for number, start in enumerate(starts)
        ]

    @abstractmethod
    def _frames(self, samples: np.ndarray) -> Frames:
        """Of one window."""

    def _batching(self, samples: int) -> tuple[int, int]:
        """Windows with the same answer can be heard together, as many as its second number."""
        return 0, 1

    def _pooled(self, batch: Sequence[Heard], layers: Sequence[int]) -> list[np.ndarray]:
        """For each window, its tokens' features [layers, tokens, d]."""
        return [pool(self._frames(samples), spans)[list(layers)] for samples, spans in batch]


def frame_ranges(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """[tokens, 2]: the run of frames centred in each [start, end), or else the one nearest its middle."""
    # Rounding keeps a frame that falls on a boundary from changing sides with how the time was written.
    ranges = np.searchsorted(times.round(9), spans.round(9))
    nearest = np.searchsorted(((times[1:] + times[:-1]) / 2).round(9), spans.mean(axis=1).round(9))
    return np.where(ranges[:, 1:] > ranges[:, :1], ranges, nearest[:, None] + [0, 1])


def pool(frames: Frames, spans: np.ndarray) -> np.ndarray:
    """[layers, tokens, d]: the mean of each token's frames."""
    means = [
        frames.values[:, a:b].mean(axis=1, dtype=np.float64) for a, b in frame_ranges(frames.times, spans)
    ]
    return np.stack(means, axis=1).astype(np.float32)
