"""A corpus of 15 languages that 2 cores can take through 12 encoders, from the data in docs/development.md.

Whisper spends as long on one word as on 30 s. So isolated words are joined, in their order, into lists of
up to 30 s, and the two corpora of sentences are cut to their first 40. Every system hears the same audio.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr

import rsajax

RATE, LIST_SECONDS, SENTENCES = 16_000, 30, 40


def prepare(source, out, are_words):
    out.mkdir(parents=True, exist_ok=True)
    recordings, rows = [], []
    for path in sorted(source.glob("*.flac"))[: None if are_words else SENTENCES]:
        samples = soxr.resample(*soundfile.read(path), RATE)
        samples = samples.reshape(len(samples), -1).mean(axis=1)
        if not (are_words and recordings) or len(recordings[-1]) + len(samples) > LIST_SECONDS * RATE:
            recordings.append(np.empty(0))
        grid, offset = path.with_suffix(".TextGrid"), len(recordings[-1]) / RATE
        phones = rsajax.read_alignment(grid if grid.exists() else path.with_suffix(".lab"))
        phones = phones[phones["tier"].str.startswith("phone")].assign(
            tier="phones", file=f"{len(recordings):02}"
        )
        rows.append(phones.assign(start=phones["start"] + offset, end=phones["end"] + offset))
        recordings[-1] = np.concatenate([recordings[-1], samples])
    for number, samples in enumerate(recordings, 1):
        soundfile.write(out / f"{number:02}.flac", samples.clip(-1, 1), RATE, "PCM_24")
    pd.concat(rows).round(7).to_csv(out / "phones.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "speech", type=Path, help="with en_ljspeech, pt_falabrasil, cs_brailcom and voxangeles"
    )
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    for name, words in {"en_ljspeech": False, "pt_falabrasil": False, "cs_brailcom": True}.items():
        prepare(options.speech / name, options.out / name[:2], words)
    for folder in sorted(filter(Path.is_dir, (options.speech / "voxangeles").iterdir())):
        prepare(folder, options.out / folder.name, True)
