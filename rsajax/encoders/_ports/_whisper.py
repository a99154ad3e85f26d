"""Whisper's encoder (Radford et al. 2022). It always takes a whole window, so its padding is not masked."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from rsajax.encoders._baselines import HOP, RATE, WINDOW, log_mel
from rsajax.encoders._ports._blocks import (
    ACTIVATIONS,
    TORCH_EPSILON,
    Attention,
    Block,
    FeedForward,
    Parts,
    gelu,
)
from rsajax.encoders._ports._family import AudioPort, Model, require

LAYER = r"encoder\.layers\.(\d+)\."
LONGEST_PERIOD = 10_000  # of the positional sinusoids, in frames and over 2π


class MelFront(nnx.Module):
    def __init__(self, parts: Parts, bands: int, width: int, frames: int) -> None:
        self.conv1 = parts.conv(bands, width, 3, padding=1)
        self.conv2 = parts.conv(width, width, 3, 2, padding=1)
        phases = np.outer(np.arange(frames), np.geomspace(1, 1 / LONGEST_PERIOD, width // 2))
        self.positions = nnx.Param(jnp.asarray(np.hstack([np.sin(phases), np.cos(phases)]), jnp.float32))

    def __call__(self, spectrum: Array, length: Array) -> Array:
        return gelu(self.conv2(gelu(self.conv1(spectrum)))) + self.positions[...]


class Whisper(AudioPort):
    config_class = "whisper", "WhisperConfig"
    options: ClassVar = {
        **dict.fromkeys(["d_model", "encoder_ffn_dim", "encoder_layers", "encoder_attention_heads"]),
        **dict.fromkeys(["num_mel_bins", "max_source_positions"]),
        "activation_function": tuple(ACTIVATIONS),
    }
    modules: ClassVar = {
        r"encoder\.(conv\d)": r"front.\1",
        r"encoder\.embed_positions\.weight": "front.positions",
        LAYER + r"self_attn\.q_proj": r"blocks.\1.attention.query",
        LAYER + r"self_attn\.k_proj": r"blocks.\1.attention.key",
        LAYER + r"self_attn\.v_proj": r"blocks.\1.attention.value",
        LAYER + r"self_attn\.out_proj": r"blocks.\1.attention.out",
        LAYER + "self_attn_layer_norm": r"blocks.\1.attention_norm",
        LAYER + "fc1": r"blocks.\1.feed.expand",
        LAYER + "fc2": r"blocks.\1.feed.contract",
        LAYER + "final_layer_norm": r"blocks.\1.feed_norm",
        r"encoder\.layer_norm": "last_norm",
    }
    prefix = r"model\."
    ignored = "decoder|proj_out|classifier|projector|layer_weights"
    hop, centre, least = 2 * HOP, 0, 2 * HOP

    def __init__(self, settings: dict[str, Any], preprocessor: dict[str, Any]) -> None:
        super().__init__(settings, preprocessor)
        self.most = self.config.max_source_positions * self.hop
        usual = {"sampling_rate": RATE, "n_fft": WINDOW, "hop_length": HOP, "dither": 0, "padding_value": 0}
        usual |= {"feature_size": self.config.num_mel_bins, "chunk_length": self.most // RATE}
        for option, value in usual.items():
            require(option, preprocessor.get(option, value), (value,))

    def model(self, rngs: nnx.Rngs) -> Model:
        config, width = self.config, self.config.d_model
        parts = Parts(config.init_std, TORCH_EPSILON, rngs)

        def block() -> Block:
            attention = Attention(parts, width, config.encoder_attention_heads, key_bias=False)
            feed = FeedForward(parts, width, config.encoder_ffn_dim, config.activation_function)
            return Block(parts, attention, feed, norm_first=True)

        front = MelFront(parts, config.num_mel_bins, width, config.max_source_positions)
        return Model(front, (block() for _ in range(config.encoder_layers)), parts.norm(width))

    def count(self, samples: int) -> int:
        return -(-samples // self.hop)

    def bucket(self, frames: int) -> int:
        return self.config.max_source_positions

    def inputs(self, samples: np.ndarray, bucket: int) -> tuple[np.ndarray, int, int]:
        padded = np.pad(samples, (0, bucket * self.hop - len(samples)))
        return log_mel(padded, self.config.num_mel_bins), bucket, bucket
