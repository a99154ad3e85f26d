"""Every family: against PyTorch's stored outputs, in time, and in batches."""

from functools import cache

import jax
import numpy as np
import pytest

import rsajax
from rsajax.encoders._audio_encoder import pool
from rsajax.encoders._encoder import Piece
from tests.definitions import assert_close
from tests.encoders import tiny

pytestmark = pytest.mark.usefixtures("quick_compiles")
FAMILIES = ["wav2vec2", "xls-r", "hubert", "wavlm", "w2v-bert", "whisper"]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    return cache(lambda name: rsajax.load_encoder(tiny.save(tmp_path_factory.mktemp(name), name)))


@pytest.mark.parametrize("name", tiny.CHECKPOINTS)
def test_every_layer_is_pytorchs(load, name):
    for length in tiny.LENGTHS:
        values = load(name).frames(tiny.waveform(length), 16_000).values
        assert tiny.relative_errors(values, np.load(tiny.STORED / f"{name}.npz")[str(length)]).max() < 2e-5


@pytest.mark.parametrize("name", [*FAMILIES, "logmel", "mfcc"])
def test_the_frames_that_hear_a_burst_are_centred_on_it(tmp_path, name):
    """Without positional terms, layer 0 is the same in every frame that hears only silence."""
    if name in FAMILIES:
        positional = ("weight.original0", "embed_positions.weight", "pos_conv_embed.conv.bias")
        weights = {key: value * (not key.endswith(positional)) for key, value in tiny.tensors(name).items()}
        name = tiny.save(tmp_path, name, weights)
    encoder, misses = rsajax.load_encoder(name), []
    for start in range(8000, 8320, 20):  # across one frame, so that the mean resolves 1 ms
        samples = np.zeros(16_000)
        samples[start : start + 1600] = tiny.waveform(1600)
        values, times = encoder.frames(samples, 16_000)
        heard = times[(np.abs(values[0] - values[0, 5]).max(axis=1) > 1e-4) & (times > 0.1) & (times < 0.9)]
        misses.append((heard[0] + heard[-1]) / 2 - (start + 800) / 16_000)
    assert abs(np.mean(misses)) < 0.0015


@pytest.mark.parametrize("name", FAMILIES)
def test_a_batch_as_on_an_accelerator_equals_single_runs(load, monkeypatch, name):
    encoder, spans = load(name), np.array([[0, 0.02], [0.1, 0.33], [0.205, 0.206], [0.4, 9]])
    batch = [(tiny.waveform(n).astype(np.float32), spans[:k]) for n, k in ((7777, 4), (720, 1), (14_777, 3))]
    expected = [pool(encoder.frames(samples, 16_000), spans)[[0, 2]] for samples, spans in batch]
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr("rsajax.encoders._neural.ACCELERATOR_FRAMES", 400)
    for ours, alone in zip(
        encoder._pooled([Piece(*fields) for fields in batch], [0, 2]), expected, strict=True
    ):
        assert tiny.relative_errors(ours, alone).max() < 2e-5


@pytest.mark.parametrize("name", FAMILIES)
def test_silence_gives_finite_frames(load, name):
    assert np.isfinite(load(name).frames(np.zeros(8000), 16_000).values).all()


@pytest.mark.parametrize("name", ["wavlm", "w2v-bert", "whisper"])
def test_untrained_twins_follow_their_seed(load, name):
    twins = [rsajax.load_encoder(f"{load(name).name}:untrained{seed}") for seed in ("", "-0", "-1")]
    default, seed_0, seed_1 = (twin.frames(tiny.waveform(7777), 16_000).values for twin in twins)
    assert np.array_equal(default, seed_0)
    assert tiny.relative_errors(seed_0, seed_1).min() > 1e-3
    assert len({encoder.description["weights_sha256"] for encoder in (*twins, load(name))}) == 3


def test_the_x64_flag_changes_nothing(load):
    with jax.enable_x64(True):
        values = load("wavlm").frames(tiny.waveform(7777), 16_000).values
    assert values.dtype == np.float32
    assert_close(values, load("wavlm").frames(tiny.waveform(7777), 16_000).values, 0)
