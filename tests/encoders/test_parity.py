"""Live comparisons with PyTorch. `make parity` installs it and runs them."""

import numpy as np
import pytest
import soundfile
import soxr

import rsajax
from tests.encoders import tiny_wav2vec2 as tiny

pytestmark = pytest.mark.parity
BASE = "facebook/wav2vec2-base-960h"


def test_the_stored_outputs_are_pytorchs(checkpoint):
    layers = tiny.pytorch_layers(checkpoint)
    for name, stored in np.load(tiny.STORED).items():
        assert tiny.relative_errors(stored, layers(tiny.waveform(tiny.LENGTHS[name]))).max() < 1e-5


def test_the_base_model_on_real_speech(data):
    encoder, layers = rsajax.load_encoder(BASE), tiny.pytorch_layers(BASE)
    errors = []
    for path in sorted((data / "speech/en_ljspeech").glob("*.flac"))[:10]:
        samples = soxr.resample(*soundfile.read(path), 16_000)
        errors.append(tiny.relative_errors(encoder.frames(samples, 16_000).values, layers(samples)))
    print("largest relative error by layer:", *(f"{error:.1e}" for error in np.max(errors, axis=0)))
    assert np.max(errors) < 1e-4


def test_the_untrained_twin_starts_like_pytorchs(tmp_path):
    from flax import nnx
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    wide = {"conv_dim": [128] * 7, "hidden_size": 256, "intermediate_size": 256}
    Wav2Vec2Model(Wav2Vec2Config(**tiny.CONFIG | wide)).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    ours, theirs = (
        nnx.to_flat_state(nnx.state(rsajax.load_encoder(name)._model))
        for name in (f"{tmp_path}:untrained", tmp_path)
    )
    for (path, a), (_, b) in zip(ours, theirs, strict=True):
        # Transformers sets this one through its weight norm, to no effect. We keep what it declares.
        declared = 2 * np.sqrt(256 / 2) if path == ("front", "position", "kernel") else np.linalg.norm(b[...])
        assert np.linalg.norm(a[...]) == pytest.approx(declared, rel=0.15), path
