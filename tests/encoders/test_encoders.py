import jax
import numpy as np
import pytest
import soxr
from huggingface_hub import constants

import rsajax
from rsajax.encoders._encoder import Frames, pool
from rsajax.encoders._transformers import import_transformers
from tests.definitions import assert_close
from tests.encoders import tiny_wav2vec2 as tiny

SAMPLES = tiny.waveform(7777)


@pytest.fixture(scope="module")
def encoder(checkpoint):
    return rsajax.load_encoder(checkpoint)


@pytest.mark.parametrize("name", tiny.LENGTHS)
def test_every_layer_is_pytorchs(encoder, name):
    frames = encoder.frames(tiny.waveform(tiny.LENGTHS[name]), 16_000)
    assert tiny.relative_errors(frames.values, np.load(tiny.STORED)[name]).max() < 1e-5
    assert_close(frames.times, 0.0125 + 0.02 * np.arange(frames.values.shape[1]))


def test_the_x64_flag_changes_nothing(encoder):
    with jax.enable_x64(True):
        values = encoder.frames(SAMPLES, 16_000).values
    assert values.dtype == np.float32
    assert np.array_equal(values, encoder.frames(SAMPLES, 16_000).values)


def test_untrained_twins_follow_their_seed(checkpoint, encoder):
    twins = [rsajax.load_encoder(f"{checkpoint}:untrained{seed}") for seed in ("", "-0", "-1")]
    default, zero, one, trained = (item.frames(SAMPLES, 16_000).values for item in (*twins, encoder))
    assert np.array_equal(default, zero)
    assert min(tiny.relative_errors(zero, other).min() for other in (one, trained)) > 0.5


def test_logmel_is_whispers_front_end():
    front = import_transformers("models.whisper").WhisperFeatureExtractor()
    expected = front(SAMPLES, sampling_rate=16_000, padding="do_not_pad").input_features[0]
    assert_close(
        rsajax.load_encoder("logmel").frames(SAMPLES, 16_000).values, np.transpose(expected)[None], 1e-5
    )


def test_a_click_shows_at_its_time_at_any_rate():
    samples = np.zeros((44_100, 2), np.int16)
    samples[22_050, 1] = 20_000
    frames = rsajax.load_encoder("logmel").frames(samples, 44_100)
    assert frames.times[frames.values[0].sum(axis=1).argmax()] == 0.5


def test_other_rates_are_resampled(encoder):
    expected = encoder.frames(soxr.resample(SAMPLES, 8000, 16_000), 16_000)
    assert np.array_equal(encoder.frames(SAMPLES, 8000).values, expected.values)


def test_a_token_is_the_mean_of_the_frames_centred_in_it():
    frames = Frames(np.array([1.0, 2, 4, 8, 16])[None, :, None], np.arange(5) * 0.1)
    spans = np.array([[0.1, 0.3], [0.3, 9], [0.16, 0.19], [7, 8]])
    assert pool(frames, spans).ravel().tolist() == [3, 12, 4, 16]


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (SAMPLES[:399], 16_000, "takes at least 0.025 s"),
        (np.zeros(121 * 16_000), 16_000, "takes at most 120 s"),
        (np.full(999, np.nan), 16_000, "non-finite"),
        (SAMPLES, 16, "sampling rate in Hz"),
    ],
)
def test_bad_audio_names_its_cause(encoder, samples, rate, message):
    with pytest.raises(ValueError, match=message):
        encoder.frames(samples, rate)


def test_a_task_head_and_its_prefix_are_passed_over(tmp_path, encoder):
    weights = {f"wav2vec2.{name}": tensor for name, tensor in tiny.tensors().items()}
    with_head = rsajax.load_encoder(tiny.save(tmp_path, weights | {"lm_head.bias": np.zeros(3)}))
    assert with_head.description == encoder.description


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "model_type = 'bert'"),
        ({"do_stable_layer_norm": True}, "do_stable_layer_norm = True"),
        ({"num_hidden_layers": 3}, "lacks the weights 'blocks.2"),
        ({"num_hidden_layers": 1}, "unknown weights 'blocks.1"),
        ({"intermediate_size": 5}, "disagrees with its config"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        rsajax.load_encoder(tiny.save(tmp_path, **change))


def test_truncated_weights_are_named(tmp_path):
    path = tiny.save(tmp_path) / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged or cut short"):
        rsajax.load_encoder(tmp_path)


def test_a_hub_checkpoint_records_its_revision_and_works_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match="could not be downloaded"):
        rsajax.load_encoder("lab/tiny")
    revision, repository = "ab" * 20, tmp_path / "models--lab--tiny"
    (repository / "snapshots" / revision).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    tiny.save(repository / "snapshots" / revision)
    assert rsajax.load_encoder("lab/tiny").description["revision"] == revision
