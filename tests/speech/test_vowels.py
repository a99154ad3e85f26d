import unicodedata
from collections import Counter

import pandas as pd
import pytest

from rsajax.speech import Vowels, grouping
from rsajax.speech._vowels import detected_alphabet, misfits


@pytest.mark.parametrize(
    ("alphabet", "monophthongs", "diphthongs", "others"),
    [
        ("arpabet", "AA1 AH0 ER2 UW", "AY1 OW0", "Y W V M HH NG sil sp spn"),
        ("arpabet", "aa1 iy ax-h axr", "ow0", "y w q h# sil"),
        ("sampa", "i", "aw ae", "w"),
        ("sampa", "E O: a~ { @ 2: 9 6 y @` 3\\ i_0", "aI @U a:6", "j~ w~ S tS M\\ i_^ n= sil <p:> #"),
        ("sampa", "a1 a2 u4 e3 i35 o6", "ai1 ao3 ou4", "n m4 sil"),
        ("sampa", "a 6 2 9 1", "a6 E6 i:6 a1", "n 4 5"),
        ("sampa", "'a 'E e 'O: @ u'", "'aI", "n t' sil"),
        ("ipa", "a1 ɤ2 u4 ə35", "ai1", "ŋ"),
        ("ipa", "a aː aa ɑ̃ y ə˥˩ ɚ ˈe ǘ u̥ ãⁿ", "aj oʊ a͡ɪ ai̯ iə˨˦", "j w w̃ i̯ t͡ʃ n̩ ʔ sil spn <eps>"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_vowels_and_their_alphabet(alphabet, monophthongs, diphthongs, others, form):
    kinds = [unicodedata.normalize(form, labels).split() for labels in (monophthongs, diphthongs, others)]
    detected, taken = Vowels()._among({label: 1 for kind in kinds for label in kind})
    assert detected == alphabet
    assert {label: len(letters) > 1 for label, letters in taken.items()} == {
        label: label in kinds[1] for label in kinds[0] + kinds[1]
    }


def test_the_choice_can_be_overridden():
    counts = dict.fromkeys(["a", "E", "y", "n="], 1)
    assert list(Vowels(alphabet="ipa", add=["n="], drop="y")._among(counts)[1]) == ["a", "n="]


def test_the_aligners_phone_sets(data):
    """Their vowel column is by a simple rule, which also takes one vowel fused with a consonant."""
    sets = pd.read_csv(data / "formats/mfa_phone_sets.tsv", sep="\t", keep_default_na=False)
    for row in sets.itertuples():
        taken = Vowels()._among(dict.fromkeys(row.phones.split(), 1))[1]
        assert set(taken) == set(row.vowels.split()) - {"aːɡ"}, row.source_path
        if row.source_path.startswith("dictionary/english/mfa/v3.1.0"):
            assert sum(len(letters) == 1 for letters in taken.values()) == 28


@pytest.mark.parametrize(
    ("step", "joined"),
    [
        ("stress", {"AH0": "AH", "axr1": "axr", "ˈaː": "aː", '"a': "a", "2": "2", "a1": "a1"}),
        ("length", {"aː˥": "a˥", "e:": "e", "ĕ": "e", "IY1": "IY1"}),
        ("tone", {"aː˨˩˦": "aː", "ấ": "a", "ṍ": "õ", "a_H": "a", "ä": "ä"}),
        ("tone", {"a1": "a", "ai214": "ai", "u⁵⁵": "u", "2": "2", "i_0": "i_0", "AH0": "AH0"}),
        ("nasality", {"ã": "a", "ɛ̃ː": "ɛː", "o~": "o"}),
    ],
)
def test_ready_groupings(step, joined):
    assert {label: grouping(step)(label) for label in joined} == joined


@pytest.mark.parametrize(
    "text", ["label,group\nAH,mid\nNA,mid\n", "AH\tmid\nNA\tmid\n", " Group ;LABEL\nmid;AH\nmid;NA"]
)
def test_a_grouping_from_a_file(tmp_path, text):
    (tmp_path / "groups.csv").write_text(text, "utf-16")
    assert list(map(grouping("stress", tmp_path / "groups.csv"), ["AH1", "NA", "IY0"])) == [
        "mid",
        "mid",
        "IY",
    ]


def test_a_bad_grouping_is_named(tmp_path):
    (tmp_path / "groups.csv").write_text("a,low\na,open\n")
    for step, message in {
        "stres": "neither a file nor one of",
        tmp_path / "groups.csv": "line 2 must",
    }.items():
        with pytest.raises(ValueError, match=message):
            grouping(step)


def test_every_grouping_on_every_phone_set(data):
    sets = pd.read_csv(data / "formats/mfa_phone_sets.tsv", sep="\t", keep_default_na=False)
    marks = {"stress": "", "length": "ː", "tone": "˥˦˧˨˩ˀ", "nasality": "\u0303"}
    for label in {label for listed in sets["vowels"] for label in listed.split()}:
        signs = unicodedata.normalize("NFD", label)
        for step, removed in marks.items():
            assert unicodedata.normalize("NFD", grouping(step)(label)) == "".join(
                sign for sign in signs if sign not in removed
            )
    assert [grouping("tone")(label) for label in ("a˨ˀ˥", "aː˨˨ˀ", "aˀ")] == ["a", "aː", "aˀ"]
    assert not any(misfits(listed.split(), "ipa") for listed in sets["phones"])


@pytest.mark.parametrize(
    ("labels", "odd"),
    [
        ("M A Y Á V I M O", "M A Y Á V I O"),
        ("M A Y V I O sil", "M A Y V I O"),
        ("zh ang1 a3 ian2 i4 sil", "ang1 ian2"),
        ("а о у м a ə", "а о у м"),
        ("a e ɛ ɔ E O t", "E O"),
        ("AH0 IY1 UW1 OE1 T NG <unk> spn", "OE1"),
        ("a: E @U aI 2: a~ tS r\\ n= ? <p:> [noise]", ""),
        ("iy ax-h ux bcl epi h# q eng", ""),
        ("aː ɛ̃ t͡ʃ θ ʔ ǃ ŋʷ ˈa sil {SL}", ""),
    ],
)
def test_labels_that_do_not_fit_the_guessed_alphabet(labels, odd):
    counts = Counter(labels.split())
    assert misfits(counts, detected_alphabet(counts)) == odd.split()
