"""wav2vec 2.0 (Baevski et al. 2020), HuBERT (Hsu et al. 2021), and WavLM (Chen et al. 2022)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from rsajax.arrays._platform import on_cpu
from rsajax.encoders._checkpoint import Tensors
from rsajax.encoders._ports._blocks import (
    ACTIVATIONS,
    TORCH_EPSILON,
    Attention,
    Block,
    FeedForward,
    Parts,
    offsets,
)
from rsajax.encoders._ports._family import AudioPort, Model
from rsajax.encoders._ports._waveform import CPU_FRAMES, WaveformFront, frame_span

WAVEFORM_EPSILON = 1e-7
POSITION, LAYER = "encoder.pos_conv_embed.conv", r"encoder\.layers\.(\d+)\."
WEIGHT_NORM = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)
# Weights that affect no layer: task heads, pre-training heads, and the adapter after the last layer.
HEADS = (
    r"lm_head|classifier|projector|layer_weights|tdnn|objective|feature_extractor\.(weight|bias)"
    r"|quantizer|project_q|project_hid|final_proj|label_embeddings_concat|masked_spec_embed|adapter"
    r"|mask_time_emb_vector"
)


class AdaptedBlock(Block):
    """MMS ends each block in a small adapter for one language."""

    def __init__(self, parts: Parts, config: Any, attention: Attention, feed: FeedForward) -> None:
        super().__init__(parts, attention, feed, norm_first=True)
        self.adapter_norm = parts.norm(config.hidden_size, TORCH_EPSILON)
        self.adapter = FeedForward(parts, config.hidden_size, config.adapter_attn_dim, "relu")

    def __call__(self, x: Array, length: Array) -> Array:
        x = super().__call__(x, length)
        return x + self.adapter(self.adapter_norm(x))


class Wav2Vec2(AudioPort):
    config_class = "wav2vec2", "Wav2Vec2Config"
    options: ClassVar = {
        **dict.fromkeys(["hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"]),
        **dict.fromkeys(["conv_dim", "conv_kernel", "conv_stride", "conv_bias", "layer_norm_eps"]),
        **dict.fromkeys(["num_conv_pos_embeddings", "num_conv_pos_embedding_groups", "do_stable_layer_norm"]),
        **dict.fromkeys(["hidden_act", "feat_extract_activation"], tuple(ACTIVATIONS)),
        "feat_extract_norm": ("group", "layer"),
    }
    modules: ClassVar = {
        r"feature_extractor\.conv_layers\.(\d+)\.conv": r"front.convs.\1",
        r"feature_extractor\.conv_layers\.(\d+)\.layer_norm": r"front.conv_norms.\1",
        r"feature_projection\.layer_norm": "front.projection_norm",
        r"feature_projection\.projection": "front.projection",
        POSITION: "front.position",
        r"encoder\.layer_norm": "front.norm",
        LAYER + r"attention\.q_proj": r"blocks.\1.attention.query",
        LAYER + r"attention\.k_proj": r"blocks.\1.attention.key",
        LAYER + r"attention\.v_proj": r"blocks.\1.attention.value",
        LAYER + r"attention\.out_proj": r"blocks.\1.attention.out",
        LAYER + "layer_norm": r"blocks.\1.attention_norm",
        LAYER + r"feed_forward\.intermediate_dense": r"blocks.\1.feed.expand",
        LAYER + r"feed_forward\.output_dense": r"blocks.\1.feed.contract",
        LAYER + "final_layer_norm": r"blocks.\1.feed_norm",
        LAYER + r"adapter_layer\.norm": r"blocks.\1.adapter_norm",
        LAYER + r"adapter_layer\.linear_1": r"blocks.\1.adapter.expand",
        LAYER + r"adapter_layer\.linear_2": r"blocks.\1.adapter.contract",
    }
    prefix = r"(wav2vec2|hubert|wavlm)\."

    def __init__(self, settings: dict[str, Any], preprocessor: dict[str, Any]) -> None:
        super().__init__(settings, preprocessor)
        self.least, self.hop = frame_span(self.config)
        self.centre = self.least / 2
        self.preprocessing = {"do_normalize": preprocessor.get("do_normalize", True)}
        # With norms first, the encoder's own norm comes after the last layer that transformers 5 reports.
        self.ignored = HEADS + r"|encoder\.layer_norm" * self.config.do_stable_layer_norm

    def _attention(self, parts: Parts, shared: Array) -> Attention:
        return Attention(parts, self.config.hidden_size, self.config.num_attention_heads)

    def model(self, rngs: nnx.Rngs) -> Model:
        config, shared = self.config, rngs.params()
        parts = Parts(config.initializer_range, config.layer_norm_eps, rngs)

        def block() -> Block:
            feed = FeedForward(parts, config.hidden_size, config.intermediate_size, config.hidden_act)
            if config.do_stable_layer_norm and getattr(config, "adapter_attn_dim", None):
                return AdaptedBlock(parts, config, self._attention(parts, shared), feed)
            return Block(parts, self._attention(parts, shared), feed, config.do_stable_layer_norm)

        return Model(WaveformFront(parts, config), (block() for _ in range(config.num_hidden_layers)))

    def adapted(self, tensors: Tensors) -> Tensors:
        for names in WEIGHT_NORM:
            if all(f"{POSITION}.{name}" in tensors for name in names):
                gain, direction = (tensors.pop(f"{POSITION}.{name}")().astype(np.float64) for name in names)
                weight = gain * direction / np.sqrt(np.sum(direction**2, axis=(0, 1), keepdims=True))
                tensors[f"{POSITION}.weight"] = weight.view
        return tensors

    def count(self, samples: int) -> int:
        return (samples - self.least) // self.hop + 1

    def inputs(self, samples: np.ndarray, bucket: int) -> tuple[np.ndarray, int, int]:
        if self.preprocessing["do_normalize"]:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + WAVEFORM_EPSILON)
        frames = -(-bucket // CPU_FRAMES) * CPU_FRAMES if on_cpu() else bucket
        padded = np.pad(samples, (0, frames * self.hop + self.least - 1 - len(samples)))
        return padded, len(samples), self.count(len(samples))


class Hubert(Wav2Vec2):
    config_class = "hubert", "HubertConfig"
    options: ClassVar = Wav2Vec2.options | {"feat_proj_layer_norm": None, "conv_pos_batch_norm": (False,)}


class GatedAttention(Attention):
    """A learnt bias for each bucket of relative positions, which each query scales by a gate."""

    def __init__(self, parts: Parts, config: Any, shared: Array) -> None:
        super().__init__(parts, config.hidden_size, config.num_attention_heads)
        self.farthest = config.max_bucket_distance
        self.table = nnx.Param(parts.initial(shared, (config.num_buckets, self.heads), jnp.float32))
        self.gate = parts.linear(config.hidden_size // self.heads, 8)
        self.gate_scale = nnx.Param(jnp.ones((1, self.heads, 1, 1)))

    def _buckets(self, count: int) -> np.ndarray:
        """The bucket of each offset from 1 − count up: one per near offset, and log-spaced for far ones."""
        signed, half = np.arange(1 - count, count), len(self.table[...]) // 2
        distance, near = np.abs(signed), half // 2
        scale = np.log(np.maximum(distance, 1) / near) / np.log(self.farthest / near)
        far = np.minimum(near + (scale * (half - near) + 1e-9).astype(int), half - 1)
        return half * (signed > 0) + np.where(distance < near, distance, far)

    def positional(self, x: Array, query: Array) -> Any:
        logits = self.gate(self.split(x)).reshape(self.heads, len(x), 2, 4)
        outer, inner = jnp.moveaxis(jax.nn.sigmoid(jnp.sum(logits, axis=-1)), -1, 0)
        gates = outer * (inner * self.gate_scale[...].reshape(-1, 1) - 1) + 2
        return gates, self.table[...][self._buckets(len(x))].T

    def bias(self, positional: Any) -> Array:
        gates, by_offset = positional
        return gates[:, None] * by_offset[offsets(len(gates)) + len(gates) - 1]


class WavLM(Wav2Vec2):
    config_class = "wavlm", "WavLMConfig"
    options: ClassVar = Wav2Vec2.options | dict.fromkeys(["num_buckets", "max_bucket_distance"])
    modules: ClassVar = Wav2Vec2.modules | {
        LAYER + r"attention\.gru_rel_pos_linear": r"blocks.\1.attention.gate",
        LAYER + r"attention\.gru_rel_pos_const": r"blocks.\1.attention.gate_scale",
        LAYER + r"attention\.rel_attn_embed\.weight": r"blocks.\1.attention.table",
    }

    def _attention(self, parts: Parts, shared: Array) -> Attention:
        return GatedAttention(parts, self.config, shared)

    def adapted(self, tensors: Tensors) -> Tensors:
        """All blocks use the first one's table. With a copy each, they are alike and compile once."""
        blocks = range(self.config.num_hidden_layers)
        names = [f"encoder.layers.{k}.attention.rel_attn_embed.weight" for k in blocks]
        copies = dict.fromkeys(names, tensors[names[0]]) if names[0] in tensors else {}
        return super().adapted(tensors | copies)
