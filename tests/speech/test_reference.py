import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile

import rsajax
from rsajax.speech import Tracker, collect_tokens, grouping
from tests.corpora import RATE, record, textgrid
from tests.definitions import assert_close


def test_a_median_over_the_middle_and_f3(corpus, tmp_path):
    tracker = Tracker(ceiling=4800, formants=4.5, window=0.02, pre_emphasis=100, middle=0.5)
    token = collect_tokens(corpus, tmp_path / "a", tracker=tracker).tokens.iloc[2]
    track = parselmouth.Sound(str(corpus / token.audio)).to_formant_burg(None, 4.5, 4800, 0.02, 100)
    times = token.start + np.linspace(0.04, 0.11, 15)
    expected = [np.median([track.get_value_at_time(k, time) for time in times]) for k in (1, 2, 3)]
    reference = rsajax.Store(tmp_path / "a", columns=["f1", "f2", "f3"]).reference()
    assert_close(reference.values[2], expected, 1e-6)


def test_ceilings_follow_speakers(tmp_path):
    corpus = tmp_path / "corpus"
    for name, f0 in {"anna/1": 150, "anna/2": 210, "ben/1": 110}.items():
        record(corpus / f"{name}.wav", 0, f0)
    voices = [soundfile.read(corpus / f"{name}.wav")[0] for name in ("ben/1", "anna/2")]
    soundfile.write(corpus / "talk.wav", np.concatenate(voices), RATE)
    tiers = {"ben - phones": ["", "IY1", *[""] * 22], "anna - phones": [*[""] * 13, "IY1"]}
    (corpus / "talk.TextGrid").write_text(textgrid(tiers))
    for ceiling, first in ((None, 5000), ("speaker", 5500)):
        tokens = collect_tokens(corpus, tmp_path / "a", tracker=Tracker(ceiling=ceiling)).tokens
        found = tokens.groupby(["speaker", "audio"])["ceiling"].mean().tolist()
        assert found == [first, 5500, 5500, 5000, 5000]


def test_lobanov_groupings_and_diphthongs(corpus, store):
    grid = corpus / "speaker0/0.TextGrid"
    grid.write_text(grid.read_text().replace("IY1", "IY0").replace("AA1", "AY1"))
    tokens = collect_tokens(corpus, store).tokens
    opened = rsajax.Store(store, grouping=grouping("stress"), diphthongs=False)
    reference, kept = opened.reference(lobanov=True), tokens[tokens["label"] != "AY1"]
    assert reference.labels.tolist() == kept["label"].str[:2].tolist()
    of_speaker = (kept["speaker"] == "speaker1").to_numpy()
    hertz = kept[["f1", "f2"]].to_numpy()[of_speaker]
    assert_close(reference.values[of_speaker], (hertz - hertz.mean(0)) / hertz.std(0, ddof=1))
    assert set(rsajax.Store(store, grouping={"IY0": "IY1"}).admitted["label"]) == set(tokens["label"]) - {
        "IY0"
    }


def test_a_users_own_formants(corpus, store, tmp_path):
    tokens, path = rsajax.Store(store).tokens, tmp_path / "mine.csv"
    table = pd.DataFrame({"File": tokens["audio"].str[9], "time": tokens["start"] + 0.05})
    table = table.assign(**{"F1 (Hz)": tokens["f1"].round(1), "F2 (Hz)": tokens["f2"].round(1)})
    table.loc[3, "F1 (Hz)"] = 0
    table.drop(4).sample(frac=1, random_state=0).to_csv(path, sep=";", decimal=",", index=False)
    expected = tokens[["f1", "f2"]].round(1).drop([3, 4])
    collect_tokens(corpus, tmp_path / "a", formant_table=path)
    assert_close(rsajax.Store(tmp_path / "a").reference().values, expected)
    faults = {
        "not a formant in Hz": table.assign(**{"F1 (Hz)": 4.2}),
        "an earlier line does": pd.concat([table, table[:1].assign(**{"F1 (Hz)": 999})]),
        "times are in seconds": table.assign(time=table["time"] * 1000),
    }
    for message, faulty in faults.items():
        faulty.to_csv(path)
        with pytest.raises(ValueError, match=message):
            collect_tokens(corpus, tmp_path / "a", formant_table=path)


@pytest.mark.parametrize("place", ["speaker0/1.wav,", "1,speaker0", "/old/speaker7/1.wav,"])
def test_formants_never_go_to_another_speakers_recording(corpus, tmp_path, place):
    rows = f"file,speaker,time,f1,f2\n{place},0.2,300,2300\n/old/speaker1/1.wav,,0.4,550,1850"
    (tmp_path / "mine.csv").write_text(rows)
    with pytest.warns(UserWarning, match="1 rows of .* lie within no token|have no formants"):
        tokens = collect_tokens(corpus, tmp_path / "a", formant_table=tmp_path / "mine.csv").tokens
    assert tokens.dropna(subset="f1")["token"].tolist() == ["speaker1/1.wav#1"]


def test_a_category_that_is_reliably_mistracked_is_named(corpus, store, tmp_path):
    tokens = rsajax.Store(store).tokens
    tokens.assign(f2=tokens["f2"].where(tokens["label"] != "UW1", tokens["f3"])).to_csv(tmp_path / "mine.csv")
    with pytest.warns(
        UserWarning, match="UW1 of corpus looks mistracked.* 6 of 6 tokens have F2 over 1950 Hz"
    ):
        assert len(collect_tokens(corpus, store, formant_table=tmp_path / "mine.csv").mistracked) == 1
