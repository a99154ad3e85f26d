import numpy as np
import pytest
import soundfile

import rsajax
from rsajax.speech import Tracker, collect_tokens
from tests.corpora import contents, record
from tests.definitions import assert_close


@pytest.fixture(scope="module")
def logmel():
    return rsajax.load_encoder("logmel")


def test_each_token_gets_its_own_frames(corpus, store, checkpoint):
    encoder = rsajax.load_encoder(checkpoint)
    assert rsajax.extract(store, encoder).shape == (3, 30, 16)
    opened = rsajax.Store(store)
    features = opened.systems()[encoder.name]
    assert opened.encoders == {encoder.name: encoder.description}
    assert features.labels.tolist() == opened.reference().labels.tolist() == opened.tokens["label"].tolist()
    for token in opened.tokens.itertuples():
        values, times = encoder.frames(*soundfile.read(corpus / token.audio))
        expected = values[:, (token.start <= times) & (times < token.end)].mean(axis=1)
        assert_close(features.values[:, token.Index], expected, 1e-6)


def test_only_what_is_missing_is_computed(corpus, store, logmel):
    assert rsajax.extract(store, logmel).computed == 3
    collect_tokens(corpus, store, tracker=Tracker(ceiling=4800))
    assert rsajax.extract(store, logmel).computed == 0
    record(corpus / "new.wav", 9)
    collect_tokens(corpus, store)
    with pytest.raises(ValueError, match="run `rsajax extract` again"):
        rsajax.Store(store).systems()
    assert rsajax.extract(store, logmel).computed == 1
    damaged = next(store.glob("features/*/*.npy"))
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.raises(ValueError, match=damaged.name):
        np.asarray(rsajax.Store(store).systems()["logmel"].values)
    assert rsajax.extract(store, logmel).computed == 1


def test_a_skipped_recording_leaves_both_sides(corpus, store, logmel):
    record(corpus / "speaker1/1.wav", 9)
    with pytest.warns(UserWarning, match=r"speaker1/1\.wav: the audio has changed"):
        rsajax.extract(store, logmel)
    opened = rsajax.Store(store)
    assert np.asarray(opened.systems()["logmel"].values).shape == (1, 20, 80)
    assert opened.reference().clusters.tolist() == ["speaker0"] * 20
    assert set(rsajax.Store(store, clusters="recording").reference().clusters) == {
        "speaker0/0.wav",
        "speaker0/2.wav",
    }


def test_an_interrupted_extraction_harms_nothing(store, logmel, checkpoint, monkeypatch):
    rsajax.extract(store, logmel)
    before, encoder = contents(store), rsajax.load_encoder(checkpoint)
    frames, heard = encoder.frames, []

    def interrupted(*arguments):
        if heard:
            raise KeyboardInterrupt
        heard.append(True)
        return frames(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(encoder, "frames", interrupted)
        with pytest.raises(KeyboardInterrupt):
            rsajax.extract(store, encoder)
    assert before.items() <= contents(store).items()
    assert list(rsajax.Store(store).systems()) == ["logmel"]
    assert rsajax.extract(store, encoder).computed == 2
