"""What a corpus's folders are: languages, speakers, or neither."""

import locale
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np

Folder = tuple[str, ...]
KINDS = "languages", "speakers"
NEITHER = re.compile(
    r"wavs?|wav\d+|audios?|clips|flac|mp3|sounds?|recordings|data|train|dev|test", re.IGNORECASE
)
APART = 0.2  # total variation between phone frequencies, beyond chance; see docs/speech.md


def names_a_language(name: str) -> bool:
    """Such as es, en_us, cmn_hans_cn or Polish. Three bare letters are as often a speaker's initials."""
    code = re.split("[-_ ]", name.lower())[0]
    known = len(code) != 3 and any(own.split("_")[0] == code for own in locale.locale_alias if own != "c")
    return known or bool(re.fullmatch(r"[a-z]{3}(_[a-z]{4})?_[a-z]{2}", name))


def _differ(counts: list[Counter[str]]) -> bool:
    """Whether the typical folder's phones are further from the others' than sampling would put them."""
    pooled, distances = sum(counts, Counter[str]()), []
    total = np.array(list(pooled.values()))
    for count in counts:
        own = np.array([count[label] for label in pooled])
        sizes, shares = np.array([own.sum(), (total - own).sum()]), total / total.sum()
        chance = np.sqrt(2 / np.pi * shares * (1 - shares) * (1 / sizes).sum())
        distances.append((np.abs(own / sizes[0] - (total - own) / sizes[1]) - chance).sum() / 2)
    return bool(np.median(distances) > APART)


def _divided(counts: Mapping[Folder, Counter[str]], root: Folder, declared: bool) -> dict[Folder, Folder]:
    below: dict[Folder, dict[Folder, Counter[str]]] = defaultdict(dict)
    for folder, count in counts.items():
        below[folder[: len(root) + 1]][folder] = count
    if root not in below:
        named = len(below) > 1 and all(names_a_language(folder[-1]) for folder in below)
        pooled = [sum(own.values(), Counter[str]()) for own in below.values()]
        if declared or named or len(below) == 1 or _differ(pooled):
            found = {k: v for folder, own in below.items() for k, v in _divided(own, folder, False).items()}
            if declared or len(set(found.values())) > 1:
                return found
    elif declared:
        raise ValueError("the folders are to be languages, but some recordings lie outside them")
    return dict.fromkeys(counts, root)


def places(counts: Mapping[str, Counter[str]], kind: str | None, corpus: str) -> dict[str, tuple[str, str]]:
    """From each recording's phones: its language, and its speaker if a folder names one."""
    folders = {audio: PurePosixPath(audio).parts[:-1] for audio in counts}
    pooled: dict[Folder, Counter[str]] = defaultdict(Counter)
    for audio, count in counts.items():
        pooled[folders[audio]].update(count)
    homes = dict.fromkeys(pooled, ()) if kind == "speakers" else _divided(pooled, (), kind == "languages")
    repeated = Counter(home[-1:] for home in set(homes.values()))

    def place(folder: Folder) -> tuple[str, str]:
        home: Folder = homes[folder]
        speakers = [name for name in folder[len(home) :] if not NEITHER.fullmatch(name)]
        return "/".join(home if repeated[home[-1:]] > 1 else home[-1:]) or corpus, "/".join(speakers)

    return {audio: place(folder) for audio, folder in folders.items()}
