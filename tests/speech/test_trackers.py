"""The search for a speaker's ceiling, and the tracker as one of a study's choices."""

import shutil

import numpy as np
import pytest
import soundfile

import rsajax
from rsajax.speech import MEASURES, PROTOCOL, Tracker, collect_tokens
from tests.corpora import FORMANTS, RATE, make_corpus, vowel
from tests.definitions import assert_close

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*looks mistracked"),
    pytest.mark.usefixtures("quick_figures"),
]


def test_each_synthetic_speaker_gets_a_ceiling_that_suits_their_voice(tmp_path, rng):
    """Playing a recording faster raises its pitch and all its formants alike."""
    labels, speeds = 4 * list(FORMANTS), {"low": 1, "high": 1.4}
    for speaker, speed in speeds.items():
        (path := tmp_path / f"corpus/{speaker}/a.wav").parent.mkdir(parents=True)
        samples = np.concatenate([vowel(FORMANTS[label], speed * rng.uniform(110, 150)) for label in labels])
        soundfile.write(path, samples + rng.normal(0, 1e-3, len(samples)), int(RATE * speed))
        rows = (
            f"{k * 0.15 / speed:.4f},{(k + 1) * 0.15 / speed:.4f},{label}\n" for k, label in enumerate(labels)
        )
        path.with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))
    errors = {}
    for ceiling in (None, "search"):
        tokens = collect_tokens(
            tmp_path / "corpus", tmp_path / "store", tracker=Tracker(ceiling=ceiling)
        ).tokens
        truth = tokens["speaker"].map(speeds) * [FORMANTS[label][1] for label in tokens["label"]]
        errors[ceiling] = (tokens["f2"] / truth - 1).abs().groupby(tokens["speaker"]).mean()
    ceilings = tokens.groupby("speaker")["ceiling"].first()
    assert ceilings["high"] > ceilings["low"] + 1000
    assert errors["search"].max() < 0.03 < errors[None]["high"]


def test_the_search_mends_the_front_vowels_of_a_real_speaker(data, tmp_path):
    found = [
        collect_tokens(data / "speech/voxangeles/ffm", tmp_path, tracker=Tracker(ceiling=ceiling))
        for ceiling in (None, "search")
    ]
    usual, searched = (collected.tokens.query("label == 'i'")["f2"].median() for collected in found)
    assert usual < 1400 < 2400 < searched
    assert [bool(collected.mistracked) for collected in found] == [True, False]


def test_a_study_scores_each_other_tracker_as_a_store_of_its_own_would(tmp_path):
    corpus, stores = make_corpus(tmp_path / "corpus", 5), [tmp_path / "usual", tmp_path / "other"]
    for store, tracker in zip(stores, (Tracker(), Tracker(formants=3, ceiling=7000)), strict=True):
        collect_tokens(corpus, store, tracker=tracker)
    for name in ("logmel", "mfcc"):
        rsajax.extract(stores[0], rsajax.load_encoder(name))
    trackers = {"three": {"formants": 3, "ceiling": 7000}, "the same": {"formants": 5}}
    study = {"stores": stores[:1], "sizes": [4], "analyses": ["tracker"], "draws": 3, "trackers": trackers}
    tables = rsajax.study.run(study, tmp_path / "out").tables
    sides = rsajax.Store(stores[0]).systems(), rsajax.Store(stores[1]).reference()
    expected = rsajax.sweep(*sides, protocol=PROTOCOL, measures={"rsa": MEASURES["rsa"]}).scores()["mean"]
    assert_close(tables["tracker"].query("draw == 0")["score"], expected)
    effects, usual = (
        tables["effects"].set_index(["choice", "quantity"])["estimate"],
        tables["scores"]["score"],
    )
    assert_close(effects["tracker", "displacement"], abs(np.diff(expected - usual).item()))
    assert not np.allclose(expected, usual)
    shutil.rmtree(corpus)
    assert "have moved" in rsajax.study.run(study, tmp_path / "later").tables["unsupported"]["reason"][0]
