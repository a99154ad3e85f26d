"""What every format of alignment is read into."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from math import inf, isfinite
from typing import NamedTuple

PHONES = "phones"  # the tier of a format that names none


class Interval(NamedTuple):
    file: str  # empty, unless the alignment is of several recordings
    tier: str
    start: float
    end: float
    label: str


class Alignment(NamedTuple):
    intervals: list[Interval]
    longest: float = inf  # seconds that its audio may last, if the format gives a bound
    speaker: str = ""  # set if a table names exactly one speaker
    faults: Mapping[str, str] = {}  # by file: a bad line spoils only its own recording

    def whole(self) -> "Alignment":
        for fault in self.faults.values():
            raise ValueError(fault)
        return self


class Unaligned(ValueError):
    """A transcript, or some other file without times."""


@lru_cache(4096)
def spelled(label: str) -> str:
    r"""In NFC, and as Praat shows it: its trigraph \ef is ɛ. X-SAMPA's backslashes make no trigraph."""
    if re.search(r"\\..", label):
        from parselmouth.praat import call

        strings = call("Create Strings from tokens", "label", "-", " ")
        call(strings, "Set string", 1, label)
        call(strings, "Nativize")
        label = call(strings, "Get string", 1)
    return unicodedata.normalize("NFC", label)


def interval(tier: str, start: float, end: float, label: str, file: str = "") -> Interval:
    if not (isfinite(start) and isfinite(end) and start <= end):
        raise ValueError(f"the interval {label[:40]!r} of tier {tier!r} ends at {end}, but starts at {start}")
    return Interval(file, tier, start, end, spelled(label.strip()))


def about(end: float) -> float:
    """The longest audio, in seconds, that fits an alignment which ends at `end`."""
    return 1.05 * end + 0.25
