"""A wav2vec2 checkpoint, or its untrained twin, as an encoder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array

from rsajax.encoders._checkpoint import Checkpoint
from rsajax.encoders._encoder import Encoder, Frames
from rsajax.encoders._transformers import import_transformers
from rsajax.encoders._wav2vec2 import Block, FrontEnd, Wav2Vec2, frame_span
from rsajax.encoders._wav2vec2_weights import load_wav2vec2

MOST_SECONDS = 120  # attention's memory grows with the square of the length
WAVEFORM_EPSILON = 1e-7
SUPPORTED = {
    "model_type": "wav2vec2",
    "feat_extract_norm": "group",
    "do_stable_layer_norm": False,
    "feat_extract_activation": "gelu",
    "hidden_act": "gelu",
    "add_adapter": False,
    "adapter_attn_dim": None,
}
ARCHITECTURE = (
    "conv_kernel",
    "conv_stride",
    "num_attention_heads",
    "layer_norm_eps",
)  # what weights do not show


@contextmanager
def _float32() -> Iterator[None]:
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


@jax.jit
def _apply(stage: FrontEnd | Block, x: Array, length: Array) -> Array:
    """One stage at a time, so that all blocks share one compilation."""
    return stage(x, length)


def _bucket(frames: int) -> int:
    """The next of 64, 96, 128, 192, 256, 320, 384, 448, 512, 640 ...: few lengths, and little padding."""
    step = max(32 if frames <= 128 else 64, 2 ** ((frames - 1).bit_length() - 3))
    return max(64, -(-frames // step) * step)


class Wav2Vec2Encoder(Encoder):
    def __init__(self, name: str, checkpoint: Checkpoint, untrained_seed: int | None) -> None:
        settings = checkpoint.settings("config.json")
        for option, supported in SUPPORTED.items():
            if settings.get(option, supported) != supported:
                raise ValueError(
                    f"its config has {option} = {settings[option]!r}; "
                    f"rsajax runs wav2vec2 in the layout of the base models, with {option} = {supported!r}"
                )
        config = import_transformers("models.wav2vec2").Wav2Vec2Config.from_dict(settings)
        front = checkpoint.settings("preprocessor_config.json")
        self.name, self.rate = name, front.get("sampling_rate", 16_000)
        self._normalise = front.get("do_normalize", True)
        self._heard, self._hop = frame_span(config)
        with _float32():
            if untrained_seed is None:
                self._model = load_wav2vec2(config, checkpoint.tensors())
            else:
                self._model = Wav2Vec2(config, nnx.Rngs(untrained_seed))
        self._copies: dict[Any, Wav2Vec2] = {}  # by device
        digest = hashlib.sha256()
        for parameter in jax.tree.leaves(nnx.state(self._model)):
            digest.update(np.ascontiguousarray(parameter).data)
        self.description = {
            "architecture": "wav2vec2",
            "revision": checkpoint.revision,
            "untrained_seed": untrained_seed,
            "weights_sha256": digest.hexdigest(),
            "rate": self.rate,
            "normalize": self._normalise,
            **{option: np.asarray(getattr(config, option)).tolist() for option in ARCHITECTURE},
        }

    def _frames(self, samples: np.ndarray) -> Frames:
        self._check_length(samples, self._heard, MOST_SECONDS * self.rate)
        if self._normalise:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + WAVEFORM_EPSILON)
        count = (len(samples) - self._heard) // self._hop + 1
        padded = np.zeros(_bucket(count) * self._hop + self._heard - 1, np.float32)
        padded[: len(samples)] = samples
        with _float32():
            if (device := jax.default_device.value) not in self._copies:
                self._copies[device] = jax.device_put(self._model, device)
            layers = [_apply(self._copies[device].front, padded, len(samples))]
            for block in self._copies[device].blocks:
                layers.append(_apply(block, layers[-1], count))
        values = np.stack([np.asarray(layer)[:count] for layer in layers])
        return Frames(values, (np.arange(count) * self._hop + self._heard / 2) / self.rate)
