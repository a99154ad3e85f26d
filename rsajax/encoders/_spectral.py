"""The spectral baselines: the log-mel spectrogram that Whisper listens to, and its cepstrum."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from rsajax.encoders._audio_encoder import AudioEncoder
from rsajax.encoders._encoder import Frames
from rsajax.encoders._transformers import import_transformers

RATE, BANDS, WINDOW, HOP = 16_000, 80, 400, 160
FLOOR, RANGE = 1e-10, 8  # the least power, and the powers of ten kept below the peak
COEFFICIENTS = 13


@cache
def _filters(bands: int) -> sparse.csr_array:
    """Sparse, so that their product wakes no BLAS threads, which would spin beside the model's."""
    make = import_transformers("audio_utils").mel_filter_bank
    return sparse.csr_array(
        make(WINDOW // 2 + 1, bands, 0, RATE / 2, RATE, norm="slaney", mel_scale="slaney").T
    )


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
