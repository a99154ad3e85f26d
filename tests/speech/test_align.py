"""From transcribed speech to the aligner's input, and back. The FLEURS copies are synthetic."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from huggingface_hub import constants

import rsajax
from rsajax.cli._main import main
from rsajax.speech._synthetic import LANGUAGES, speak
from tests.corpora import RATE, record

TEXTS = {"11.wav": 'he said "no', "22.wav": "NA"}


@pytest.fixture
def sound(tmp_path, monkeypatch):
    """Quiet floats, as FLEURS has them. No aligner is on the path."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    record(tmp_path / "model.wav", 0)
    soundfile.write(
        content := io.BytesIO(), soundfile.read(tmp_path / "model.wav")[0] / 500, RATE, "FLOAT", format="WAV"
    )
    return content.getvalue()


def native(folder, sound):
    (folder := folder / "data/es_419/audio").mkdir(parents=True)
    (folder.parent / "test.tsv").write_text(
        "".join(f'7\t{k}\t"Raw\t{v}\tx\t9\tMALE\n' for k, v in TEXTS.items())
    )
    with tarfile.open(folder / "test.tar.gz", "w:gz") as archive:
        for name in TEXTS:
            member = tarfile.TarInfo(f"test/{name}")
            member.size = len(sound)
            archive.addfile(member, io.BytesIO(sound))


def parquet(folder, sound):
    (folder := folder / "parquet-data/es_419").mkdir(parents=True)
    rows = [{"audio": {"bytes": sound, "path": k}, "transcription": v} for k, v in TEXTS.items()]
    pd.DataFrame(rows).to_parquet(folder / "test-00000-of-00001.parquet")


def plain(folder, sound):
    (folder := folder / "es_419").mkdir(parents=True)
    for name, text in TEXTS.items():
        (folder / name).write_bytes(sound)
        (folder / name).with_suffix(".txt").write_text(text, "utf-16")


def common_voice(folder, sound):
    (folder := folder / "es_419/clips").mkdir(parents=True)
    for name in (*TEXTS, "unlisted.wav"):
        (folder / name).write_bytes(sound)
    rows = "".join(f"c0ffee\t{name}\t{text}\n" for name, text in TEXTS.items())
    (folder.parent / "test.tsv").write_text("client_id\tpath\tsentence\n" + rows)


@pytest.mark.parametrize("layout", [native, parquet, plain, common_voice, "hub"])
def test_every_source_gives_the_same_input(tmp_path, sound, monkeypatch, layout):
    source, out = tmp_path / "source", tmp_path / "my out"
    if layout == "hub":
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        source, cached = "google/fleurs", tmp_path / "datasets--google--fleurs"
        with pytest.raises(ValueError, match="could not be downloaded"):
            rsajax.speech.align(source, out, languages="es_419")
        parquet(cached / "snapshots" / ("ab" * 20), sound)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("ab" * 20)
    else:
        layout(source, sound)
    done = rsajax.speech.align(source, out, languages=["es_419"] * (layout == "hub"))
    folder = "es_419/c0ffee" if layout is common_voice else "es_419"
    assert done.recordings == {"es_419": 2}
    for name, text in TEXTS.items():
        assert (out / "audio" / folder / name).read_bytes() == sound
        assert (out / "input" / folder / name).with_suffix(".lab").read_text() == f"{text}\n"
        assert np.abs(soundfile.read(out / "input" / folder / name)[0]).max() == pytest.approx(0.9, abs=1e-3)
    places = [str(out / part / "es_419") for part in ("input", "aligned")]
    assert shlex.split(done.commands[-1])[:6] == ["mfa", "align", places[0], *["spanish_mfa"] * 2, places[1]]


def test_the_aligner_runs_once_for_each_input_and_its_result_is_read(tmp_path, sound, quick_figures):
    native(tmp_path / "source", sound)
    arguments = ["align", str(tmp_path / "source"), "--out", str(tmp_path / "out")]
    assert "mfa model download acoustic spanish_mfa" in CliRunner().invoke(main, arguments).stdout
    (program := tmp_path / "bin/mfa").parent.mkdir()
    program.write_text(
        f"""#!{sys.executable}
import pathlib, shutil, sys
out = pathlib.Path(sys.argv[5])
out.mkdir(parents=True, exist_ok=True)
for name in ("11", "22"):
    shutil.copy({str(tmp_path / "model.TextGrid")!r}, out / f"{{name}}.TextGrid")
print(sys.argv[4], file=open({str(tmp_path / "calls")!r}, "a"))
sys.exit(sys.argv[4] == "broken")
"""
    )
    program.chmod(0o755)
    for extra in ([], [], *[["--acoustic-model", "broken"]] * 2):
        outcome = CliRunner().invoke(main, arguments + extra)
        assert ("the aligner failed on es_419" if extra else "es_419: 20 tokens in ARPAbet") in outcome.output
    assert (tmp_path / "calls").read_text().split() == ["spanish_mfa", "broken", "broken"]


