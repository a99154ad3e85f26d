"""Check that rsajax and its peers give equal scores, then time them from host arrays to host scores."""

import argparse
import os
import platform
import re
import sys
import time
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import baselines
import jax
import numba_kernels
import numpy as np
import pandas as pd
import peers
from cases import GRID, PAPER
from matplotlib.figure import Figure

import rsajax

SAMPLE_SECONDS = 0.25  # a slow peer is timed on this much of the subsets
CHECKED = 16


def timed(function, *arguments):
    if os.cpu_count() < 8:  # a library's threads spin for a while after its work, and would slow the next one
        time.sleep(0.15)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def peer_seconds(function, subsets, repeats):
    """For all the subsets. A peer's set-up is counted once, and only the rest is scaled up."""
    setup, count = min(timed(function, subsets[:1]) for _ in range(2)), 4

    def sample():
        """One stall must not pass for a long enough sample, and be scaled up."""
        seconds = timed(function, subsets[:count])
        return min(seconds, timed(function, subsets[:count])) if count == 4 else seconds

    while (seconds := sample()) < SAMPLE_SECONDS + 2 * setup and count < len(subsets):
        count = min(
            len(subsets), count * int(np.clip(2 * SAMPLE_SECONDS / max(seconds - setup, 1e-4), 3, 100))
        )
    seconds = np.median([seconds, *(timed(function, subsets[:count]) for _ in range(repeats - 1))])
    return seconds if count == len(subsets) else setup + (seconds - setup) * len(subsets) / count


def peak_gib():
    """Since the last call, where Linux can tell; on an accelerator, of its own memory since the start."""
    if statistics := jax.local_devices()[0].memory_stats():
        return statistics["peak_bytes_in_use"] / 2**30
    with suppress(OSError):
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        Path("/proc/self/clear_refs").write_text("5")
        return peak / 2**20
    return np.nan


def peers_of(case, torch_device):
    found = {"NumPy": baselines.BY_MEASURE[case.measure]}
    if case.measure in ("RSA", "CKA") and not case.repeats:
        found |= (
            {"rsatoolbox": peers.rsatoolbox} if case.n <= 100 else {}
        )  # it copies the whole RDM for each subset
        found |= {"JAX vmap": peers.plain_vmap}
        found |= {"numba": numba_kernels.score} if numba_kernels.suits(case) else {}
        found |= (
            {"PyTorch": partial(peers.pytorch, device=torch_device)} if torch_device and not case.ties else {}
        )
    return found


def run(case, options):
    systems, reference, subsets = case.data()
    standardize, to_ns = "subset" if case.standardized else None, 1e9 / (case.systems * case.subsets)
    ours = partial(
        rsajax.score_subsets,
        systems,
        reference,
        subsets,
        case.ours(),
        standardize_reference=standardize,
    )
    jax.clear_caches()
    peak_gib()
    first, scores = timed(ours), ours()[:, :CHECKED]
    seconds = np.median([timed(ours) for _ in range(5)])
    row = {
        "work": str(case),
        "compile, s": first - seconds,
        "peak, GiB": peak_gib(),
        "rsajax": seconds * to_ns,
    }
    for name, peer in peers_of(case, options.torch).items():
        if name == "NumPy" or not options.numpy_only:
            function = partial(peer, case, systems, reference)
            theirs = np.where(
                np.isnan(scores) & (case.ties or case.repeats), np.nan, function(subsets[:CHECKED])
            )
            np.testing.assert_allclose(scores, theirs, rtol=0, atol=1e-10, err_msg=f"{case}: {name}")
            row[name] = peer_seconds(function, subsets, 3 if name == "NumPy" else 1) * to_ns
    return row | {"target": case.target}


