"""A table whose columns are found by their headings."""

from collections.abc import Mapping, Sequence

import pandas as pd

from rsajax.io._cells import Row, plain
from rsajax.measures._checks import quote

Headings = Mapping[str, Sequence[str]]  # our name for a column, to its headings in order of preference
FILE = "file", "audio", "filename", "file_name", "file name", "path", "recording", "utterance", "wav"
# A phone's own times come first, since a table that has them keeps the plain names for its words.
_PHONE = [f"{unit}{gap}" for unit in ("phone", "vowel", "segment") for gap in ("_", " ", ".", "")]
START = *(own + word for own in ("p", *_PHONE) for word in ("start", "begin")), "start", "begin"
START += "tmin", "xmin", "onset", "start_time", "start time"
END = (
    *(own + "end" for own in ("p", *_PHONE)),
    "end",
    "stop",
    "tmax",
    "xmax",
    "offset",
    "end_time",
    "end time",
)
LABEL = "label", "phone", "phoneme", "vowel", "segment", "text"
SPEAKER = "speaker", "talker", "speaker_id", "client_id"
TITLE_ROWS = 100


class NoHeader(ValueError):
    pass


def records(rows: list[Row], required: Headings, optional: Headings) -> pd.DataFrame:
    """Text cells under our names, indexed by line. What stands above the header is a title."""
    for number, row in enumerate(rows[:TITLE_ROWS]):  # noqa: B007
        header = [plain(cell) for cell in row.cells]
        found = {
            name: next(heading for heading in headings if heading in header)
            for name, headings in {**required, **optional}.items()
            if set(headings) & set(header)
        }
        if found.keys() >= required.keys():
            break
    else:
        wanted = (name if name in own else own[0] for name, own in required.items())
        raise NoHeader(f"it has no header with the columns {quote(wanted)}")
    if repeated := [heading for heading in found.values() if header.count(heading) > 1]:
        raise ValueError(f"it has two columns headed {repeated[0]!r}")
    body = [own for own in rows[number + 1 :] if own.cells != row.cells]  # joined files repeat their header
    columns = {name: [own.cells[header.index(heading)] for own in body] for name, heading in found.items()}
    return pd.DataFrame(columns, [own.line for own in body], dtype=object)
