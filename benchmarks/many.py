"""Many against many, on synthetic data: layer maps, large n, subsets of classes and searchlights.

Each call is the first of a fresh process, with imports and the making of its inputs off the clock. Linux
only, since memory is read from /proc. PyTorch and ckatorch are timed if they are installed.
"""

import argparse
import contextlib
import io
import re
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import fresh
import many_calls as calls
import numpy as np
import output
import pandas as pd


class Case(NamedTuple):
    name: str
    inputs: Any
    ours: Any
    peers: dict[str, Any]
    target: float = np.nan
    most_memory: float = np.nan  # GiB above the inputs


def cases(scale):
    def scaled(count, least=8):
        return max(least, round(count * scale))

    for n in (2000, 5000):
        for debiased in (False, True):
            peers = {"NumPy": calls.numpy_map} | (
                {"ckatorch": calls.torch_map} if find_spec("ckatorch") else {}
            )
            yield Case(
                f"CKA map, 13 × 13 layers of 768, n = {n:,}" + ", debiased" * debiased,
                partial(calls.layers, 13, scaled(n), 768),
                partial(calls.our_map, debiased=debiased),
                {name: partial(peer, debiased=debiased) for name, peer in peers.items()},
                1.2,
                1,
            )
    tall = partial(calls.layers, 1, scaled(200_000), 64)
    yield Case(
        "debiased CKA, 200,000 × 64", tall, calls.our_debiased, {"NumPy": calls.numpy_debiased}, np.nan, 0.5
    )
    for n, d in ((5000, 64), (5000, 768), (50_000, 64), (50_000, 768)):
        inputs, peers = partial(calls.layers, 1, scaled(n, 30), d), {"NumPy": calls.numpy_neighbours}
        yield Case(f"mutual 10 nearest neighbours, {n:,} × {d}", inputs, calls.our_neighbours, peers, 1, 1)
    for d in (64, 768):
        yield Case(
            f"item-level CKA, 10,000 subsets of 10 from 100 classes × 50 items of {d}",
            partial(calls.classes, d, scaled(10_000), scaled(50, 2)),
            calls.our_classes,
            {"NumPy": calls.numpy_classes},
            200,
        )
    yield Case(
        "searchlight, 20,000 centres, 92 conditions, radius 3, Spearman",
        partial(calls.volume, scaled(20_000)),
        calls.our_searchlight,
        {"rsatoolbox": calls.rsatoolbox_searchlight},
        30,
    )


def measured(inputs, function, name):
    """The seconds, the peak GiB above the inputs, and the result."""
    import_module({"ckatorch": "ckatorch", "rsatoolbox": "rsatoolbox.util.searchlight"}.get(name, "numpy"))
    arguments = inputs()
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak

    def memory(key):
        return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20

    before = memory("VmRSS")
    with contextlib.redirect_stderr(io.StringIO()):
        seconds, result = fresh.clocked(function, *arguments)
    return seconds, memory("VmHWM") - before, np.asarray(result)


def run(case, repeats):
    runs = {name: [] for name in ("rsajax", *case.peers)}
    for _ in range(repeats):
        for name, function in {"rsajax": case.ours, **case.peers}.items():
            if sum(timed[0] for timed in runs[name]) < 10:
                runs[name].append(fresh.call(import_module("many").measured, case.inputs, function, name))
    for name in case.peers:
        np.testing.assert_allclose(
            runs["rsajax"][0][2], runs[name][0][2], 0, 1e-6 if name == "rsatoolbox" else 1e-10, err_msg=name
        )
    seconds = {name: np.median([timed[0] for timed in found]) for name, found in runs.items()}
    return {
        "work": case.name,
        "rsajax, s": seconds["rsajax"],
        "peers, s": "; ".join(f"{name} {seconds[name]:.3g}" for name in case.peers),
        "ratio": min(seconds[name] for name in case.peers) / seconds["rsajax"],
        "target": case.target,
        "GiB": max(timed[1] for timed in runs["rsajax"]),
        "limit": case.most_memory,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose names match")
    parser.add_argument("--scale", type=float, default=1, help="multiply the counts; targets hold at 1")
    parser.add_argument("--repeats", type=int, default=3, help="processes for each call that is quick")
    options, rows = parser.parse_args(), []
    for case in cases(options.scale):
        if re.search(options.only, case.name):
            rows.append(run(case, options.repeats))
            print(rows[-1], file=sys.stderr)
    print(f"{output.title()}. A ratio is of the faster peer's time to rsajax's.\n")
    print(output.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
