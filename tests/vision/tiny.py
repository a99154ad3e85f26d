"""Tiny checkpoints of the image families, with seeded weights, and what PyTorch makes of them.

Run as a script, with PyTorch installed, this writes `stored/` again.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

from rsajax.encoders._neural import float32
from tests.encoders.tiny import tensors

STORED = Path(__file__).with_name("stored")
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
DINO = SIZES | {"model_type": "dinov2", "mlp_ratio": 2}
# The class in transformers; the config; and the preprocessor's. DINOv2's positions shrink, and then grow.
CHECKPOINTS = {
    "vit": (
        "ViTForImageClassification",
        SIZES | {"model_type": "vit", "intermediate_size": 24, "image_size": [12, 16]},
        {"size": {"height": 12, "width": 16}},
    ),
    "dinov2": ("Dinov2Model", DINO | {"image_size": 28}, {"size": {"shortest_edge": 15}, "crop_size": 12}),
    "dinov2-giant": (
        "Dinov2ForImageClassification",
        DINO | {"image_size": 12, "use_swiglu_ffn": True},
        {"size": 21, "crop_size": {"height": 20, "width": 16}, "image_mean": [0.485, 0.456, 0.406]},
    ),
}
PROCESSORS = {"vit": "ViTImageProcessorPil", "dinov2": "BitImageProcessorPil"}


def picture(height=23, width=37, seed=0):
    return np.random.RandomState(seed).randint(0, 256, (height, width, 3)).astype(np.uint8)


def shapes(name):
    return json.loads(str(np.load(STORED / f"{name}.npz")["shapes"]))


def save(folder, name="vit", weights=None, processor=None, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CHECKPOINTS[name][1] | config))
    (folder / "preprocessor_config.json").write_text(json.dumps(CHECKPOINTS[name][2] | (processor or {})))
    if weights != {}:
        save_file(weights or tensors(shapes=shapes(name)), folder / "model.safetensors")
    return folder


def our_layers(encoder, image):
    """[layers, 1 + patches, d], before any pooling."""
    length = encoder._family.length
    with float32():
        return np.concatenate(list(encoder._run([(encoder._prepared(image), length, length)], 1, length)))


def pytorch_layers(checkpoint):
    """A function from a Pillow image to the same."""
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(checkpoint)
    front = getattr(transformers, PROCESSORS[model.config.model_type]).from_pretrained(checkpoint)

    @torch.no_grad()
    def layers(image):
        return torch.cat(
            model(**front(image, return_tensors="pt"), output_hidden_states=True).hidden_states
        ).numpy()

    return layers


def write_stored(folder):
    import transformers

    for name, (kind, config, _) in CHECKPOINTS.items():
        getattr(transformers, kind)(transformers.AutoConfig.for_model(**config)).save_pretrained(
            folder / name
        )
        shapes = {key: value.shape for key, value in load_file(folder / name / "model.safetensors").items()}
        layers = pytorch_layers(save(folder / name, name, tensors(shapes=shapes)))
        np.savez_compressed(
            STORED / name, shapes=json.dumps(shapes), layers=layers(Image.fromarray(picture()))
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_stored(Path(temporary))