def token_bootstrap(draws=1000):
    """Its draws differ from the loop's, so they are compared as observed, and in their mean."""
    rng = np.random.default_rng(0)
    labels, reference = np.arange(28_000) % 28, rng.normal(size=(28, 2))
    values = (reference @ rng.normal(size=(2, 768)))[labels] + 30 * rng.normal(size=(28_000, 768))
    groups, y = [np.flatnonzero(labels == label) for label in range(28)], reference - reference.mean(0)

    def score(groups):
        x = np.array([values[rows].mean(0) for rows in groups])
        x -= x.mean(0)
        return np.linalg.norm(x.T @ y) ** 2 / (np.linalg.norm(x @ x.T) * np.linalg.norm(y @ y.T))

    def loop(count):
        return [score([rng.choice(rows, len(rows)) for rows in groups]) for _ in range(count)]

    tokens, resample = rsajax.Tokens(values, labels), rsajax.Bootstrap(draws)
    ours = partial(rsajax.sweep, tokens, reference, measures=["cka"], resample=resample, progress=False)
    peak_gib()
    first, scores = timed(ours), ours().to_frame()["score"].to_numpy()
    np.testing.assert_allclose(scores[0], score(groups), rtol=0, atol=1e-10)
    np.testing.assert_allclose(scores[1:].mean(), np.mean(loop(25)), rtol=0, atol=scores[1:].std())
    seconds = np.median([timed(ours) for _ in range(3)])
    row = {"work": "token bootstrap: 28,000 × 768", "compile, s": first - seconds, "peak, GiB": peak_gib()}
    return row | {"rsajax": 1e9 * seconds / draws, "NumPy": 1e9 * timed(loop, 50) / 50, "target": 10}


def plot(table, title, path):
    figure = Figure(figsize=(9, 1.2 + 0.26 * len(table)), layout="constrained")
    axes = figure.subplots()
    styles = {
        "rsajax": ("o", "#0072B2"),
        "numba": ("s", "#E69F00"),
        "JAX vmap": ("^", "#009E73"),
        "rsatoolbox": ("v", "#CC79A7"),
        "PyTorch": ("D", "#D55E00"),
    }
    for name in (name for name in styles if name in table):
        marker, colour, own = *styles[name], name == "rsajax"
        speed = table["NumPy"] / table[name]
        axes.scatter(speed, table["work"], s=22, c=colour, marker=marker, label=name, zorder=3 + own)
    axes.scatter(table["target"], table["work"], s=90, c="black", marker="|", label="target")
    axes.axvline(1, color="0.4", lw=0.8)
    axes.set(xscale="log", xlabel="speed, as a multiple of batched NumPy", ylim=(len(table) - 0.4, -0.6))
    axes.grid(axis="y", lw=0.3)
    axes.tick_params(axis="y", labelsize=8)
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    figure.suptitle(title, fontsize=9)
    figure.savefig(path, dpi=120)


def markdown(table):
    def cell(value):
        return (
            value
            if isinstance(value, str)
            else ""
            if np.isnan(value)
            else f"{value:,.{int(value < 20 and value % 1 > 0)}f}"
        )

    lines = [
        list(table),
        ["---"] * table.shape[1],
        *([*map(cell, row)] for row in table.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for speed.csv and speed.png")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    parser.add_argument("--numpy-only", action="store_true", help="leave out the other peers")
    on_gpu = jax.default_backend() == "gpu" and find_spec("torch")
    parser.add_argument(
        "--torch", default="cuda" if on_gpu else None, metavar="DEVICE", help="time PyTorch there"
    )
    options = parser.parse_args()
    title = (
        f"Synthetic data; {platform.machine()}, {os.cpu_count()} cores; "
        f"JAX {jax.__version__} on {jax.devices()[0].device_kind}; NumPy {np.__version__}"
    )
    work = {str(case): partial(run, case, options) for case in PAPER + GRID} | {
        "token bootstrap": token_bootstrap
    }
    chosen = [function for name, function in work.items() if re.search(options.only, name)]
    rows = []
    for function in chosen:
        rows.append(row := function())
        print(
            f"{len(rows)}/{len(chosen)} {row['work']}: {row['NumPy'] / row['rsajax']:.1f}×", file=sys.stderr
        )
    table = pd.DataFrame(rows)
    table = table.assign(ratio=table["NumPy"] / table["rsajax"], target=table.pop("target"))
    print(f"{title}. Nanoseconds a score; the ratio is of NumPy to rsajax.\n\n{markdown(table)}")
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        table.to_csv(options.out / "speed.csv", index=False)
        plot(table, title, options.out / "speed.png")


if __name__ == "__main__":
    main()