def test_bad_recordings_are_named_and_the_rest_is_kept(tmp_path, sound):
    plain(tmp_path / "source", sound)
    (tmp_path / "source/es_419/11.wav").write_bytes(b"not audio")
    (tmp_path / "source/es_419/33.wav").write_bytes(sound)
    with pytest.warns(UserWarning, match="skipped"):
        done = rsajax.speech.align(tmp_path / "source", tmp_path / "out")
    assert (done.recordings, list(done.skipped)) == ({"es_419": 1}, ["es_419/11.wav", "es_419/33.wav"])


@pytest.mark.mfa
@pytest.mark.timeout(1800)
@pytest.mark.filterwarnings("ignore:.*looks mistracked")
def test_the_real_aligner(tmp_path):
    """It proves that the real program takes our commands and files, and that its four outputs read alike.

    It says little about times: its model is trained on a minute of synthetic speech.
    """
    speak("English", truth := tmp_path / "truth")
    source, entries = shutil.copytree(truth, tmp_path / "en"), set()
    for grid in list(source.rglob("*.TextGrid")):
        tiers = rsajax.read_alignment(grid).query("label != ''")
        words, phones = (tiers[tiers["tier"] == name] for name in ("word", "phoneme"))
        middles = (phones["start"] + phones["end"]) / 2
        # The aligner drops punctuation, and the synthesiser speaks some pairs as one word.
        spoken = [
            (re.sub(r"\W", "", word.label.lower()), phones["label"][middles.between(word.start, word.end)])
            for word in words.itertuples()
        ]
        entries |= {f"{word}\t{' '.join(labels)}\n" for word, labels in spoken if len(labels)}
        grid.with_suffix(".lab").write_text(" ".join(word for word, labels in spoken if len(labels)))
        grid.unlink()
    (dictionary := tmp_path / "words.dict").write_text("".join(sorted(entries)), "utf-8")
    (config := tmp_path / "train.yaml").write_text("training:\n  - monophone:\n      num_iterations: 20\n")
    model, scratch = tmp_path / "model.zip", ["--clean", "--temporary_directory", tmp_path / "scratch"]
    subprocess.run(["mfa", "train", source, dictionary, model, "--config_path", config, *scratch], check=True)

    done = rsajax.speech.align(
        source, tmp_path / "out", dictionary=str(dictionary), acoustic_model=str(model)
    )
    assert (done.commands, done.recordings) == ([], {"en": 3 * (len(LANGUAGES["English"]) - 1)})
    ours = rsajax.speech.collect_tokens(done.audio, tmp_path / "store", alignments=done.alignments).tokens
    true = rsajax.speech.collect_tokens(truth, tmp_path / "true").tokens
    assert ours["label"].tolist() == true["label"].tolist()
    # A model of a minute's speech misplaces many phones, but a shift or a wrong rate would misplace them all.
    errors = np.abs(ours["start"] + ours["end"] - true["start"] - true["end"]) / 2
    assert np.mean(errors < 0.03) > 0.2
    for kind in ("json", "csv", "short_textgrid"):
        command = ["mfa", "align", tmp_path / "out/input/en", dictionary, model, tmp_path / kind / "en"]
        subprocess.run([*command, "--output_format", kind, *scratch], check=True)
        other = rsajax.speech.collect_tokens(
            done.audio, tmp_path / "store", alignments=tmp_path / kind
        ).tokens
        pd.testing.assert_frame_equal(other[["token", "label"]], ours[["token", "label"]])
        # Its CSV names each speaker; otherwise the folder does.
        assert other["speaker"].str.removeprefix("en/").equals(ours["speaker"].str.removeprefix("en/"))
        np.testing.assert_allclose(other[["start", "end"]], ours[["start", "end"]], atol=0.011)


def fake_aligner(folder, body):
    (program := folder / "bin/mfa").parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\nimport pathlib, shutil, sys\n"
        f"corpus, out = (pathlib.Path(sys.argv[k]) for k in (2, 5))\n{body}"
    )
    program.chmod(0o755)


