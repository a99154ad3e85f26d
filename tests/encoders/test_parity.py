"""Live comparisons with PyTorch. `make parity` installs it and runs them."""

import numpy as np
import pytest
import soundfile
import soxr
from flax import nnx

import rsajax
from tests.encoders import tiny

pytestmark = pytest.mark.parity


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_tiny_checkpoints_live(tmp_path, name):
    encoder, layers = rsajax.load_encoder(tiny.save(tmp_path, name)), tiny.pytorch_layers(tmp_path)
    for length in tiny.LENGTHS:
        stored = np.load(tiny.STORED / f"{name}.npz")[str(length)]
        assert tiny.relative_errors(stored, layers(tiny.waveform(length))).max() < 2e-5
    samples = tiny.waveform(31_000)
    assert tiny.relative_errors(encoder.frames(samples, 16_000).values, layers(samples)).max() < 2e-5


@pytest.mark.parametrize(
    "name",
    ["facebook/wav2vec2-base-960h", "openai/whisper-tiny", "openai/whisper-base", "facebook/w2v-bert-2.0"],
)
def test_real_weights_on_real_speech(data, name):
    encoder, layers = rsajax.load_encoder(name), tiny.pytorch_layers(name)
    errors = []
    for path in sorted((data / "speech/en_ljspeech").glob("*.flac"))[:10]:
        samples = soxr.resample(*soundfile.read(path), 16_000)
        errors.append(tiny.relative_errors(encoder.frames(samples, 16_000).values, layers(samples)))
    print(f"{name}, largest relative error by layer:", *(f"{error:.1e}" for error in np.max(errors, axis=0)))
    assert np.max(errors) < 1e-4


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_an_untrained_twin_starts_like_pytorchs(tmp_path, name):
    import transformers

    wide = {"d_model": 256} if name == "whisper" else {"hidden_size": 256, "conv_dim": [256] * 7}
    wide["num_buckets"] = 320
    config = transformers.AutoConfig.for_model(
        **tiny.CHECKPOINTS[name][1] | wide | {"max_bucket_distance": 800}
    )
    transformers.AutoModel.from_config(config).save_pretrained(tiny.save(tmp_path, name, {}))
    ours, theirs = (
        nnx.to_flat_state(nnx.state(rsajax.load_encoder(source)._model))
        for source in (f"{tmp_path}:untrained", tmp_path)
    )
    for (path, a), (_, b) in zip(ours, theirs, strict=True):
        # Transformers sets this one through its weight norm, to no effect. We keep the original's.
        declared = 2 * np.sqrt(256 / 2) if path == ("front", "position", "kernel") else np.linalg.norm(b[...])
        if path[:2] != ("front", "position") or path[2] == "kernel":
            assert np.linalg.norm(a[...]) == pytest.approx(declared, rel=0.15), path
        if path == ("front", "positions"):
            assert np.abs(a[...] - b[...]).max() < 1e-4
