"""A tiny wav2vec2 checkpoint with seeded weights, and what PyTorch makes of it.

Run as a script, with PyTorch installed, this writes the stored outputs again.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

STORED = Path(__file__).with_suffix(".npz")
CONV, HIDDEN, INNER, KERNELS = 8, 16, 24, [10, 3, 3, 3, 3, 2, 2]
CONFIG = {
    "model_type": "wav2vec2",
    "conv_dim": [CONV] * 7,
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_conv_pos_embeddings": 6,
    "num_conv_pos_embedding_groups": 2,
}
LENGTHS = {"shortest": 400, "odd": 7777, "second_bucket": 21_000}


def waveform(length):
    return 0.1 * np.random.RandomState(length).randn(length) + 0.02


def tensors():
    modules = {
        "feature_extractor.conv_layers.0.layer_norm": (CONV,),
        "feature_projection.layer_norm": (CONV,),
        "feature_projection.projection": (HIDDEN, CONV),
        "encoder.layer_norm": (HIDDEN,),
    }
    for layer in (f"encoder.layers.{number}" for number in range(2)):
        modules |= {f"{layer}.attention.{part}_proj": (HIDDEN, HIDDEN) for part in ("q", "k", "v", "out")}
        modules |= {f"{layer}.{norm}": (HIDDEN,) for norm in ("layer_norm", "final_layer_norm")}
        modules[f"{layer}.feed_forward.intermediate_dense"] = (INNER, HIDDEN)
        modules[f"{layer}.feed_forward.output_dense"] = (HIDDEN, INNER)
    shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in modules.items()}
    for number, kernel in enumerate(KERNELS):
        shapes[f"feature_extractor.conv_layers.{number}.conv.weight"] = (CONV, CONV if number else 1, kernel)
    position = {"weight_g": (1, 1, 6), "weight_v": (HIDDEN, HIDDEN // 2, 6), "bias": (HIDDEN,)}
    shapes |= {f"encoder.pos_conv_embed.conv.{name}": shape for name, shape in position.items()}
    random = np.random.RandomState(0)  # the one generator whose stream NumPy keeps fixed
    return {name: (0.4 * random.randn(*shape)).astype(np.float32) for name, shape in shapes.items()}


def save(folder, weights=None, **config):
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "preprocessor_config.json").write_text(json.dumps({"do_normalize": True}))
    save_file(weights or tensors(), folder / "model.safetensors")
    return folder


def pytorch_layers(checkpoint):
    """A function from samples at 16 kHz to [layers, frames, d]."""
    import torch
    from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

    front, model = (kind.from_pretrained(checkpoint) for kind in (Wav2Vec2FeatureExtractor, Wav2Vec2Model))

    @torch.no_grad()
    def layers(samples):
        inputs = front(samples, sampling_rate=16_000, return_tensors="pt").input_values
        return torch.cat(model(inputs, output_hidden_states=True).hidden_states).numpy()

    return layers


def relative_errors(ours, theirs):
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        layers = pytorch_layers(save(Path(folder)))
        np.savez(STORED, **{name: layers(waveform(length)) for name, length in LENGTHS.items()})
