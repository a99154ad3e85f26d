"""The parts that the architectures share. Arrays are [time, channels], for one item.

A stage takes the true length and masks the padding beyond it, so that many lengths share one compilation.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from rsajax.arrays._namespace import each

TORCH_EPSILON = 1e-5


def gelu(x: Array) -> Array:
    return x * (1 + jax.lax.erf(x * sqrt(0.5))) / 2  # JAX's exact one takes erfc, which is slower


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": gelu,
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
    "swish": jax.nn.silu,
    "silu": jax.nn.silu,
}


def within(x: Array, length: Array) -> Array:
    return (jnp.arange(len(x)) < length)[:, None]


def uniform(bound: float) -> nnx.Initializer:
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -bound, bound)


def kaiming(fan_in: int) -> nnx.Initializer:
    return nnx.initializers.normal(sqrt(2 / fan_in))


class Parts:
    """Makes layers with one model's spread of initial weights, and PyTorch's conventions."""

    def __init__(self, spread: float, epsilon: float, rngs: nnx.Rngs) -> None:
        self.initial, self.epsilon, self.rngs = nnx.initializers.normal(spread), epsilon, rngs

    def linear(self, inputs: int, outputs: int, **options: Any) -> nnx.Linear:
        return nnx.Linear(inputs, outputs, **{"kernel_init": self.initial, **options}, rngs=self.rngs)

    def projection(self, inputs: int, outputs: int) -> nnx.Linear:
        initial = uniform(1 / sqrt(inputs))
        return self.linear(inputs, outputs, kernel_init=initial, bias_init=initial)

    def conv(self, inputs: int, outputs: int, taps: Any, stride: Any = 1, **options: Any) -> nnx.Conv:
        options = {"padding": "VALID", "kernel_init": self.initial, **options}
        return nnx.Conv(inputs, outputs, taps, stride, **options, rngs=self.rngs)

    def norm(self, width: int, epsilon: float | None = None) -> nnx.LayerNorm:
        return nnx.LayerNorm(width, epsilon=epsilon or self.epsilon, use_fast_variance=False, rngs=self.rngs)


class Attention(nnx.Module):
    def __init__(self, parts: Parts, width: int, heads: int, key_bias: bool = True) -> None:
        if width % heads:
            raise ValueError(f"its config's {heads} attention heads do not divide its width of {width}")
        self.heads, self.key = heads, parts.linear(width, width, use_bias=key_bias)
        self.query, self.value, self.out = (parts.linear(width, width) for _ in range(3))

    def split(self, x: Array) -> Array:
        """[heads, time, channels]"""
        return x.reshape(len(x), self.heads, -1).swapaxes(0, 1)

    def positional(self, x: Array, query: Array) -> Any:
        """For each head, what `bias` needs."""
        return None

    def bias(self, positional: Any) -> Array | float:
        """What one head adds to its logits [queries, keys] for their positions."""
        return 0

    def __call__(self, x: Array, length: Array) -> Array:
        query, key, value = (self.split(part(x)) for part in (self.query, self.key, self.value))
        query /= sqrt(query.shape[-1])

        def head(inputs: tuple[Array, Array, Array, Any]) -> Array:
            query, key, value, positional = inputs
            logits = jnp.where(within(x, length).T, query @ key.T + self.bias(positional), -jnp.inf)
            weights = jnp.exp(logits - jnp.max(logits, axis=1, keepdims=True))
            return weights @ value / jnp.sum(weights, axis=1, keepdims=True)

        heads = each(head, (query, key, value, self.positional(x, query)))
        return self.out(heads.swapaxes(0, 1).reshape(x.shape))


def offsets(count: int) -> Array:
    """[queries, keys]: how far each key lies after each query."""
    return jnp.arange(count)[None] - jnp.arange(count)[:, None]


class FeedForward(nnx.Module):
    def __init__(self, parts: Parts, width: int, inner: int, activation: str) -> None:
        self.expand, self.contract = parts.linear(width, inner), parts.linear(inner, width)
        self.activation = activation

    def __call__(self, x: Array) -> Array:
        return self.contract(ACTIVATIONS[self.activation](self.expand(x)))


class Block(nnx.Module):
    """A transformer block, which normalises either the input of each branch or each residual sum."""

    def __init__(self, parts: Parts, attention: Attention, feed: FeedForward, norm_first: bool) -> None:
        self.attention, self.feed, self.norm_first = attention, feed, norm_first
        self.attention_norm, self.feed_norm = (parts.norm(feed.expand.in_features) for _ in range(2))

    def __call__(self, x: Array, length: Array) -> Array:
        if self.norm_first:
            x += self.attention(self.attention_norm(x), length)
            return x + self.feed(self.feed_norm(x))
        x = self.attention_norm(x + self.attention(x, length))
        return self.feed_norm(x + self.feed(x))
