"""ViT (Dosovitskiy et al. 2021) and DINOv2 (Oquab et al. 2024): a class token, and then the patches."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from rsajax.encoders._ports._blocks import ACTIVATIONS, Attention, Block, FeedForward, Parts
from rsajax.encoders._ports._family import Model, Port, require
from rsajax.encoders._ports._processor import Processor

LAYER = r"(?:encoder\.layer|layers)\.(\d+)\."  # checkpoints use the first, and transformers 5 the second
SHARPNESS = -0.75  # of PyTorch's bicubic kernel; JAX's and Pillow's is -0.5


def bicubic(old: int, new: int) -> np.ndarray:
    """[new, old]: Keys's cubic interpolation between cell centres, with the edges repeated."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places) + np.arange(-1, 3)[None]
    d, a = np.abs(places - taps), SHARPNESS
    weights = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1).astype(int)]).astype(np.float32)


class PatchFront(nnx.Module):
    """Positions were learnt on one grid of patches, and are interpolated to the image's."""

    def __init__(self, parts: Parts, width: int, patch: tuple[int, int], grid: tuple[int, int]) -> None:
        self.grid, self.projection = grid, parts.conv(3, width, patch, patch)
        self.first, self.positions = (
            nnx.Param(parts.initial(parts.rngs.params(), (1, count, width), jnp.float32))
            for count in (1, 1 + grid[0] * grid[1])
        )

    def __call__(self, pixels: Array, length: Array) -> Array:
        patches, positions = self.projection(pixels), self.positions[...][0]
        rows, columns = map(bicubic, self.grid, patches.shape)
        patches += jnp.einsum("ia,jb,abd->ijd", rows, columns, positions[1:].reshape(*self.grid, -1))
        return jnp.vstack([self.first[...][0] + positions[:1], patches.reshape(-1, patches.shape[-1])])


class Vit(Port):
    config_class = "vit", "ViTConfig"
    shared: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(["hidden_size", "num_hidden_layers", "num_attention_heads", "layer_norm_eps"]),
        **dict.fromkeys(["image_size", "patch_size"]),
        **{"hidden_act": tuple(ACTIVATIONS), "num_channels": (3,), "qkv_bias": (True,)},
    }
    options: ClassVar = shared | {"intermediate_size": None}
    modules: ClassVar = {
        r"embeddings\.cls_token": "front.first",
        r"embeddings\.position_embeddings": "front.positions",
        r"embeddings\.patch_embeddings\.projection": "front.projection",
        LAYER + r"attention\.(attention\.query|q_proj)": r"blocks.\1.attention.query",
        LAYER + r"attention\.(attention\.key|k_proj)": r"blocks.\1.attention.key",
        LAYER + r"attention\.(attention\.value|v_proj)": r"blocks.\1.attention.value",
        LAYER + r"attention\.(output\.dense|o_proj)": r"blocks.\1.attention.out",
        LAYER + "(layernorm_before|norm1)": r"blocks.\1.attention_norm",
        LAYER + "(layernorm_after|norm2)": r"blocks.\1.feed_norm",
        LAYER + r"(intermediate\.dense|mlp\.fc1)": r"blocks.\1.feed.expand",
        LAYER + r"(output\.dense|mlp\.fc2)": r"blocks.\1.feed.contract",
    }
    prefix = r"(vit|dinov2)\."
    # The last norm comes after the last layer that transformers reports.
    ignored = r"classifier|pooler|decoder|layernorm|embeddings\.mask_token"

    def __init__(self, settings: dict[str, Any], preprocessor: dict[str, Any]) -> None:
        super().__init__(settings)
        self.processor = Processor(preprocessor, "ViT" if self.config.model_type == "vit" else "Bit")
        self.preprocessing = self.processor.settings
        size, patch = np.broadcast_to(self.config.image_size, 2), np.broadcast_to(self.config.patch_size, 2)
        self._patch, self._grid = tuple(patch.tolist()), tuple((size // patch).tolist())
        self.length = 1 + int(np.prod(self.processor.shape // patch))
        if self.config.model_type == "vit":
            require("image_size", tuple(size.tolist()), (self.processor.shape,))

    def _block(self, parts: Parts, attention: Attention) -> Block:
        config = self.config
        feed = FeedForward(parts, config.hidden_size, config.intermediate_size, config.hidden_act)
        return Block(parts, attention, feed, norm_first=True)

    def model(self, rngs: nnx.Rngs) -> Model:
        config, width = self.config, self.config.hidden_size
        parts = Parts(config.initializer_range, config.layer_norm_eps, rngs)
        attentions = (
            Attention(parts, width, config.num_attention_heads) for _ in range(config.num_hidden_layers)
        )
        front = PatchFront(parts, width, self._patch, self._grid)
        return Model(front, (self._block(parts, attention) for attention in attentions))


class GatedFeedForward(FeedForward):
    """SwiGLU: half of the expansion gates the other half."""

    def __init__(self, parts: Parts, width: int, inner: int) -> None:
        self.expand, self.contract = parts.linear(width, 2 * inner), parts.linear(inner, width)

    def __call__(self, x: Array) -> Array:
        gate, value = jnp.split(self.expand(x), 2, axis=1)
        return self.contract(jax.nn.silu(gate) * value)


class ScaledBlock(Block):
    """Each branch is scaled, channel by channel, before it is added."""

    def __init__(self, parts: Parts, attention: Attention, feed: FeedForward, scale: float) -> None:
        super().__init__(parts, attention, feed, norm_first=True)
        width = feed.expand.in_features
        self.scale1, self.scale2 = (nnx.Param(jnp.full(width, scale, jnp.float32)) for _ in range(2))

    def __call__(self, x: Array, length: Array) -> Array:
        x += self.scale1[...][None] * self.attention(self.attention_norm(x), length)
        return x + self.scale2[...][None] * self.feed(self.feed_norm(x))


class Dinov2(Vit):
    config_class = "dinov2", "Dinov2Config"
    options: ClassVar = Vit.shared | dict.fromkeys(["mlp_ratio", "use_swiglu_ffn"])
    modules: ClassVar = Vit.modules | {
        LAYER + r"layer_scale(\d)\.lambda1": r"blocks.\1.scale\2",
        LAYER + r"mlp\.weights_in": r"blocks.\1.feed.expand",
        LAYER + r"mlp\.weights_out": r"blocks.\1.feed.contract",
    }

    def _block(self, parts: Parts, attention: Attention) -> Block:
        config, width = self.config, self.config.hidden_size
        inner = int(width * config.mlp_ratio)
        feed = (
            GatedFeedForward(parts, width, -(-(2 * inner // 3) // 8) * 8)  # 2/3 as wide, to keep the size
            if config.use_swiglu_ffn
            else FeedForward(parts, width, inner, config.hidden_act)
        )
        return ScaledBlock(parts, attention, feed, config.layerscale_value)
