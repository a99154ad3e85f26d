"""Peak memory of a long sweep of the paper's workload, and of large RDMs, on synthetic data.

Each case runs in a fresh process, since a peak never falls.
"""

import argparse
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import rsajax

COUNT = 1_000_000


def workload():
    rng = np.random.default_rng(0)
    return rng.normal(size=(27, 28, 768)), rng.normal(size=(28, 2))


def score_subsets():
    subsets = rsajax.sample_subsets(28, size=12, count=COUNT)
    measure = rsajax.speech.MEASURES["rsa"]
    rsajax.score_subsets(*workload(), subsets, measure, standardize_reference="subset")


def sweep():
    systems, reference = workload()
    rsajax.sweep(
        {str(number): system for number, system in enumerate(systems)},
        reference,
        measures=rsajax.speech.MEASURES,
        protocol=rsajax.Protocol(standardize_reference="subset"),
        sizes=[12],
        subsets=COUNT,
        progress=False,
    ).summary()


def summaries(subsets, count=2, size=12):
    """Of `count` systems: every gap between two of them, with no score kept."""
    systems, reference = workload()
    result = rsajax.sweep(
        {str(number): system for number, system in enumerate(systems[:count])},
        reference,
        measures={"rsa": rsajax.speech.MEASURES["rsa"]},
        protocol=rsajax.Protocol(standardize_reference="subset"),
        sizes=[size],
        subsets=subsets,
        keep=False,
        progress=False,
    )
    return [result.gaps(baseline) for baseline in result.systems[1:]]


def distances(distance, given=False):
    x = np.random.default_rng(0).normal(size=(1800, 7000))
    precision = np.diag(np.linspace(1, 2, 7000)) + 1e-3 if given else None
    rsajax.rdm(x, distance=distance, precision=precision)


def crossnobis():
    labels, folds = np.indices((1800, 2)).reshape(2, -1)
    rsajax.crossnobis(rsajax.Tokens(np.random.default_rng(0).normal(size=(3600, 7000)), labels, folds))


DISTANCES = ("euclidean", "sqeuclidean", "cosine", "correlation", "cityblock", "mahalanobis")
CASES = {
    "`score_subsets`: RSA, a million subsets × 27 systems": score_subsets,
    "`sweep` and its summary: the same, with all three measures": sweep,
    "summaries of RSA for 2 systems: all 30,421,755 subsets of 12 from 28": partial(summaries, "all"),
    "the same: 3 million sampled": partial(summaries, 3_000_000),
    "the same: 30 million sampled": partial(summaries, 30_000_000),
    **{f"`rdm` of 1,800 × 7,000: {name}": partial(distances, name) for name in DISTANCES},
    "the same, with a given precision": partial(distances, "mahalanobis", True),
    "`crossnobis` of the same, from two folds": crossnobis,
}


def peak(case):
    start = time.perf_counter()
    case()
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    options = parser.parse_args()
    print("Synthetic data.\n")
    print("| work | seconds, first call | peak memory, GiB | target |\n| --- | --- | --- | --- |")
    for name, case in CASES.items():
        if not re.search(options.only, name):
            continue
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, memory = pool.submit(peak, case).result()
        print(f"| {name} | {seconds:.0f} | {memory:.2f} | 2 |", flush=True)


if __name__ == "__main__":
    main()
