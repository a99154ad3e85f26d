"""Extract a corpus with rsajax and with a plain PyTorch loop, each in a fresh process, and compare them.

The clock runs from after the imports to the stored features, so it includes loading and compiling.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import rsajax


def ours(store, model):
    import flax.nnx  # noqa: F401
    from transformers import Wav2Vec2Config  # noqa: F401

    extract, load_encoder, start = rsajax.extract, rsajax.load_encoder, time.perf_counter()
    extract(store, load_encoder(model), progress=False)
    return time.perf_counter() - start


def pytorch(store, model):
    import soundfile
    import soxr
    import torch
    from transformers import AutoFeatureExtractor, AutoModel, Wav2Vec2Model, WhisperModel  # noqa: F401

    start, device = time.perf_counter(), "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # which would cost it the agreement to 1e-4
    front, network = AutoFeatureExtractor.from_pretrained(model), AutoModel.from_pretrained(model).to(device)
    kind, tokens, means = network.config.model_type, pd.read_parquet(store / "tokens.parquet"), []
    network, centre = network.encoder if kind == "whisper" else network, {"whisper": 0, "wav2vec2-bert": 280}
    for audio, in_file in tokens.groupby("audio", sort=False):
        samples = soxr.resample(*soundfile.read(Path(tokens.attrs["corpus"], audio)), 16_000)
        with torch.inference_mode():
            inputs = front(samples, sampling_rate=16_000, return_tensors="pt").to(device)
            layers = torch.cat(network(**inputs, output_hidden_states=True).hidden_states).cpu().numpy()
        times = ((320 * np.arange(layers.shape[1]) + centre.get(kind, 200)) / 16_000).round(9)
        for begin, end in in_file[["start", "end"]].to_numpy().round(9):
            rows = np.flatnonzero((begin <= times) & (times < end))
            means.append(
                layers[:, rows if len(rows) else [np.abs(times - (begin + end) / 2).argmin()]].mean(1)
            )
    np.save(store / "pytorch.npy", np.stack(means, axis=1))
    return time.perf_counter() - start


def with_peak(function, *arguments):
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(with_peak, function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="*", default=["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
    options = parser.parse_args()
    print("| model | rsajax, s | GiB | PyTorch, s | GiB | ratio | largest error |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        measured = (
            rsajax.speech.collect_tokens(options.corpus, store).tokens[["f1", "f2"]].notna().all(axis=1)
        )
        for model in options.models:
            if not Path(model).is_dir():
                in_fresh_process(download, model)
            (seconds, peak), (theirs, their_peak) = (
                in_fresh_process(f, store, model) for f in (ours, pytorch)
            )
            a, b = rsajax.Store(store).systems()[model].values, np.load(store / "pytorch.npy")[:, measured]
            error = max(np.linalg.norm(a[k] - b[k]) / np.linalg.norm(b[k]) for k in range(len(b)))
            assert error < 1e-4, f"{model}: a layer differs from PyTorch's by {error:.1e}"
            cells = f"{seconds:.0f} | {peak:.1f} | {theirs:.0f} | {their_peak:.1f} | {theirs / seconds:.2f}"
            print(f"| {model} | {cells} | {error:.1e} |", flush=True)


def download(model):
    rsajax.load_encoder(model)


if __name__ == "__main__":
    main()
