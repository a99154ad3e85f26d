"""Time to the answer: whole calls on synthetic data, each row in a fresh process with imports apart."""

import argparse
import re
import sys
from pathlib import Path

import fresh
import numpy as np
import output
import pandas as pd
import whole_calls

SWEEPS, MOST_GROWTH = 300, 100  # MiB


def run(request, numpy_only):
    inputs = request.inputs()
    calls = {"rsajax": fresh.call(fresh.each_clocked, request.ours, inputs)}
    if not numpy_only:
        calls["released"] = fresh.call(fresh.each_clocked, request.ours, inputs, released=True)
    if request.peer:
        calls["peer"] = fresh.call(fresh.each_clocked, request.peer, inputs)
    seconds, expected = {}, [whole_calls.comparable(result) for _, result in calls["rsajax"]]
    for name, timed in calls.items():
        results = [whole_calls.comparable(result) for _, result in timed]
        np.testing.assert_allclose(results, expected, rtol=0, atol=1e-10, err_msg=f"{request.name}: {name}")
        seconds[name] = np.median([taken for taken, _ in timed])
    released = seconds.get("released", np.nan)
    peer = seconds.get("peer", released) + request.allowance
    return {
        "work": request.name,
        "rsajax, ms": 1e3 * seconds["rsajax"],
        "released, ms": 1e3 * released,
        "peer": request.peer_name,
        "peer, ms": 1e3 * peer,
        "released ratio": peer / released,
        "ratio": peer / seconds["rsajax"],
        "target": request.target,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for answers.csv")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose names match")
    parser.add_argument("--numpy-only", action="store_true", help="leave out the release")
    parser.add_argument("--scale", type=float, default=1, help="multiply the counts; targets hold at 1")
    parser.add_argument(
        "--size", type=int, default=12, help='of the rows of "all" subsets; targets hold at 12'
    )
    options = parser.parse_args()
    requests = list(whole_calls.requests(options.scale, options.size))
    sweeps = max(1, round(SWEEPS * options.scale))
    growth = f"memory added by {sweeps} sweeps of different shapes in one process"
    names = [*(request.name for request in requests), growth]
    if not any(re.search(options.only, name) for name in names):
        parser.error("--only matches none of:\n" + "\n".join(names))
    rows = []
    for request in requests:
        if re.search(options.only, request.name):
            rows.append(row := run(request, options.numpy_only))
            print(f"{request.name}: {row['rsajax, ms']:,.1f} ms, {row['ratio']:.1f}×", file=sys.stderr)
    print(f"{output.title()}. A ratio is of the peer's time to rsajax's. The release is {fresh.RELEASED}.")
    if rows:
        table = pd.DataFrame(rows).dropna(axis=1, how="all")
        print(f"\n{output.markdown(table)}", flush=True)
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            table.to_csv(options.out / "answers.csv", index=False)
    if re.search(options.only, growth) and sys.platform == "linux":  # not of the release, which it aborts
        print(
            f"\nThe {growth}: {fresh.call(whole_calls.growth, sweeps):.0f} MiB (target: under {MOST_GROWTH})."
        )


if __name__ == "__main__":
    main()
