"""What surrounds a token, and what its label says beside its quality."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from rsajax.speech._grouping import MARKS
from rsajax.speech._vowels import NOISE, PAUSE

COLUMNS = "word", "previous", "next", "position", "duration", "stress", "tone"
STRESSES = {"ˈ": "1", '"': "1", "'": "1", "’": "1", "ˌ": "2", "%": "2"}
POSITIONS = {(True, True): "only", (True, False): "initial", (False, True): "final", (False, False): "medial"}
TOUCHING = 0.01  # seconds between neighbours, at most


class Tier(NamedTuple):
    """One recording's intervals, by start time. Labels are shared strings, since a whole corpus is held."""

    spans: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray


@cache
def is_speech(label: str) -> bool:
    return not (PAUSE.fullmatch(label) or NOISE.fullmatch(label)) or label in ("?", "@", "{", "}", "&")


@cache
def marks(label: str) -> tuple[str, str]:
    """Its stress, as 0, 1 or 2, and its tone. A combining mark of tone is shown on a dotted circle."""
    stress, tone = (
        "".join(re.findall(MARKS[name], unicodedata.normalize("NFD", label))) for name in ("stress", "tone")
    )
    return STRESSES.get(stress, stress), "◌" * bool(tone and unicodedata.combining(tone[0])) + tone


def contexts(tier: Tier, words: Tier | None, has_marks: bool) -> list[tuple]:
    """The values of COLUMNS for each interval. A pause is no neighbour."""
    found: list[tuple] = [()] * len(tier.labels)
    for speaker in set(tier.speakers):
        rows = np.flatnonzero(tier.speakers == speaker)
        spans, labels = tier.spans[rows], [label * is_speech(label) for label in tier.labels[rows]]
        touches = [False, *(spans[1:, 0] - spans[:-1, 1] <= TOUCHING), False]
        homes, names = np.full(len(rows), -1), [""]
        if (
            words is not None
            and (spoken := (words.speakers == speaker) & np.array([*map(is_speech, words.labels)])).any()
        ):
            starts, ends = words.spans[spoken].T
            middles, names = spans.mean(axis=1), [*words.labels[spoken], ""]
            homes = np.searchsorted(starts, middles, "right") - 1
            homes[middles >= ends[homes]] = -1
        edges = np.diff(homes, prepend=-2, append=-2) != 0
        for k, (number, label) in enumerate(zip(rows, tier.labels[rows], strict=True)):
            neighbours = labels[k - 1] * bool(touches[k]), labels[(k + 1) % len(rows)] * bool(touches[k + 1])
            position = POSITIONS[edges[k], edges[k + 1]] * bool(homes[k] >= 0 and has_marks)
            duration = round(spans[k, 1] - spans[k, 0], 9)
            found[number] = (
                names[homes[k]],
                *neighbours,
                position,
                duration,
                *(marks(label) if has_marks else ("", "")),
            )
    return found
