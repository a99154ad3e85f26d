"""Encoders without weights: Whisper's log-mel spectrogram and its cepstrum, noise, and an image's pixels."""

import hashlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL.Image import Image, Resampling
from scipy import fft, sparse

from rsajax.encoders._audio_encoder import AudioEncoder
from rsajax.encoders._checkpoint import import_transformers
from rsajax.encoders._encoder import Frames
from rsajax.encoders._image_encoder import ImageEncoder

RATE, BANDS, WINDOW, HOP = 16_000, 80, 400, 160
FLOOR, RANGE = 1e-10, 8  # the least power, and the powers of ten kept below the peak
COEFFICIENTS = 13
SIDE, MOST_SIDE = 64, 1024  # pixels


@cache
def _filters(bands: int) -> sparse.csr_array:
    """Sparse, so that their product wakes no BLAS threads, which would spin beside the model's."""
    make = import_transformers("audio_utils").mel_filter_bank
    filters = make(WINDOW // 2 + 1, bands, 0, RATE / 2, RATE, norm="slaney", mel_scale="slaney")
    return sparse.csr_array(filters.T)


def log_mel(samples: np.ndarray, bands: int = BANDS) -> np.ndarray:
    """[frames, bands], with frame i centred on sample i × HOP."""
    frames = sliding_window_view(np.pad(samples, WINDOW // 2, "reflect"), WINDOW)[::HOP][:-1]
    spectrum = fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])
    levels = np.log10(np.maximum(_filters(bands) @ (spectrum.real**2 + spectrum.imag**2).T, FLOOR)).T
    return ((np.maximum(levels, levels.max() - RANGE) + 4) / 4).astype(np.float32)


class LogMel(AudioEncoder):
    name, rate, layers, width, _hop, _least = "logmel", RATE, 1, BANDS, HOP, WINDOW

    def __init__(self) -> None:
        self.description = {"architecture": self.name, "bands": BANDS, "window": WINDOW, "hop": HOP}

    def _frames(self, samples: np.ndarray) -> Frames:
        values = log_mel(samples)
        return Frames(values[None], np.arange(len(values)) * HOP / RATE)


class MFCC(LogMel):
    name, width = "mfcc", COEFFICIENTS

    def _frames(self, samples: np.ndarray) -> Frames:
        values, times = super()._frames(samples)
        return Frames(fft.dct(values, norm="ortho")[..., :COEFFICIENTS], times)


class Noise(AudioEncoder):
    """A control without information about the sound: independent Gaussian frames."""

    rate, layers, width, _hop = 16_000, 1, 768, 320

    def __init__(self, name: str, seed: int) -> None:
        self.name, self._seed = name, seed
        self.description = {"architecture": "noise", "seed": seed, "width": self.width, "hop": self._hop}

    def _frames(self, samples: np.ndarray) -> Frames:
        times = np.arange(0, len(samples), self._hop) / self.rate
        # The samples only seed the noise. RandomState is used because NumPy keeps its draws fixed.
        stream = np.frombuffer(hashlib.sha256(samples.tobytes()).digest(), "<u4")
        values = np.random.RandomState([self._seed, *stream]).standard_normal((1, len(times), self.width))
        return Frames(values.astype(np.float32), times)


class Pixels(ImageEncoder):
    """The image itself, resized to a square."""

    layers = 1

    def __init__(self, name: str, side: int = SIDE) -> None:
        if not 1 <= side <= MOST_SIDE:
            raise ValueError(f"{name}: the side of the square is from 1 to {MOST_SIDE} pixels")
        self.name, self._side, self.width = name, side, 3 * side**2
        self.description = {"architecture": "pixels", "side": side}

    def _prepared(self, image: Image) -> np.ndarray:
        return np.asarray(image.resize((self._side, self._side), Resampling.BILINEAR), np.float32) / 255

    def _encode_batch(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        return np.reshape(batch, (len(batch), 1, self.width))
