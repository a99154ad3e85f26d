"""A control that hears nothing: independent Gaussian frames."""

import hashlib

import numpy as np

from rsajax.encoders._audio_encoder import AudioEncoder
from rsajax.encoders._encoder import Frames


class Noise(AudioEncoder):
    rate, layers, width, _hop = 16_000, 1, 768, 320

    def __init__(self, name: str, seed: int) -> None:
        self.name, self._seed = name, seed
        self.description = {"architecture": "noise", "seed": seed, "width": self.width, "hop": self._hop}

    def _frames(self, samples: np.ndarray) -> Frames:
        times = np.arange(0, len(samples), self._hop) / self.rate
        # The samples only name the stream. RandomState is the generator whose draws NumPy keeps fixed.
        stream = np.frombuffer(hashlib.sha256(samples.tobytes()).digest(), "<u4")
        values = np.random.RandomState([self._seed, *stream]).standard_normal((1, len(times), self.width))
        return Frames(values.astype(np.float32), times)
