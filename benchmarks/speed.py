"""Check that rsajax and its peers give equal scores, then time them from host arrays to host scores."""

import argparse
import re
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import baselines
import fresh
import jax
import numba_kernels
import numpy as np
import output
import pandas as pd
import peers
import token_bootstrap
from cases import ACCELERATOR_FACTOR, GRID, OPTIONS, PAPER

SAMPLE_SECONDS = 0.25  # a slow peer is timed on this much of the subsets
CHECKED = 16


def timed(function, *arguments):
    return fresh.clocked(function, *arguments)[0]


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
    found = {"NumPy": baselines.score}
    if case.measure in ("RSA", "CKA") and not (case.repeats or case.variant):
        found |= (
            {"rsatoolbox": peers.rsatoolbox} if case.n <= 100 else {}
        )  # it copies the whole RDM for each subset
        found |= {"JAX vmap": peers.plain_vmap}
        found |= {"numba": numba_kernels.score} if numba_kernels.suits(case) else {}
        found |= (
            {"PyTorch": partial(peers.pytorch, device=torch_device)} if torch_device and not case.ties else {}
        )
    return found


def time_ours(name, function, arguments, count, options):
    """The columns of rsajax and of its release, for a call that gives `count` scores; and some of those."""
    jax.clear_caches()
    peak_gib()
    _, seconds, scores = fresh.first_and_warm(function, arguments)
    row = {"work": name, "peak, GiB": peak_gib(), "rsajax": 1e9 * seconds / count}
    if not options.warm_only:
        row["first call, s"] = fresh.call(fresh.first_call, function, arguments)
    if not (options.warm_only or options.numpy_only):
        first, seconds, theirs = fresh.call(fresh.first_and_warm, function, arguments, released=True)
        np.testing.assert_allclose(scores, theirs, rtol=0, atol=1e-10, err_msg=f"{name}: released")
        row |= {"released first call, s": first, "released": 1e9 * seconds / count}
    return row, scores


def run(case, options):
    scale = options.scale * (1 if jax.default_backend() == "cpu" else ACCELERATOR_FACTOR)
    most = 2**27 // case.n if case.permuted else np.inf  # which is all that a test will draw
    case = replace(case, count=int(np.clip(case.count * scale, CHECKED, most)))
    systems, reference, subsets = data = case.data()
    row, scores = time_ours(str(case), case.ours, data, case.systems * case.count, options)
    scores, to_ns = scores[:, :CHECKED], 1e9 / (case.systems * case.count)
    for name, peer in peers_of(case, options.torch).items():
        if name == "NumPy" or not options.numpy_only:
            function = partial(peer, case, systems, reference)
            theirs = np.where(
                np.isnan(scores) & (case.ties or case.repeats), np.nan, function(subsets[:CHECKED])
            )
            np.testing.assert_allclose(scores, theirs, rtol=0, atol=1e-10, err_msg=f"{case}: {name}")
            row[name] = peer_seconds(function, subsets, 3 if name == "NumPy" else 1) * to_ns
    return row | {"target": case.target}


def run_token_bootstrap(options):
    """Its draws differ from the loop's, so they are compared as observed, and in their mean."""
    data, draws = token_bootstrap.data(), max(CHECKED, int(token_bootstrap.DRAWS * options.scale))
    row, (scores,) = time_ours(token_bootstrap.NAME, token_bootstrap.ours, (*data, draws), draws, options)
    seconds, theirs = fresh.clocked(token_bootstrap.loop, *data, 50)
    np.testing.assert_allclose(scores[0], token_bootstrap.loop(*data, 0), rtol=0, atol=1e-10)
    np.testing.assert_allclose(scores[1:].mean(), np.mean(theirs), rtol=0, atol=scores[1:].std())
    return row | {"NumPy": 1e9 * seconds / 50, "target": token_bootstrap.TARGET}


def main():
    groups = {"paper": PAPER, "grid": GRID, "options": OPTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for speed.csv and speed.png")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    parser.add_argument("--group", choices=groups, help="the cases of one group")
    parser.add_argument("--numpy-only", action="store_true", help="leave out the other peers and the release")
    parser.add_argument(
        "--warm-only", action="store_true", help="no fresh process: no first call, no release"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply the counts; targets hold at 1")
    on_gpu = jax.default_backend() == "gpu" and find_spec("torch")
    parser.add_argument(
        "--torch", default="cuda" if on_gpu else None, metavar="DEVICE", help="time PyTorch there"
    )
    options = parser.parse_args()
    work = {str(case): partial(run, case) for case in groups.get(options.group, PAPER + GRID + OPTIONS)}
    work |= {} if options.group else {token_bootstrap.NAME: run_token_bootstrap}
    chosen = [function for name, function in work.items() if re.search(options.only, name)]
    if not chosen:
        parser.error("--only matches none of:\n" + "\n".join(work))
    rows = []
    for function in chosen:
        rows.append(row := function(options))
        ratio = f"{row['NumPy'] / row['rsajax']:.1f}× (target {row['target']})"
        print(f"{len(rows)}/{len(chosen)} {row['work']}: {ratio}", file=sys.stderr)
    table = pd.DataFrame(rows)
    table = table[sorted(table, key=lambda name: (name != "work", "," not in name))]  # warm times last
    if "released" in table:
        table["released ratio"] = table["NumPy"] / table["released"]
    table = table.assign(ratio=table["NumPy"] / table["rsajax"], target=table.pop("target"))
    print(
        f"{output.title()}. Warm times are nanoseconds a score; a ratio is of NumPy to rsajax. "
        f"A first call is in a fresh process, imports apart. The release is commit {fresh.RELEASED}."
        f"\n\n{output.markdown(table)}"
    )
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        table.to_csv(options.out / "speed.csv", index=False)
        output.plot(table, options.out / "speed.png")


if __name__ == "__main__":
    main()
