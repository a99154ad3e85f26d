"""The convolutional front of wav2vec 2.0 and its kin: samples to the input of the first block."""

from collections.abc import Callable
from math import prod, sqrt
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from rsajax.arrays._platform import on_cpu
from rsajax.encoders._ports._blocks import ACTIVATIONS, TORCH_EPSILON, Parts, kaiming, uniform, within

TILE, POSITION_TILE = 32, 128  # frames whose convolutions fit a CPU's cache
CPU_FRAMES = 1536  # every window is padded to this many: tiles skip the padding, and the front compiles once
GROUP = 64  # outputs of the first convolution that are summed together


def _tiled(
    function: Callable[[Array], Array], x: Array, count: Array, tile: int, hop: int = 1, span: int = 1
) -> Array:
    """The first `count` rows of a function whose row i reads `span` rows of x, from i × hop."""

    def add(number: Array, rows: Array) -> Array:
        window = jax.lax.dynamic_slice_in_dim(x, number * tile * hop, (tile - 1) * hop + span)
        return jax.lax.dynamic_update_slice_in_dim(rows, function(window), number * tile, axis=0)

    if not on_cpu():
        return function(x)
    return jax.lax.fori_loop(0, -(-count // tile), add, jnp.zeros_like(jax.eval_shape(function, x)))


def frame_span(config: Any) -> tuple[int, int]:
    """A frame's receptive field, and the step between frames, in samples."""
    strides = config.conv_stride
    span = 1 + sum((kernel - 1) * prod(strides[:layer]) for layer, kernel in enumerate(config.conv_kernel))
    return span, prod(strides)


class TimeNorm(nnx.Module):
    """Each channel standardised over the whole item: a group norm with one channel a group."""

    def __init__(self, width: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def fitted(self, conv: nnx.Conv, stride: int, samples: Array, length: Array) -> Callable[[Array], Array]:
        """A function that normalises any part of `conv`'s output, by the moments of its unpadded whole."""
        kernel = conv.kernel[...][:, 0]
        taps, last = len(kernel), len(samples) - len(kernel)
        patches = jnp.stack([samples[tap : tap + last + 1 : stride] for tap in range(taps)], axis=1)
        count, padding = (length - taps) // stride + 1, ((0, -len(patches) % (GROUP * TILE)), (0, 0))
        middle = jnp.mean(patches, axis=0, where=within(patches, count))
        groups = jnp.pad(jnp.where(within(patches, count), patches - middle[None], 0), padding)
        groups = groups.reshape(-1, GROUP, taps)
        squares = _tiled(lambda x: jnp.sum((x @ kernel) ** 2, axis=1), groups, -(-count // GROUP), TILE)
        variance = jnp.sum(squares, axis=0) / count
        mean, scale = conv(middle[:, None]), (jax.lax.rsqrt(variance + TORCH_EPSILON) * self.scale[...])[None]
        return lambda x: (x - mean) * scale + self.bias[...][None]


class WaveformFront(nnx.Module):
    def __init__(self, parts: Parts, config: Any) -> None:
        widths, hidden, taps = [1, *config.conv_dim], config.hidden_size, config.num_conv_pos_embeddings
        plain = config.model_type == "hubert"  # HuBERT initialises its biases and projection like any layer
        self.strides, self.activation = tuple(config.conv_stride), config.feat_extract_activation
        self.span, self.hop = frame_span(config)
        self.convs = nnx.List(
            parts.conv(
                widths[layer],
                widths[layer + 1],
                kernel,
                self.strides[layer],
                use_bias=config.conv_bias,
                kernel_init=kaiming(widths[layer] * kernel),
                bias_init=uniform(0 if plain else 1 / sqrt(widths[layer] * kernel)),
            )
            for layer, kernel in enumerate(config.conv_kernel)
        )
        self.over_time = config.feat_extract_norm == "group"
        self.conv_norms = nnx.List(
            [TimeNorm(widths[1])]
            if self.over_time
            else [parts.norm(width, TORCH_EPSILON) for width in widths[1:]]
        )
        self.projection_norm = parts.norm(widths[-1]) if getattr(config, "feat_proj_layer_norm", 1) else None
        self.projection = (parts.linear if plain else parts.projection)(widths[-1], hidden)
        groups = config.num_conv_pos_embedding_groups
        initial = nnx.initializers.normal(2 / sqrt(taps * hidden))
        self.position = parts.conv(hidden, hidden, taps, feature_group_count=groups, kernel_init=initial)
        self.norm = None if config.do_stable_layer_norm else parts.norm(hidden)

    def __call__(self, samples: Array, length: Array) -> Array:
        norms: list[Any] = list(self.conv_norms)
        activation, taps = ACTIVATIONS[self.activation], self.position.kernel_size[0]
        if self.over_time:
            norms = [norms[0].fitted(self.convs[0], self.strides[0], samples, length)]

        def projected(x: Array) -> Array:
            for layer, conv in enumerate(self.convs):
                x = activation(norms[layer](conv(x)) if layer < len(norms) else conv(x))
            return self.projection(x if self.projection_norm is None else self.projection_norm(x))

        def positioned(padded: Array) -> Array:
            x = padded[taps // 2 : len(padded) - (taps - 1) // 2] + activation(self.position(padded))
            return x if self.norm is None else self.norm(x)

        count = (length - self.span) // self.hop + 1
        x = _tiled(projected, samples[:, None], count, TILE, self.hop, self.span)
        padded = jnp.pad(jnp.where(within(x, count), x, 0), ((taps // 2, (taps - 1) // 2), (0, 0)))
        return _tiled(positioned, padded, count, POSITION_TILE, span=taps)
