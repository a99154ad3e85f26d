"""Small synthetic corpora, whose vowels have known formants."""

import numpy as np
import soundfile
from scipy.signal import lfilter

RATE, SECONDS = 16_000, 0.15
FORMANTS = {"IY1": (300, 2300), "EH1": (550, 1850), "AA1": (750, 1200), "AO1": (570, 850), "UW1": (330, 950)}


def vowel(formants, f0):
    samples = lfilter([1], [1, -0.97], np.diff(np.floor(np.arange(int(RATE * SECONDS) + 1) * f0 / RATE)))
    for hertz in (*formants, 2900, 3700, 4500):
        radius = np.exp(-np.pi * 80 / RATE)
        samples = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hertz / RATE), radius**2], samples)
    return 0.5 * (samples - samples.mean()) / np.abs(samples).max()


def textgrid(tiers):
    """Praat's short format. Each tier is a list of labels, of one length each."""
    end = SECONDS * max(map(len, tiers.values()))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, end, "<exists>", len(tiers)]
    for name, labels in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, end, len(labels)]
        for number, label in enumerate(labels):
            lines += [round(number * SECONDS, 3), round((number + 1) * SECONDS, 3), f'"{label}"']
    return "\n".join(map(str, lines)) + "\n"


def record(path, seed, f0=110):
    """Each vowel twice, a little off its target, between a pause and a consonant."""
    rng = np.random.default_rng(seed)
    labels = ["", *FORMANTS, *FORMANTS, "S"]
    parts = [
        vowel(FORMANTS[label] * rng.uniform(0.98, 1.02, 2), f0)
        if label in FORMANTS
        else rng.normal(0, 1e-3, int(RATE * SECONDS))
        for label in labels
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate(parts), RATE)
    path.with_suffix(".TextGrid").write_text(textgrid({"phones": labels}))


def make_corpus(folder, recordings=3):
    for number in range(recordings):
        record(folder / f"speaker{number % 2}" / f"{number}.wav", number)
    return folder


def planted_table(corpus):
    """The targets of its vowels as a formant table, for tests that need no tracking."""
    rows = [
        f"{audio.relative_to(corpus).as_posix()}#{number},{f1},{f2}\n"
        for audio in corpus.rglob("*.wav")
        for number, (f1, f2) in enumerate(2 * [*FORMANTS.values()])
    ]
    (path := corpus.with_suffix(".csv")).write_text("".join(["token,f1,f2\n", *rows]))
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
