"""Praat TextGrids: long, short, chronological and binary.

All are a stream of strings and numbers; the rest of a text file is commentary.
Praat's own reader misreads some encodings without an error, and praatio refuses files that Praat takes.
"""

import io
import re
import struct
import unicodedata

from rsajax.speech._alignments._intervals import Alignment, Interval, about, interval

BINARY = b"ooBinaryFile"
CHRONOLOGICAL = "Praat chronological TextGrid text file"
TEXT_START = re.compile(rf'\s*(File type|"ooTextFile|"{CHRONOLOGICAL})')
ITEM = re.compile(
    r'"(?P<text>[^"]*+(?:""[^"]*+)*+)"'
    r"|!.*"  # a comment
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?)(?!\S)"
)
CUT_SHORT = "the TextGrid is cut short"


class _Text:
    def __init__(self, text: str) -> None:
        self._text = text
        self._items = (item for item in ITEM.finditer(text) if item.lastgroup)
        self._following = next(self._items, None)
        kind = self.text() if TEXT_START.match(text) else ""
        self.is_chronological = kind == CHRONOLOGICAL
        if not (self.is_chronological or (kind.startswith("ooTextFile") and self.text() == "TextGrid")):
            raise ValueError("it is not a TextGrid in Praat's long, short, chronological or binary format")

    def _next(self, kind: str) -> str:
        item, self._following = self._following, next(self._items, None)
        if item is None:
            raise ValueError(CUT_SHORT)
        if item.lastgroup != kind:
            line = self._text.count("\n", 0, item.start()) + 1
            raise ValueError(f"line {line} of the TextGrid has {item[0][:40]} where {kind} was expected")
        return item[kind]

    def text(self) -> str:
        return self._next("text").replace('""', '"')

    name = text

    def number(self) -> float:
        return float(self._next("number"))

    def count(self) -> int:
        return int(max(0, min(self.number(), len(self._text))))

    def has_tiers(self) -> bool:
        return "<absent>" not in self._text[:200]

    def is_finished(self) -> bool:
        return self._following is None


class _Binary:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data.removeprefix(BINARY))
        if self.name() != "TextGrid":
            raise ValueError("it is a binary file of Praat's, but not a TextGrid")

    def _read(self, layout: str) -> tuple:
        data = self._file.read(size := struct.calcsize(layout))
        if len(data) < size:
            raise ValueError(CUT_SHORT)
        return struct.unpack(layout, data)

    def name(self) -> str:
        return self._read(f"{self._read('B')[0]}s")[0].decode("latin-1")

    def text(self) -> str:
        """A length and its bytes; or a mark, a count of characters, and their UTF-16."""
        if (length := self._read(">H")[0]) < 0xFFFF:
            return self._read(f"{length}s")[0].decode("latin-1")
        data = bytearray()
        for _ in range(self._read(">H")[0]):
            data += self._read("2s")[0]
            data += self._read("2s")[0] if 0xD8 <= data[-2] < 0xDC else b""
        return data.decode("utf-16-be")

    def number(self) -> float:
        return self._read(">d")[0]

    def count(self) -> int:
        return self._read(">i")[0]

    def has_tiers(self) -> bool:
        return self._read("?")[0]

    def is_finished(self) -> bool:
        return not self._file.read(1)


def _tier(stream: _Text | _Binary) -> tuple[str, str]:
    kind, name = stream.name(), unicodedata.normalize("NFC", stream.text().strip())
    stream.number(), stream.number()
    return kind, name


def _entry(stream: _Text | _Binary, kind: str, tier: str) -> list[Interval]:
    if kind == "IntervalTier":
        return [interval(tier, stream.number(), stream.number(), stream.text())]
    stream.number(), stream.text()
    return []


def _chronological(stream: _Text) -> list[Interval]:
    """All tiers are declared first. Each entry then begins with its tier's number."""
    tiers = {number + 1: (_tier(stream), list[Interval]()) for number in range(stream.count())}
    while not stream.is_finished():
        if (number := stream.count()) not in tiers:
            raise ValueError(f"the TextGrid has an entry for tier {number}, but declares {len(tiers)} tiers")
        tier, intervals = tiers[number]
        intervals += _entry(stream, *tier)
    return [entry for _, intervals in tiers.values() for entry in intervals]


def read_textgrid(content: str | bytes) -> Alignment:
    stream = _Text(content) if isinstance(content, str) else _Binary(content)
    intervals, _, end = [], stream.number(), stream.number()
    if isinstance(stream, _Text) and stream.is_chronological:
        return Alignment(_chronological(stream), about(end))
    for _ in range(stream.count() if stream.has_tiers() else 0):
        tier = _tier(stream)
        for _ in range(stream.count()):
            intervals += _entry(stream, *tier)
    if not stream.is_finished():
        raise ValueError("the TextGrid has more tiers or intervals than it declares")
    return Alignment(intervals, about(end))
