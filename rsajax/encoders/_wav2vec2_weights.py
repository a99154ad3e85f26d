"""A checkpoint's tensors, named and laid out for PyTorch, as the parameters of our wav2vec2."""

import re
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from rsajax.encoders._wav2vec2 import Wav2Vec2
from rsajax.measures._checks import quote

POSITION = "encoder.pos_conv_embed.conv"
MODULES = {
    r"feature_extractor\.conv_layers\.(\d+)\.conv": r"front.convs.\1",
    r"feature_extractor\.conv_layers\.0\.layer_norm": "front.time_norm",
    r"feature_projection\.layer_norm": "front.conv_norm",
    r"feature_projection\.projection": "front.projection",
    POSITION: "front.position",
    r"encoder\.layer_norm": "front.norm",
    r"encoder\.layers\.(\d+)\.attention\.q_proj": r"blocks.\1.query",
    r"encoder\.layers\.(\d+)\.attention\.k_proj": r"blocks.\1.key",
    r"encoder\.layers\.(\d+)\.attention\.v_proj": r"blocks.\1.value",
    r"encoder\.layers\.(\d+)\.attention\.out_proj": r"blocks.\1.out",
    r"encoder\.layers\.(\d+)\.layer_norm": r"blocks.\1.attention_norm",
    r"encoder\.layers\.(\d+)\.feed_forward\.intermediate_dense": r"blocks.\1.expand",
    r"encoder\.layers\.(\d+)\.feed_forward\.output_dense": r"blocks.\1.contract",
    r"encoder\.layers\.(\d+)\.final_layer_norm": r"blocks.\1.output_norm",
}
# Task heads, and what only pre-training uses.
UNUSED = re.compile(
    r"(lm_head|classifier|projector|layer_weights|quantizer|project_q|project_hid|masked_spec_embed)\b"
)
WEIGHT_NORM = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


def _fold_weight_norm(tensors: dict[str, np.ndarray]) -> None:
    for names in WEIGHT_NORM:
        if all(f"{POSITION}.{name}" in tensors for name in names):
            gain, direction = (tensors.pop(f"{POSITION}.{name}").astype(np.float64) for name in names)
            lengths = np.sqrt(np.sum(direction**2, axis=(0, 1), keepdims=True))
            tensors[f"{POSITION}.weight"] = gain * direction / lengths


def _our_name(name: str, tensor: np.ndarray) -> str:
    module, _, kind = name.rpartition(".")
    kind = {"weight": "scale" if tensor.ndim == 1 else "kernel"}.get(kind, kind)
    for pattern, ours in MODULES.items():
        if found := re.fullmatch(pattern, module):
            return f"{found.expand(ours)}.{kind}"
    return name


def load_wav2vec2(config: Any, tensors: dict[str, np.ndarray]) -> Wav2Vec2:
    """Any weight that is missing, unknown or of another shape is an error."""
    tensors = {name.removeprefix("wav2vec2."): tensor for name, tensor in tensors.items()}
    _fold_weight_norm(tensors)
    # Reversing the axes turns [out, in, taps] into Flax's [taps, in, out].
    given = {_our_name(name, tensor): tensor.T for name, tensor in tensors.items() if not UNUSED.match(name)}
    model = nnx.eval_shape(lambda: Wav2Vec2(config, nnx.Rngs(0)))
    wanted = {".".join(map(str, path)): value for path, value in nnx.to_flat_state(nnx.state(model))}
    faults = {
        "lacks the weights": wanted.keys() - given.keys(),
        "has the unknown weights": given.keys() - wanted.keys(),
        "disagrees with its config on the shape of": {
            name for name in wanted.keys() & given.keys() if wanted[name].shape != given[name].shape
        },
    }
    for fault, names in faults.items():
        if names:
            raise ValueError(f"the checkpoint {fault} {quote(sorted(names), 4)}")
    for name, parameter in wanted.items():
        parameter.set_value(jnp.asarray(given[name], jnp.float32))
    return model