@pytest.mark.parametrize(
    ("language", "models"),
    [("cmn_hans_cn", ["mandarin_china_mfa", "mandarin_mfa"]), ("ta_in", ["tamil_cv"] * 2)],
)
def test_models_with_other_names(tmp_path, sound, language, models):
    plain(tmp_path, sound)
    done = rsajax.speech.align((tmp_path / "es_419").rename(tmp_path / language), tmp_path / "out")
    assert shlex.split(done.commands[-1])[3:5] == models


def test_a_dictionary_is_checked_against_its_model(tmp_path, sound, monkeypatch):
    plain(tmp_path / "source", sound)
    monkeypatch.setenv("MFA_ROOT_DIR", str(tmp_path))
    for kind in ("acoustic", "dictionary"):
        (tmp_path / "pretrained_models" / kind).mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "pretrained_models/acoustic/spanish_mfa.zip", "w") as archive:
        archive.writestr("spanish_mfa/meta.json", json.dumps({"phones": ["n", "o", "a˥"]}))
    words = tmp_path / "pretrained_models/dictionary/spanish_mfa.dict"
    words.write_text("no\t0.99\t0.1\t1.0\t1.0\tn o\nna n a˥\n<unk>\tspn\n", "utf-8")
    assert rsajax.speech.align(tmp_path / "source", tmp_path / "out").commands
    words.write_text("no\tn o\nna\tn a˥˥\n", "utf-8")
    with pytest.raises(ValueError, match=r"1 of its 2 pronunciations have phones that the model lacks.*a˥˥"):
        rsajax.speech.align(tmp_path / "source", tmp_path / "out")


def test_a_language_that_fails_costs_no_other(tmp_path, sound, quick_figures):
    plain(source := tmp_path / "source", sound)
    for language in ("de_de", "ff_sn"):
        shutil.copytree(source / "es_419", source / language)
    fake_aligner(
        tmp_path,
        f"""assert corpus.name != "de_de"
out.mkdir(parents=True)
for audio in corpus.glob("*.wav"):
    shutil.copy({str(tmp_path / "model.TextGrid")!r}, out / f"{{audio.stem}}.TextGrid")
""",
    )
    outcome = CliRunner().invoke(main, ["align", str(source), "--out", str(tmp_path / "out")])
    warned = [line for line in outcome.stderr.splitlines() if line.startswith("warning: skipped")]
    assert [line.split(",")[0].split(";")[0] for line in warned] == [
        "warning: skipped ff_sn: no model is known for the language 'ff_sn'",
        "warning: skipped de_de: the aligner failed on de_de",
    ]
    assert (outcome.exit_code, rsajax.Store(tmp_path / "out/store").languages) == (0, ["es_419"])
    with pytest.raises(ValueError, match="no model is known"):
        rsajax.speech.align(source, tmp_path / "out", strict=True)


@pytest.mark.filterwarnings("ignore:.*looks mistracked")
def test_times_survive_resampling_and_stay_with_their_recording(tmp_path, sound):
    """A stand-in aligner finds each recording's one burst in our copy, and labels it by the transcript."""
    bursts = {"a": (44_100, 0.25, 0.5), "i": (8_000, 1.5, 1.625), "u": (48_000, 0.75, 1.25)}
    (source := tmp_path / "es").mkdir()
    for number, (label, (rate, start, end)) in enumerate(bursts.items()):
        times = np.arange(2 * rate) / rate
        burst = np.cos(2 * np.pi * 400 * times) * ((start <= times) & (times < end))
        soundfile.write(source / f"{number}.wav", np.c_[burst, burst] / 300, rate, "FLOAT")
        (source / f"{number}.txt").write_text(label)
    fake_aligner(
        tmp_path,
        """import soundfile
out.mkdir(parents=True)
for audio in corpus.glob("*.wav"):
    samples, rate = soundfile.read(audio)
    assert (rate, samples.shape) == (16_000, (32_000,))
    start, *_, end = (abs(samples) > 0.4).nonzero()[0] / rate
    label = audio.with_suffix(".lab").read_text()
    (out / f"{audio.stem}.csv").write_text(f"Begin,End,Label\\n{start},{end},{label}")
""",
    )
    done = rsajax.speech.align(source, tmp_path / "out")
    tokens = rsajax.speech.collect_tokens(done.audio, tmp_path / "store", alignments=done.alignments).tokens
    assert tokens[["audio", "label"]].to_numpy().tolist() == [
        [f"es/{k}.wav", label] for k, label in enumerate(bursts)
    ]
    np.testing.assert_allclose(
        tokens[["start", "end"]], [burst[1:] for burst in bursts.values()], rtol=0, atol=2 / RATE
    )
