"""Each recording's speaker, from a pattern in its path or from a table."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from rsajax.arrays._checks import quote
from rsajax.io._cells import as_text, read_rows
from rsajax.io._files import naming
from rsajax.io._header import records

HEADINGS = {
    "file": ("file", "audio", "path", "filename", "recording", "utterance"),
    "speaker": ("speaker", "speaker_id", "client_id"),
}


def by_pattern(files: Iterable[str], pattern: str) -> dict[str, str]:
    """The file's name is searched first, and then its whole path."""
    try:
        found = {
            file: re.search(pattern, PurePosixPath(file).name) or re.search(pattern, file) for file in files
        }
    except re.error as error:
        raise ValueError(f"the speakers' pattern {pattern!r} is not a regular expression: {error}") from None
    speakers = {file: match and match[min(1, match.re.groups)] for file, match in found.items()}
    if missing := [file for file, name in speakers.items() if not name]:
        raise ValueError(f"the speakers' pattern {pattern!r} finds nothing in {quote(missing)}")
    return speakers  # type: ignore[return-value]


def by_table(files: Iterable[str], path: str | os.PathLike[str]) -> dict[str, str]:
    """A file is listed by its path or its name, with or without its suffix."""
    listed: dict[str, str] = {}
    with naming(path):
        table = records(read_rows(Path(path).expanduser()), HEADINGS, {})
        for line, file, speaker in zip(
            table.index, as_text(table["file"]), as_text(table["speaker"]), strict=True
        ):
            if not speaker or listed.setdefault(file.replace("\\", "/"), speaker) != speaker:
                raise ValueError(f"line {line} must give {file} one speaker")
        names = {file: PurePosixPath(file) for file in files}
        forms = {
            file: (file, str(name.with_suffix("")), name.name, name.stem) for file, name in names.items()
        }
        speakers = {file: next((listed[key] for key in forms[file] if key in listed), "") for file in names}
        if missing := [file for file, name in speakers.items() if not name]:
            raise ValueError(f"it has no speaker for {quote(missing)}")
    return speakers
