"""Alignments in every format, told apart by their content where that shows it."""

import os
from pathlib import Path

import pandas as pd

from rsajax.data._cells import SHEET_SUFFIXES, read_rows
from rsajax.data._files import check_size, naming
from rsajax.data._text import MOST_BYTES, read_text
from rsajax.measures._checks import check_integer
from rsajax.speech._alignments._intervals import Alignment, Interval, Unaligned
from rsajax.speech._alignments._lines import read_ctm, read_labels
from rsajax.speech._alignments._listed import read_json, read_listed
from rsajax.speech._alignments._textgrid import BINARY, read_textgrid

TABLES = (".csv", ".tsv", ".parquet", *SHEET_SUFFIXES)
SUFFIXES = (".textgrid", ".json", *TABLES, ".ctm", ".phn", ".lab")  # in order of preference
TIMIT_RATE = 16_000


def read(path: Path, rate: float = TIMIT_RATE) -> Alignment:
    """The caller names the file in any error."""
    if (suffix := path.suffix.lower()) in TABLES:
        return read_listed(read_rows(path))
    check_size(path, MOST_BYTES)
    with path.open("rb") as file:
        if file.read(len(BINARY)) == BINARY:
            return read_textgrid(BINARY + file.read())
    text = read_text(path)
    if suffix == ".textgrid" or text.lstrip().startswith("File type"):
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
    """The intervals of an alignment: tier, start, end (seconds) and label (NFC). Points are passed over.

    It may be a TextGrid; the Montreal Forced Aligner's JSON or CSV; an HTK or xlabel .lab; a TIMIT .phn,
    whose times are samples at `rate`; CTM; or a table. Where it names recordings, `file` is a further column.
    """
    check_integer("rate", rate, 1)
    with naming(path):
        table = pd.DataFrame(read(Path(path).expanduser(), rate).intervals, columns=Interval._fields)
    return table[[*Interval._fields[1:], *["file"] * bool(table["file"].ne("").any())]]
