"""Time rsajax beside batched NumPy on the paper's workload, from host arrays to host scores.

The data are synthetic: 27 systems of 28 conditions × 768 features, and a 2-D reference that is
standardised in each subset of 12. Results are checked to be equal before anything is reported.
"""

import argparse
import os
import platform
import time
from functools import partial

import baselines
import jax
import numpy as np

import rsajax

CASES = {
    "RSA": (rsajax.RSA(distance=("cosine", "euclidean")), baselines.rsa, 25),
    "CKA": (rsajax.CKA(), baselines.cka, 8),
    "Procrustes": (rsajax.Procrustes(), baselines.procrustes, 8),
}


def timed(function):
    time.sleep(0.5)  # a library's threads spin for a while after its work, and would slow the next one
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subsets", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(28, 2))
    systems = reference @ rng.normal(size=(27, 2, 768)) + 2 * rng.normal(size=(27, 28, 768))
    subsets = rsajax.sample_subsets(28, size=12, count=arguments.subsets, seed=0)
    to_ns = 1e9 / (len(systems) * len(subsets))

    print(
        f"{platform.machine()}, {os.cpu_count()} cores, JAX {jax.__version__} on {jax.default_backend()}, "
        f"NumPy {np.__version__}; {len(subsets):,} subsets, median of {arguments.repeats}\n"
    )
    print("| measure | NumPy, ns a score | rsajax, ns a score | ratio | target | compile, s | difference |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, (measure, baseline, target) in CASES.items():
        ours = partial(
            rsajax.score_subsets, systems, reference, subsets, measure, standardize_reference="subset"
        )
        theirs = partial(baseline, systems, reference, subsets)
        first, scores = timed(ours)
        difference = np.abs(scores - theirs()).max()
        if not difference < 1e-10:
            raise SystemExit(f"{name}: rsajax and NumPy differ by {difference}")
        slow, fast = np.median([(timed(theirs)[0], timed(ours)[0]) for _ in range(arguments.repeats)], axis=0)
        print(
            f"| {name} | {slow * to_ns:,.0f} | {fast * to_ns:.0f} | {slow / fast:.1f}× | {target}× "
            f"| {first - fast:.1f} | {difference:.0e} |"
        )


if __name__ == "__main__":
    main()
