"""Praat TextGrids, long or short.

Both layouts are the same stream of quoted strings and free-standing numbers; the rest is commentary.
Praat's own reader misreads some encodings without an error, and praatio refuses files that Praat takes.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rsajax.data._text import read_text

ITEM = re.compile(
    r'"(?P<text>[^"]*(?:""[^"]*)*)"'
    r"|!.*"  # a comment
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)"
)


class _Stream:
    def __init__(self, text: str) -> None:
        self._text = text
        self._items = (item for item in ITEM.finditer(text) if item.lastgroup)

    def _next(self, kind: str) -> str:
        item = next(self._items, None)
        if item is None:
            raise ValueError("the TextGrid is cut short")
        if item.lastgroup != kind:
            line = self._text.count("\n", 0, item.start()) + 1
            raise ValueError(f"line {line} of the TextGrid has {item[0][:40]} where {kind} was expected")
        return item[kind]

    def text(self) -> str:
        return unicodedata.normalize("NFC", self._next("text").replace('""', '"').strip())

    def number(self) -> float:
        return float(self._next("number"))

    def count(self) -> range:
        return range(int(min(self.number(), len(self._text))))

    def check_finished(self) -> None:
        if next(self._items, None):
            raise ValueError("the TextGrid has more tiers or intervals than it declares")


def _intervals(text: str) -> Iterator[tuple[str, float, float, str]]:
    if not re.match(r'\s*File type = "ooTextFile[^"]*"\s*(Object class = )?"TextGrid"', text):
        raise ValueError("it is not a TextGrid in one of Praat's text formats")
    stream = _Stream(text)
    stream.text(), stream.text(), stream.number(), stream.number()
    for _ in range(0) if "<absent>" in text[:200] else stream.count():
        kind, tier, _start, _end = stream.text(), stream.text(), stream.number(), stream.number()
        for _ in stream.count():
            if kind != "IntervalTier":
                stream.number(), stream.text()
                continue
            start, end = stream.number(), stream.number()
            if end < start:
                raise ValueError(f"an interval of tier {tier!r} ends at {end}, before it starts at {start}")
            yield tier, start, end, stream.text()
    stream.check_finished()


def read_intervals(path: Path) -> pd.DataFrame:
    """`read_alignment`, for a caller who names the file in any error."""
    try:
        rows = list(_intervals(read_text(path)))
    except OSError as error:
        raise ValueError(error.strerror) from None
    return pd.DataFrame(rows, columns=["tier", "start", "end", "label"])


def read_alignment(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The intervals of a TextGrid: tier, start, end (seconds) and label (NFC). Points are passed over."""
    try:
        return read_intervals(Path(path))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
