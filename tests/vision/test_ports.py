"""ViT and DINOv2: against PyTorch's stored outputs, and against the processors of transformers."""

from functools import cache

import jax
import numpy as np
import pytest
from PIL import Image

import rsajax
from rsajax.encoders._checkpoint import import_transformers
from rsajax.encoders._load import twin_names
from rsajax.encoders._ports._processor import Processor
from tests.definitions import assert_close
from tests.encoders.tiny import relative_errors, tensors
from tests.vision import tiny

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    return cache(lambda name: rsajax.load_encoder(tiny.save(tmp_path_factory.mktemp(name), name)))


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_every_layer_is_pytorchs(load, name):
    expected, image = np.load(tiny.STORED / f"{name}.npz")["layers"], Image.fromarray(tiny.picture())
    assert relative_errors(tiny.our_layers(load(name), image), expected).max() < 2e-5
    assert_close(load(name).features(image), expected[:, 1:].mean(axis=1), 1e-4)


def test_the_class_token_is_a_system_of_its_own(load):
    encoder = rsajax.load_encoder(f"{load('vit').name}:cls")
    assert_close(encoder.features(tiny.picture()), np.load(tiny.STORED / "vit.npz")["layers"][:, 0], 1e-4)
    assert encoder.description == load("vit").description | {"pooling": "cls"}
    assert twin_names(["pixels", encoder.name])[2] == f"{encoder.name}:untrained-2"


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ViT", {"size": 224}),
        ("ViT", {"size": {"height": 30, "width": 41}, "resample": 3, "do_normalize": False}),
        ("Bit", {"size": {"shortest_edge": 256}, "image_std": [0.229, 0.224, 0.225]}),
        ("Bit", {"size": 33, "crop_size": {"height": 30, "width": 21}, "do_rescale": False}),
    ],
)
def test_preprocessing_is_that_of_transformers(kind, settings):
    theirs = getattr(import_transformers(f"models.{kind.lower()}"), f"{kind}ImageProcessorPil", None)
    if theirs is None:
        pytest.skip("this version of transformers has no processors for Pillow")
    for shape in ((64, 64), (301, 457), (90, 23)):
        image = Image.fromarray(tiny.picture(*shape))
        expected = np.moveaxis(theirs(**settings)(image)["pixel_values"][0], 0, -1)
        np.testing.assert_allclose(Processor(settings, kind)(image), expected, 1e-6, 1e-6)


def test_the_newer_names_of_weights_change_nothing(load, tmp_path):
    weights = tensors(shapes=tiny.shapes("vit"))
    renamed = {"encoder.layer.": "layers.", "attention.output.dense": "attention.o_proj"}
    renamed |= {f"attention.{name}": f"{name[0]}_proj" for name in ("query", "key", "value")}
    for old, new in (renamed | {"intermediate.dense": "mlp.fc1", "output.dense": "mlp.fc2"}).items():
        weights = {key.replace(old, new): value for key, value in weights.items()}
    assert weights.keys() != tiny.shapes("vit").keys()
    assert rsajax.load_encoder(tiny.save(tmp_path, "vit", weights)).description == load("vit").description


def test_a_batch_as_on_an_accelerator_equals_single_runs(load, monkeypatch):
    encoder, images = load("dinov2"), [Image.fromarray(tiny.picture(seed=seed)) for seed in range(3)]
    expected = np.stack([encoder.features(image)[[0, 2]] for image in images])
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert_close(
        encoder._encode_batch([encoder._prepared(image) for image in images], [0, 2], 4), expected, 1e-4
    )


def test_untrained_twins_follow_their_seed(load):
    twins = [rsajax.load_encoder(f"{load('dinov2').name}:untrained{seed}") for seed in ("", "-0", "-1")]
    default, seed_0, seed_1 = (twin.features(tiny.picture()) for twin in twins)
    assert np.array_equal(default, seed_0)
    assert np.abs(seed_0 - seed_1).max() > 0.01
    assert [encoder.description["untrained_seed"] for encoder in (*twins, load("dinov2"))] == [0, 0, 1, None]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("vit", {"num_channels": 1}, "num_channels = 1"),
        ("vit", {"image_size": 16}, r"image_size = \(16, 16\)"),
        ("vit", {"processor": {"image_processor_type": "CLIPImageProcessor"}}, "'CLIP', and rsajax"),
        ("vit", {"processor": {"size": {"longest_edge": 9}}}, "a setting that rsajax cannot read"),
        ("dinov2", {"processor": {"do_center_crop": False}}, "leaves them of any shape"),
        ("dinov2", {"processor": {"crop_size": 16}}, "pads images"),
        ("dinov2", {"use_swiglu_ffn": True}, "does not fit its config"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, name, change, message):
    with pytest.raises(ValueError, match=message):
        rsajax.load_encoder(tiny.save(tmp_path, name, **change))


def test_audio_and_images_are_not_confused(checkpoint):
    with pytest.raises(ValueError, match="pixels takes images"):
        rsajax.load_encoder("pixels").frames(np.zeros(999), 16_000)
    with pytest.raises(ValueError, match="logmel takes audio"):
        rsajax.load_encoder("logmel").features(tiny.picture())
    with pytest.raises(ValueError, match="only a model of images has a class token"):
        rsajax.load_encoder(f"{checkpoint}:cls")
