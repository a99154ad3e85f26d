"""Time three whole commands beside the first release, and check that both give the same scores.

The study is of 15 languages × 27 systems × 13 layers, from synthetic features in a store to its report.
"""

import argparse
import re
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import fresh
import numpy as np
import output
import pandas as pd
import soundfile
import tomli_w
from huggingface_hub import hf_hub_download

import rsajax

VOWELS = ["IY", "IH", "EY", "EH", "AE", "AA", "AO", "OW", "UH", "UW", "AH", "ER", "AY", "AW"]
LABELS = [vowel + stress for vowel, stress in product(VOWELS, "01")]
INVENTORIES = np.linspace(5, 28, 15).round().astype(int)  # the range of the vowel paper's languages
ROLES = ["trained"] * 16 + ["baseline"] * 2 + ["untrained"] * 9
LAYERS, WIDTH, RECORDINGS, STEP = 13, 768, 4, 0.2
TARGETS = {"study": 5, "demo": 3, "benchmark": 3}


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
    roles = {f"system{number}": role for number, role in enumerate(ROLES)}
    (folder / "study.toml").write_text(tomli_w.dumps({"stores": ["store"], "roles": roles}))


def largest_difference(ours, theirs):
    """Between the scores in two folders of tables. Intervals and verdicts have changed on purpose."""
    differences = []
    for path in sorted(theirs.rglob("*.csv")):
        a, b = (pd.read_csv(file) for file in (ours / path.relative_to(theirs), path))
        if "task" in b:  # rsajax now has more tasks, and speeds differ
            tasks = set(b["task"]) - {"speed"}
            a, b = (rows[rows["task"].isin(tasks)].rename(columns={"value": "score"}) for rows in (a, b))
        if "score" in b and path.stem != "precision":  # which rounds in float32
            a, b = (rows["score"].fillna(-9).to_numpy() for rows in (a, b))
            differences.append(np.abs(a - b).max(initial=0) if a.shape == b.shape else np.inf)
    return max(differences)


def timed(name, folder, options):
    arguments, ours, theirs = [name], folder / f"{name}-now", folder / f"{name}-released"
    if name == "study":
        # Apart, or the commands would start with this process's peak of memory.
        with ProcessPoolExecutor(1, get_context("spawn"), warnings.simplefilter, ["ignore"]) as pool:
            pool.submit(make_store, folder, options.tokens).result()
        arguments.append(folder / "study.toml")
    if name == "demo":
        for file in ("config.json", "preprocessor_config.json", "model.safetensors"):
            hf_hub_download("facebook/wav2vec2-base-960h", file)
    seconds, peak = fresh.command(*arguments, "--out", ours)
    row = {"command": name, "seconds": seconds, "GiB": peak}
    if not options.no_release:
        before, peak = fresh.command(*arguments, "--out", theirs, released=True)
        row |= {
            "released, s": before,
            "released, GiB": peak,
            "ratio": before / seconds,
            "target": TARGETS[name],
        }
        row["largest difference"] = largest_difference(ours, theirs)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20, help="of each category; each takes 0.27 GB of disk")
    parser.add_argument("--only", default="", metavar="REGEX", help=f"among {', '.join(TARGETS)}")
    parser.add_argument("--no-release", action="store_true", help="leave out the release")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and keep it")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in filter(re.compile(options.only).search, TARGETS):
            rows.append(timed(name, options.keep or Path(scratch), options))
            print(rows[-1], file=sys.stderr)
    print(f"{output.title()}. The release is {fresh.RELEASED}.\n\n{output.markdown(pd.DataFrame(rows))}")


if __name__ == "__main__":
    main()
