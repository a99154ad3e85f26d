"""A table whose columns are found by their headings."""

from collections.abc import Mapping, Sequence

import pandas as pd

from rsajax.data._cells import Row, plain
from rsajax.measures._checks import quote

Headings = Mapping[str, Sequence[str]]  # our name for a column, to its headings in order of preference
FILE = "file", "audio", "filename", "file_name", "file name", "path", "recording", "utterance", "wav"
START = "start", "begin", "tmin", "xmin", "onset", "start_time", "start time", "pstart"
END = "end", "stop", "tmax", "xmax", "offset", "end_time", "end time", "pend"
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
        raise NoHeader(f"it has no header with the columns {quote(own[0] for own in required.values())}")
    if repeated := [heading for heading in found.values() if header.count(heading) > 1]:
        raise ValueError(f"it has two columns headed {repeated[0]!r}")
    body = [own for own in rows[number + 1 :] if own.cells != row.cells]  # joined files repeat their header
    columns = {name: [own.cells[header.index(heading)] for own in body] for name, heading in found.items()}
    return pd.DataFrame(columns, [own.line for own in body], dtype=object)
