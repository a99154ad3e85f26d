import unicodedata

import parselmouth
import pytest
from parselmouth.praat import call

import rsajax
from tests.corpora import textgrid

GRID = textgrid({"phones": ["", "é", 'say ""1"" !']})
INTERVALS = [["phones", 0, 0.15, ""], ["phones", 0.15, 0.3, "é"], ["phones", 0.3, 0.45, 'say "1" !']]


def as_praat_reads(path):
    grid, rows = parselmouth.read(str(path)), []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        if call(grid, "Is interval tier", tier):
            for number in range(1, call(grid, "Get number of intervals", tier) + 1):
                start, end, label = (
                    call(grid, f"Get {what} of interval", tier, number)
                    for what in ("start time", "end time", "label")
                )
                rows.append([start, end, unicodedata.normalize("NFC", label.strip())])
    return rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    (tmp_path / "a").write_bytes(unicodedata.normalize("NFD", GRID).replace("\n", newline).encode(encoding))
    assert rsajax.read_alignment(tmp_path / "a").to_numpy().tolist() == INTERVALS


def test_a_legacy_encoding_is_read_with_a_warning(tmp_path):
    (tmp_path / "a").write_text(GRID, "cp1252")
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert rsajax.read_alignment(tmp_path / "a").to_numpy().tolist() == INTERVALS


def test_the_long_format_and_point_tiers(tmp_path):
    (tmp_path / "a").write_text(GRID, "utf-8")
    grid = parselmouth.read(str(tmp_path / "a"))
    call(grid, "Insert point tier", 1, "tones")
    call(grid, "Insert point", 1, 0.2, "H*")
    grid.save(str(tmp_path / "long"))
    intervals = rsajax.read_alignment(tmp_path / "long")
    assert list(intervals) == ["tier", "start", "end", "label"]
    assert intervals.to_numpy().tolist() == INTERVALS


def test_other_projects_textgrids_read_as_in_praat(data):
    paths = sorted((data / "formats").rglob("*.TextGrid"))
    assert len(paths) > 60
    for path in paths:
        ours = rsajax.read_alignment(path).query("label != ''").drop(columns="tier").to_numpy().tolist()
        assert ours == [row for row in as_praat_reads(path) if row[2]], path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a TextGrid"),
        (GRID[:-20], "cut short"),
        (GRID + '0.45\n0.6\n"a"', "more tiers or intervals"),
        (GRID.replace("0.15\n0.3", "0.15\n0.1"), "but starts at 0.15"),
        (GRID.replace('"é"', "7"), "line 18 of the TextGrid has 7"),
    ],
)
def test_a_bad_textgrid_is_named(tmp_path, text, message):
    (tmp_path / "bad.TextGrid").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=rf"bad\.TextGrid: .*{message}"):
        rsajax.read_alignment(tmp_path / "bad.TextGrid")


@pytest.mark.parametrize("form", ["bare", "chronological"])
def test_praats_other_text_formats(tmp_path, form):
    (path := tmp_path / "a.txt").write_text(textgrid({"words": ["a b", ""], "phones": ["é", '""1']}), "utf-8")
    grid = parselmouth.read(str(path))
    call(grid, "Insert point tier", 2, "tones")
    call(grid, "Insert point", 2, 0.2, "H*")
    if form == "bare":
        lines = path.read_text("utf-8").split("\n")[2:]
        path.write_text("\n".join(['"ooTextFile"  ! by hand', '"TextGrid"', *lines]), "utf-8")
    else:
        call(grid, "Save as chronological text file", str(path))
    assert rsajax.read_alignment(path).iloc[:, 1:].to_numpy().tolist() == as_praat_reads(path)
    assert rsajax.read_alignment(path)["tier"].tolist() == ["words"] * 2 + ["phones"] * 2


def test_trigraphs_are_the_signs_that_praat_shows(tmp_path):
    signs = {r"\ef": "ɛ", r"\ae": "æ", r"\sw": "ə", r"a\:f": "aː", r"\ct\~^ \sh": "ɔ̃ ʃ", r"e\'^": "é"}
    signs |= {
        sign: sign for sign in ("r\\", "@\\", r"3\:", r"r\`", r"I\_H", r"U\~", r"J\_<", r"s\_h", r"ts\_h")
    }
    (tmp_path / "a").write_text(textgrid({"phones": list(signs)}))
    assert rsajax.read_alignment(tmp_path / "a")["label"].tolist() == list(signs.values())
