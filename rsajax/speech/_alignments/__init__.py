"""Alignments in every format, told apart by their content where that shows it."""

import os
from pathlib import Path

import pandas as pd

from rsajax.arrays._checks import check_integer
from rsajax.io._cells import SHEET_SUFFIXES, read_rows
from rsajax.io._files import MOST_TEXT_BYTES, check_size, naming, read_text
from rsajax.speech._alignments._intervals import Alignment, Interval, Unaligned
from rsajax.speech._alignments._lines import WORD_POSITION, read_ctm, read_labels
from rsajax.speech._alignments._listed import read_json, read_listed
from rsajax.speech._alignments._textgrid import BINARY, TEXT_START, read_textgrid

TABLES = (".csv", ".tsv", ".parquet", *SHEET_SUFFIXES)
SUFFIXES = (".textgrid", ".json", ".phn", ".lab", ".ctm", *TABLES)  # tables last: many only list measurements
TIMIT_RATE = 16_000


def read(path: Path, rate: float = TIMIT_RATE) -> Alignment:
    """The caller names the file in any error."""
    alignment = _read(path, rate)
    # Strip Kaldi's word-position suffixes. _B alone does not show them, since it is also an X-SAMPA tone.
    marked = {phone.tier for phone in alignment.intervals if phone.label.endswith(("_E", "_I", "_S"))}
    intervals = [
        phone._replace(label=WORD_POSITION.sub("", phone.label)) if phone.tier in marked else phone
        for phone in alignment.intervals
    ]
    return alignment._replace(intervals=intervals)


def _read(path: Path, rate: float) -> Alignment:
    if (suffix := path.suffix.lower()) in TABLES:
        return read_listed(read_rows(path))
    check_size(path, MOST_TEXT_BYTES)
    with path.open("rb") as file:
        if file.read(len(BINARY)) == BINARY:
            return read_textgrid(BINARY + file.read())
    text = read_text(path)
    if suffix == ".textgrid" or TEXT_START.match(text):
        return read_textgrid(text)
    if suffix == ".json":
        return read_json(text)
    if suffix == ".ctm":
        return read_ctm(text)
    try:
        return read_labels(text, rate if suffix in (".phn", ".wrd") else None)
    except Unaligned:
        if suffix == ".lab":
            raise
        return read_listed(read_rows(path))


def read_alignment(path: str | os.PathLike[str], *, rate: int = TIMIT_RATE) -> pd.DataFrame:
    r"""The intervals of an alignment: tier, start, end (seconds) and label (NFC). Points are passed over.

    It may be a TextGrid; the Montreal Forced Aligner's JSON or CSV; an HTK or xlabel .lab; a TIMIT .phn,
    whose times are samples at `rate`; CTM; or a table. Where it names recordings, `file` is a further column.

    >>> _ = Path("heed.lab").write_text("0.0 0.1 HH\n0.1 0.3 IY1\n0.3 0.4 D\n")
    >>> read_alignment("heed.lab")["label"].tolist()
    ['HH', 'IY1', 'D']
    """
    check_integer("rate", rate, 1)
    with naming(path):
        table = pd.DataFrame(read(Path(path).expanduser(), rate).whole().intervals, columns=Interval._fields)
    return table[[*Interval._fields[1:], *["file"] * bool(table["file"].ne("").any())]]
