"""The spectral baseline: the log-mel spectrogram that Whisper listens to."""

import numpy as np

from rsajax.encoders._encoder import Encoder, Frames
from rsajax.encoders._transformers import import_transformers

BANDS, WINDOW, HOP = 80, 400, 160
RANGE = 8  # powers of ten kept below the recording's peak


class LogMel(Encoder):
    name = "logmel"
    rate = 16_000

    def __init__(self) -> None:
        self.description = {"architecture": "logmel", "bands": BANDS, "window": WINDOW, "hop": HOP}
        self._audio = import_transformers("audio_utils")
        self._filters = self._audio.mel_filter_bank(
            WINDOW // 2 + 1, BANDS, 0, self.rate / 2, self.rate, norm="slaney", mel_scale="slaney"
        )

    def _frames(self, samples: np.ndarray) -> Frames:
        self._check_length(samples, WINDOW)
        window = self._audio.window_function(WINDOW, "hann")
        spectrum = self._audio.spectrogram(
            samples, window, WINDOW, HOP, power=2.0, mel_filters=self._filters, log_mel="log10"
        )[:, :-1].T
        values = (np.maximum(spectrum, spectrum.max() - RANGE) + 4) / 4
        return Frames(values[None], np.arange(len(values)) * HOP / self.rate)
