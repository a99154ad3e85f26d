"""A corpus as a table of vowel tokens, before they are measured."""

import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rsajax.io._audio import channel_count, header
from rsajax.io._files import cache_key, checksum, naming
from rsajax.io._progress import progress_bar
from rsajax.io._skipped import Skipped
from rsajax.measures._checks import quote
from rsajax.speech import _alignments
from rsajax.speech._alignments._intervals import Alignment
from rsajax.speech._languages import places
from rsajax.speech._pairing import Source
from rsajax.speech._vowels import Vowels

PHONE_TIERS = "phones?", "phonemes?", "segments?", "MAU", "phonetic"  # in order of preference
OVERHANG = 0.05  # seconds by which an aligner's rounding may take a phone past the audio
# A last pause may run past the audio.
PAUSE = re.compile(r"[<{\[!]?(sil(ence)?|ssil|spn?|sl|pau(se)?|h?#|p:|eps|_|\.\.\.)[>}\]]?", re.IGNORECASE)
PLACE = "token", "label", "language", "speaker", "audio", "start", "end"
COLUMNS = *PLACE, "quality", "diphthong", "checksum", "recording", "row"


class Phones(NamedTuple):
    """Of one recording. Arrays of shared strings, since a whole corpus's are held."""

    alignment: str
    spans: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray
    seconds: float
    checksum: str


class Labels(NamedTuple):
    """How one language's phones were read."""

    alphabet: str
    vowels: dict[str, int]
    others: dict[str, int]


def _speakers(tiers: list[str], wanted: str | None) -> dict[str, str]:
    """Of the phone tiers. One named "<speaker> - phones" has a speaker."""
    for pattern in PHONE_TIERS if wanted is None else [re.escape(wanted)]:
        matches = {tier: re.fullmatch(f"(?:(.+) - )?(?:{pattern})", tier, re.IGNORECASE) for tier in tiers}
        if speakers := {tier: found[1] or "" for tier, found in matches.items() if found}:
            if len(set(speakers.values())) < len(speakers):
                raise ValueError(f"it has more than one phone tier among {quote(tiers)}; rename all but one")
            return speakers
    raise ValueError(f"it has no phone tier among {quote(tiers)}; name one with --tier")


def _phones(
    audio: Path, name: str, source: Path | Alignment, tier: str | None, skipped: Skipped, shown: str
) -> Phones | None:
    try:
        with naming(""):
            (seconds, rate), digest = header(audio), checksum(audio)
    except ValueError as error:
        skipped.add(shown, error)
        return None
    try:
        with naming(""):
            alignment = _alignments.read(source, rate) if isinstance(source, Path) else source
        alignment.whole()
        speakers = _speakers(list(dict.fromkeys(own.tier for own in alignment.intervals)), tier)
        own = sorted(
            (i for i in alignment.intervals if i.tier in speakers and i.label), key=lambda i: i.start
        )
        if not own:
            raise ValueError("its phone tier has no labels")
        if len({(i.tier, i.start, i.end) for i in own if i.end > i.start}) < sum(
            i.end > i.start for i in own
        ):
            raise ValueError("it has two phone tiers of one name, or lists an interval twice")
        for phone in own:
            if (phone.start < -OVERHANG or phone.end > seconds + OVERHANG) and not PAUSE.fullmatch(
                phone.label
            ):
                raise ValueError(
                    f"it has {phone.label[:40]!r} from {phone.start:.2f} to {phone.end:.2f} s, "
                    f"but the audio ends at {seconds:.2f} s"
                )
        if seconds > alignment.longest:
            end = max(i.end for i in alignment.intervals)
            raise ValueError(
                f"it does not fit its audio: it ends at {end:.3g} s, and the audio at {seconds:.2f} s"
            )
    except ValueError as error:
        skipped.add(name, error)
        return None
    labels, who = (
        np.array(texts, object)
        for texts in (
            [sys.intern(i.label) for i in own],
            [speakers[i.tier] or alignment.speaker for i in own],
        )
    )
    return Phones(
        name, np.array([(i.start, i.end) for i in own]).reshape(-1, 2), labels, who, seconds, digest
    )


def read_tokens(
    corpus: Path,
    pairs: dict[str, Source],
    tier: str | None,
    vowels: Vowels,
    folders: str | None,
    skipped: Skipped,
    progress: bool,
) -> tuple[pd.DataFrame, dict[str, Labels]]:
    recordings = {}
    with progress_bar("alignments", len(pairs), "files", progress) as bar:
        for audio, source in pairs.items():
            if phones := _phones(corpus / audio, *source, tier, skipped, audio):
                recordings[audio] = phones
            bar.update()
    if not recordings:
        file, reason = next(reversed(skipped.items()))
        raise ValueError(f"none of {corpus} could be read; for instance, {file}: {reason}")
    shared = (audio for audio, own in recordings.items() if len(set(own.speakers)) > 1)
    if mixed := [audio for audio in shared if channel_count(corpus / audio) > 1]:
        warnings.warn(
            f"the channels of {quote(mixed)} are averaged, though several people speak; "
            "if each has a channel, split the audio and its alignment",
            stacklevel=3,
        )
    homes = places({audio: Counter(own.labels) for audio, own in recordings.items()}, folders, corpus.name)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for audio, phones in recordings.items():
        counts[homes[audio][0]].update(phones.labels)
    taken = {language: vowels._among(own) for language, own in counts.items()}
    if absent := [
        label for label in (*vowels.add, *vowels.drop) if not any(label in c for c in counts.values())
    ]:
        raise ValueError(f"no phone of {corpus} has the label {quote(absent)}")

    rows = []
    for audio, phones in recordings.items():
        (language, speaker), known = homes[audio], taken[homes[audio][0]][1]
        chosen = np.flatnonzero([label in known for label in phones.labels])
        spans = phones.spans[chosen].tolist()
        key = cache_key(phones.checksum, spans)  # without the labels, so that relabelling recomputes nothing
        for row, (phone, span) in enumerate(zip(chosen, spans, strict=True)):
            # Numbered among all phones, so that a token keeps its name whichever labels are vowels.
            label, who = phones.labels[phone], phones.speakers[phone]
            place = f"{audio}#{phone}", label, language, who or speaker, audio, *span
            rows.append((*place, known[label], len(known[label]) > 1, phones.checksum, key, row))
    labels = {
        language: Labels(
            alphabet,
            *(
                {k: n for k, n in counts[language].most_common() if (k in known) == own}
                for own in (True, False)
            ),
        )
        for language, (alphabet, known) in taken.items()
    }
    return pd.DataFrame(rows, columns=COLUMNS), labels
