"""w2v-BERT 2.0 (Seamless Communication 2023): conformer blocks over stacked pairs of filterbank frames."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from rsajax.encoders._checkpoint import import_transformers
from rsajax.encoders._ports._blocks import ACTIVATIONS, Attention, FeedForward, Parts, kaiming, offsets
from rsajax.encoders._ports._family import AudioPort, Model, require
from rsajax.encoders._ports._wav2vec2 import HEADS, LAYER

WINDOW, STEP = 400, 160  # of the filterbank, in samples


class RelativeKeyAttention(Attention):
    """Each query also meets a learnt key for each offset, up to a limit on either side."""

    def __init__(self, parts: Parts, config: Any) -> None:
        super().__init__(parts, config.hidden_size, config.num_attention_heads)
        self.left, self.right = config.left_max_position_embeddings, config.right_max_position_embeddings
        shape = self.left + self.right + 1, config.hidden_size // self.heads
        self.table = nnx.Param(parts.initial(parts.rngs.params(), shape, jnp.float32))

    def positional(self, x: Array, query: Array) -> Any:
        return query @ self.table[...].T

    def bias(self, positional: Any) -> Array:
        columns = jnp.clip(offsets(len(positional)), -self.left, self.right) + self.left
        return jnp.take_along_axis(positional, columns, axis=1)


class Convolution(nnx.Module):
    """A causal convolution, so padding at the end cannot affect a true frame."""

    def __init__(self, parts: Parts, config: Any) -> None:
        width, taps = config.hidden_size, config.conv_depthwise_kernel_size
        self.norm, self.depthwise_norm = parts.norm(width), parts.norm(width)
        self.activation = config.hidden_act
        self.expand, self.contract = (
            parts.conv(width, outputs, 1, use_bias=False, kernel_init=kaiming(width))
            for outputs in (2 * width, width)
        )
        causal: dict[str, Any] = {"padding": "CAUSAL", "feature_group_count": width, "use_bias": False}
        self.depthwise = parts.conv(width, width, taps, kernel_init=kaiming(taps), **causal)

    def __call__(self, x: Array) -> Array:
        x = self.depthwise(jax.nn.glu(self.expand(self.norm(x))))
        return self.contract(ACTIVATIONS[self.activation](self.depthwise_norm(x)))


class Conformer(nnx.Module):
    def __init__(self, parts: Parts, config: Any) -> None:
        width = config.hidden_size
        self.feed1, self.feed2 = (
            FeedForward(parts, width, config.intermediate_size, config.hidden_act) for _ in range(2)
        )
        self.attention, self.convolution = RelativeKeyAttention(parts, config), Convolution(parts, config)
        self.feed1_norm, self.attention_norm, self.feed2_norm, self.norm = (
            parts.norm(width) for _ in range(4)
        )

    def __call__(self, x: Array, length: Array) -> Array:
        x += self.feed1(self.feed1_norm(x)) / 2
        x += self.attention(self.attention_norm(x), length)
        x += self.convolution(x)
        return self.norm(x + self.feed2(self.feed2_norm(x)) / 2)


class Projection(nnx.Module):
    def __init__(self, parts: Parts, inputs: int, outputs: int) -> None:
        self.norm, self.projection = parts.norm(inputs), parts.projection(inputs, outputs)

    def __call__(self, x: Array, length: Array) -> Array:
        return self.projection(self.norm(x))


class W2vBert(AudioPort):
    config_class = "wav2vec2_bert", "Wav2Vec2BertConfig"
    options: ClassVar = {
        **dict.fromkeys(["hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"]),
        **dict.fromkeys(["feature_projection_input_dim", "conv_depthwise_kernel_size", "layer_norm_eps"]),
        **dict.fromkeys(["left_max_position_embeddings", "right_max_position_embeddings"]),
        "hidden_act": tuple(ACTIVATIONS),
        "position_embeddings_type": ("relative_key",),
    }
    modules: ClassVar = {
        r"feature_projection\.layer_norm": "front.norm",
        r"feature_projection\.projection": "front.projection",
        LAYER + r"ffn(\d)_layer_norm": r"blocks.\1.feed\2_norm",
        LAYER + r"ffn(\d)\.intermediate_dense": r"blocks.\1.feed\2.expand",
        LAYER + r"ffn(\d)\.output_dense": r"blocks.\1.feed\2.contract",
        LAYER + "self_attn_layer_norm": r"blocks.\1.attention_norm",
        LAYER + r"self_attn\.linear_q": r"blocks.\1.attention.query",
        LAYER + r"self_attn\.linear_k": r"blocks.\1.attention.key",
        LAYER + r"self_attn\.linear_v": r"blocks.\1.attention.value",
        LAYER + r"self_attn\.linear_out": r"blocks.\1.attention.out",
        LAYER + r"self_attn\.distance_embedding\.weight": r"blocks.\1.attention.table",
        LAYER + r"conv_module\.layer_norm": r"blocks.\1.convolution.norm",
        LAYER + r"conv_module\.pointwise_conv1": r"blocks.\1.convolution.expand",
        LAYER + r"conv_module\.depthwise_conv": r"blocks.\1.convolution.depthwise",
        LAYER + r"conv_module\.depthwise_layer_norm": r"blocks.\1.convolution.depthwise_norm",
        LAYER + r"conv_module\.pointwise_conv2": r"blocks.\1.convolution.contract",
        LAYER + "final_layer_norm": r"blocks.\1.norm",
    }
    prefix = r"wav2vec2_bert\."
    ignored = HEADS + "|intermediate_ffn"

    def __init__(self, settings: dict[str, Any], preprocessor: dict[str, Any]) -> None:
        super().__init__(settings, preprocessor)
        bands, stacked = preprocessor.get("num_mel_bins", 80), preprocessor.get("stride", 2)
        require("stride", stacked, (2,))
        require("feature_projection_input_dim", self.config.feature_projection_input_dim, (bands * stacked,))
        self.preprocessing = {"num_mel_bins": bands}
        self.hop, self.least, self.centre = 2 * STEP, WINDOW + STEP, (WINDOW + STEP) / 2
        extractor = import_transformers("models.seamless_m4t").SeamlessM4TFeatureExtractor
        self._filterbank = extractor(bands, self.rate, bands)

    def model(self, rngs: nnx.Rngs) -> Model:
        config = self.config
        parts = Parts(config.initializer_range, config.layer_norm_eps, rngs)
        front = Projection(parts, config.feature_projection_input_dim, config.hidden_size)
        return Model(front, (Conformer(parts, config) for _ in range(config.num_hidden_layers)))

    def count(self, samples: int) -> int:
        return (samples - self.least) // self.hop + 1

    def inputs(self, samples: np.ndarray, bucket: int) -> tuple[np.ndarray, int, int]:
        count = self.count(len(samples))
        frames = self._filterbank(samples, sampling_rate=self.rate).input_features[0][:count]
        return np.pad(frames, ((0, bucket - count), (0, 0))), count, count
