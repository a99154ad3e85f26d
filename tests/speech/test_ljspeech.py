"""The main job on real recordings, against values computed with PyTorch, parselmouth and SciPy."""

import json

import pytest

import rsajax
from tests.definitions import assert_close


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "expected/en_ljspeech.scores.json").read_text())


@pytest.fixture(scope="module")
def ljspeech(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("ljspeech")
    rsajax.speech.collect_tokens(data / "speech/en_ljspeech", store, strict=True)
    return store


@pytest.mark.parity
def test_scores_at_every_layer(ljspeech, expected):
    rsajax.extract(ljspeech, rsajax.load_encoder(expected["model"]), strict=True)
    store = rsajax.Store(ljspeech)
    options = {"protocol": rsajax.speech.PROTOCOL, "measures": rsajax.speech.MEASURES}
    scores = rsajax.sweep(store.systems(), store.reference(), **options).to_frame()
    for measure, by_layer in expected["scores_by_layer"].items():
        assert_close(scores["score"][scores["measure"] == measure], by_layer, 0.005)
