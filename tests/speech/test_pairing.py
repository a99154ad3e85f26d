"""Which alignment, speaker and language a recording gets. Nothing here is measured."""

from collections import Counter

import numpy as np
import pytest
import soundfile

from rsajax.io._progress import Skipped
from rsajax.speech import Vowels
from rsajax.speech._corpus import read_tokens
from rsajax.speech._languages import places
from rsajax.speech._pairing import pair
from tests.corpora import textgrid

pytestmark = pytest.mark.filterwarnings("ignore:skipped")
GRID, LAB = textgrid({"phones": ["a", "sil"]}), "0 1500000 e\n1500000 3000000 sil"
CSV = "Begin,End,Label,Type,Speaker\n0,0.15,i,phones,anna\n"
HEADER = "file,start,end,label\n"


@pytest.fixture
def read(tmp_path):
    """From audio paths and other files' texts: each recording's vowel and speaker, and what was skipped."""

    def read(audio, texts, alignments=None):
        for name in (*audio.split(), *texts):
            (path := tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(texts[name]) if name in texts else soundfile.write(path, np.zeros(2400), 8000)
        corpus, skipped = tmp_path / "corpus", Skipped(False)
        pairs = pair(corpus, alignments and corpus / alignments, skipped)
        tokens = read_tokens(corpus, pairs, None, "vowels", Vowels(), "speakers", skipped, False)[0]
        return {
            token.audio: f"{token.label} {token.speaker}".strip() for token in tokens.itertuples()
        }, skipped

    return read


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"x.lab": LAB, "formants.csv": "file,start,end,vowel,f1\nx,0,0.1,u,300"}, "e"),
        ({"x.lab": LAB, "x.csv": "start,end,vowel,f1\n0,0.1,u,300"}, "e"),
        ({"x.lab": LAB, "x.json": '{"age": 30}'}, "e"),
        ({"x.lab": "a transcript", "x.json": "{}", "x.csv": CSV}, "i anna"),
        ({"x.lab": "a transcript", "all.csv": HEADER + "x,0,0.1,u"}, "u"),
        ({"x.lab": "a transcript", "lab/x.lab": LAB}, "e"),
        ({"x.lab": LAB, "x.TextGrid": GRID}, "a"),
    ],
)
def test_the_best_file_with_times_aligns_a_recording(read, texts, expected):
    assert read("x.wav", texts) == ({"x.wav": expected}, {})


def test_transcripts_beside_the_audio_do_not_hide_a_parallel_tree(read):
    assert read("wav/x.wav", {"wav/x.lab": "a transcript", "lab/x.lab": LAB}) == ({"wav/x.wav": "e"}, {})


@pytest.mark.parametrize("audio", ["s1/c.wav s2/a.wav s2/b.wav", "s2/a.wav s2/b.wav"])
@pytest.mark.parametrize(
    ("texts", "alignments"),
    [
        ({"s2/a.TextGrid": GRID, "s1/b.TextGrid": GRID}, None),
        ({"../out/s2/a.TextGrid": GRID, "../out/s1/b.TextGrid": GRID}, "../out"),
        ({"s2/a.csv": CSV, "s1/b.csv": CSV}, None),
        ({"all.csv": HEADER + "s2/a.wav,0,0.1,u\ns1/b.wav,0,0.1,u"}, None),
        ({"all.csv": HEADER + "/old/s2/a.wav,0,0.1,u\n/old/s1/b.wav,0,0.1,u"}, "all.csv"),
    ],
)
def test_an_alignment_never_goes_to_another_speakers_recording(read, audio, texts, alignments):
    found, skipped = read(audio, texts, alignments)
    assert list(found) == ["s2/a.wav"]
    assert "it is unaligned" in skipped["s2/b.wav"]
    assert [reason for name, reason in skipped.items() if "s1/b" in name] == ["it has no audio"]


@pytest.mark.parametrize(
    "texts",
    [
        {"all.csv": "speaker," + HEADER + "s1,a,0,0.1,i\ns2,a,0,0.1,u\ns1,b,0,0.1,e"},
        {"s1/all.csv": HEADER + "a,0,0.1,i\nb,0,0.1,e", "s2/all.csv": HEADER + "a,0,0.1,u"},
    ],
)
def test_a_speakers_column_or_folder_says_which_recording_is_meant(read, texts):
    assert read("s1/a.wav s2/a.wav s2/b.wav", texts)[0] == {"s1/a.wav": "i s1", "s2/a.wav": "u s2"}


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("all.csv", HEADER + "a,0,0.1,i\nb,0,0.1,e\nb,0.1,x,u", "line 4, column 'end': 'x'"),
        ("all.csv", HEADER + "a,0,0.1,i\nb,0.2,0.1,e", "ends at 0.1, but starts at 0.2"),
        ("all.tsv", "b\t0\t\te\na\t0\t0.1\ti", "line 1, column 'end'"),
        ("all.ctm", "a 1 0 0.1 i\nb 1 0 0.1 e\nb 1 0.1 u", "line 3 is not a file"),
    ],
)
def test_a_bad_row_loses_only_its_recording(read, name, text, reason):
    found, skipped = read("a.wav b.wav", {name: text})
    assert (found, list(skipped)) == ({"a.wav": "i"}, [f"{name}, b"])
    assert reason in skipped[f"{name}, b"]


@pytest.mark.parametrize(
    ("folders", "kind", "languages"),
    [
        ("EN_01 EN_02", None, "corpus"),
        ("en_01 en_02", None, "corpus"),
        ("SP_1 SP_2", None, "corpus"),
        ("JA MS PT", None, "corpus"),
        ("bdl slt it", None, "corpus"),
        ("en es yue", None, "en es yue"),
        ("pt-BR es_419 cmn_hans_cn Polish", None, "pt-BR es_419 cmn_hans_cn Polish"),
        ("en es .", None, "en es corpus"),
        ("one two .", "languages", "one two corpus"),
        ("one .", None, "corpus"),
    ],
)
def test_folders_with_the_same_phones_are_languages_only_by_name(folders, kind, languages):
    found = places({f"{name}/x.wav": Counter("aeiou") for name in folders.split()}, kind, "corpus")
    assert {language for language, _ in found.values()} == set(languages.split())
