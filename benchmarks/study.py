"""Time a study of 15 languages × 27 systems × 13 layers, from generated features in a store to its report."""

import argparse
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import rsajax

VOWELS = ["IY", "IH", "EY", "EH", "AE", "AA", "AO", "OW", "UH", "UW", "AH", "ER", "AY", "AW"]
LABELS = [vowel + stress for vowel, stress in product(VOWELS, "01")]
INVENTORIES = np.linspace(5, 28, 15).round().astype(int)  # the range of the vowel paper's languages
ROLES = ["trained"] * 16 + ["baseline"] * 2 + ["untrained"] * 9
LAYERS, WIDTH, RECORDINGS, STEP = 13, 768, 4, 0.2


def make_store(folder, tokens):
    """Recordings are noise, formants are made up, and features are noisy images of the formants."""
    rng, rows = np.random.default_rng(0), []
    for number, n in enumerate(INVENTORIES):
        labels, centres = rng.permutation(LABELS)[:n], rng.uniform([300, 900], [800, 2400], (n, 2))
        for recording in range(RECORDINGS):
            codes = rng.permutation(n * tokens // RECORDINGS) % n
            start, file = STEP * np.arange(len(codes)), f"language{number:02}/{recording}.wav"
            (folder / "corpus" / file).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(
                folder / "corpus" / file, rng.normal(0, 0.1, round(1000 * STEP * len(codes))), 1000
            )
            f1, f2 = (centres[codes] * rng.normal(1, 0.08, (len(codes), 2))).T
            end = start + rng.uniform(0.03, STEP, len(codes))
            rows.append(
                pd.DataFrame(
                    {"file": file, "start": start, "end": end, "label": labels[codes], "f1": f1, "f2": f2}
                )
            )
    pd.concat(rows).to_csv(table := folder / "tokens.csv", index=False)
    found = rsajax.speech.collect_tokens(
        folder / "corpus", folder / "store", alignments=table, formant_table=table, folders="languages"
    ).tokens
    plane = (found[["f1", "f2"]] / [150, 400]).to_numpy(np.float32)
    for number in range(len(ROLES)):
        values = plane @ rng.standard_normal((LAYERS, 2, WIDTH), np.float32)
        values += (4 + number / 2) * rng.standard_normal(values.shape, np.float32)
        rsajax.add_features(folder / "store", f"system{number}", values)
    return len(found)


def run(folder):
    roles = {f"system{number}": role for number, role in enumerate(ROLES)}
    start = time.perf_counter()
    done = rsajax.study.run({"stores": [folder / "store"], "roles": roles}, folder / "study")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{time.perf_counter() - start:.0f} s, {peak:.1f} GiB; {done.computed} tables computed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20, help="of each category; each takes 0.27 GB of disk")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # noise has no vowels, and made-up formants look mistracked
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Synthetic features of {make_store(Path(scratch), options.tokens):,} tokens")
        for title in ("First run, with compilation", "Second run"):
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                print(f"{title}: {pool.submit(run, Path(scratch)).result()}", flush=True)


if __name__ == "__main__":
    main()
