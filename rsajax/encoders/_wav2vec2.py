"""wav2vec 2.0 (Baevski et al. 2020) in Flax NNX, in the layout of its base models.

Arrays are [time, channels], for one recording. Each stage takes the true length, and masks the padding
beyond it, so that recordings of many lengths can share a few compilations. The initialisers
are those of the original, which makes a fresh model its untrained twin.
"""

from functools import partial
from math import prod, sqrt
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

GROUP_NORM_EPSILON = 1e-5

_gelu = partial(jax.nn.gelu, approximate=False)


def _layer_norm(width: int, config: Any, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(width, epsilon=config.layer_norm_eps, use_fast_variance=False, rngs=rngs)


def _uniform(bound: float) -> nnx.Initializer:
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -bound, bound)


def _within(x: Array, length: Array) -> Array:
    return (jnp.arange(len(x)) < length)[:, None]


def frame_span(config: Any) -> tuple[int, int]:
    """How many samples a frame hears, and how many lie between two frames."""
    strides = config.conv_stride
    heard = 1 + sum((kernel - 1) * prod(strides[:layer]) for layer, kernel in enumerate(config.conv_kernel))
    return heard, prod(strides)


class TimeNorm(nnx.Module):
    """Each channel standardised over the whole recording: a group norm with one channel a group."""

    def __init__(self, width: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(self, x: Array, length: Array) -> Array:
        real = _within(x, length)
        centred = x - jnp.sum(x, axis=0, where=real, keepdims=True) / length
        variance = jnp.sum(centred**2, axis=0, where=real, keepdims=True) / length
        scale = jax.lax.rsqrt(variance + GROUP_NORM_EPSILON) * self.scale[...][None]
        return centred * scale + self.bias[...][None]


class FrontEnd(nnx.Module):
    """Samples to the input of the first block."""

    def __init__(self, config: Any, rngs: nnx.Rngs) -> None:
        widths, hidden, taps = [1, *config.conv_dim], config.hidden_size, config.num_conv_pos_embeddings
        self.convs = nnx.List(
            nnx.Conv(
                widths[layer],
                widths[layer + 1],
                kernel,
                stride,
                padding="VALID",
                use_bias=config.conv_bias,
                kernel_init=nnx.initializers.normal(sqrt(2 / (widths[layer] * kernel))),
                bias_init=_uniform(1 / sqrt(widths[layer] * kernel)),
                rngs=rngs,
            )
            for layer, (kernel, stride) in enumerate(zip(config.conv_kernel, config.conv_stride, strict=True))
        )
        self.strides = tuple(config.conv_stride)
        self.time_norm = TimeNorm(widths[1])
        self.conv_norm = _layer_norm(widths[-1], config, rngs)
        uniform = _uniform(1 / sqrt(widths[-1]))
        self.projection = nnx.Linear(widths[-1], hidden, kernel_init=uniform, bias_init=uniform, rngs=rngs)
        self.position = nnx.Conv(
            hidden,
            hidden,
            taps,
            padding=[(taps // 2, (taps - 1) // 2)],
            feature_group_count=config.num_conv_pos_embedding_groups,
            kernel_init=nnx.initializers.normal(2 / sqrt(taps * hidden)),
            rngs=rngs,
        )
        self.norm = _layer_norm(hidden, config, rngs)

    def __call__(self, samples: Array, length: Array) -> Array:
        x = samples[:, None]
        for layer, conv in enumerate(self.convs):
            x = conv(x)
            length = (length - conv.kernel_size[0]) // self.strides[layer] + 1
            x = _gelu(self.time_norm(x, length) if layer == 0 else x)
        x = jnp.where(_within(x, length), self.projection(self.conv_norm(x)), 0)
        return self.norm(x + _gelu(self.position(x)))


class Block(nnx.Module):
    """A transformer block that normalises after each residual sum."""

    def __init__(self, config: Any, rngs: nnx.Rngs) -> None:
        hidden = config.hidden_size
        linear = partial(nnx.Linear, kernel_init=nnx.initializers.normal(config.initializer_range), rngs=rngs)
        self.heads = config.num_attention_heads
        self.query, self.key, self.value, self.out = (linear(hidden, hidden) for _ in range(4))
        self.attention_norm = _layer_norm(hidden, config, rngs)
        self.expand = linear(hidden, config.intermediate_size)
        self.contract = linear(config.intermediate_size, hidden)
        self.output_norm = _layer_norm(hidden, config, rngs)

    def __call__(self, x: Array, length: Array) -> Array:
        query, key, value = (
            part(x).reshape(len(x), self.heads, -1) for part in (self.query, self.key, self.value)
        )
        attended = jax.nn.dot_product_attention(query, key, value, mask=_within(x, length).T[None])
        x = self.attention_norm(x + self.out(attended.reshape(x.shape)))
        return self.output_norm(x + self.contract(_gelu(self.expand(x))))


class Wav2Vec2(nnx.Module):
    def __init__(self, config: Any, rngs: nnx.Rngs) -> None:
        self.front = FrontEnd(config, rngs)
        self.blocks = nnx.List(Block(config, rngs) for _ in range(config.num_hidden_layers))
