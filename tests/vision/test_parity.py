"""Live comparisons with PyTorch. `make parity` installs it and runs them."""

import numpy as np
import pytest
from flax import nnx
from matplotlib.cbook import get_sample_data
from PIL import Image

import rsajax
from experiments.vision.sprites import render
from tests.encoders.tiny import relative_errors
from tests.vision import tiny

pytestmark = pytest.mark.parity


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_the_stored_layers_are_pytorchs(tmp_path, name):
    live = tiny.pytorch_layers(tiny.save(tmp_path, name))(Image.fromarray(tiny.picture()))
    assert relative_errors(np.load(tiny.STORED / f"{name}.npz")["layers"], live).max() < 2e-5


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "facebook/dinov2-small"])
def test_real_weights_on_a_photograph_noise_and_sprites(name):
    encoder, layers = rsajax.load_encoder(name), tiny.pytorch_layers(name)
    made = tiny.picture(300, 451), *(render(shape, 0.8, 1, 0.3, 0.6) for shape in range(3))
    errors = []
    for image in (Image.open(get_sample_data("grace_hopper.jpg", False)), *map(Image.fromarray, made)):
        expected = layers(image := image.convert("RGB"))
        pooled = relative_errors(
            encoder.features(image)[:, None], expected[:, 1:].mean(axis=1, keepdims=True)
        )
        errors.append(np.maximum(relative_errors(tiny.our_layers(encoder, image), expected), pooled))
    print(f"{name}, largest relative error by layer:", *(f"{error:.1e}" for error in np.max(errors, axis=0)))
    assert np.max(errors) < 1e-4


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_an_untrained_twin_starts_like_pytorchs(tmp_path, name):
    import transformers

    config = transformers.AutoConfig.for_model(**tiny.CHECKPOINTS[name][1] | {"hidden_size": 512})
    transformers.AutoModel.from_config(config).save_pretrained(tiny.save(tmp_path, name, {}))
    ours, theirs = (
        nnx.to_flat_state(nnx.state(rsajax.load_encoder(source)._model))
        for source in (f"{tmp_path}:untrained", tmp_path)
    )
    for (path, a), (_, b) in zip(ours, theirs, strict=True):
        assert np.linalg.norm(a[...]) == pytest.approx(np.linalg.norm(b[...]), rel=0.2), path
