"""Work that is one step aside from the fast path, as a multiple of the time of its neighbour on that path.

The data are synthetic. Each time is the least of a few calls, and the two calls of a row take turns.
"""

import argparse
import re
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import many_calls
import numpy as np
import output
import pandas as pd
import whole_calls
from cases import Case

import rsajax
from rsajax.compare import _sweep

OTHER_MEASURES = {
    **{name: name for name in ("bures", "gulp", "riemannian", "jaccard", "rank_similarity", "cknna")},
    "second_order_cosine": "second_order_cosine",
    "linear_regression, rank 4": rsajax.LinearRegression(rank=4),
    "eigenspace_overlap, rank 4": rsajax.EigenspaceOverlap(rank=4),
    "pwcca, rank 4": rsajax.PWCCA(rank=4),
}


class Step(NamedTuple):
    name: str
    aside: Callable
    neighbour_name: str
    neighbour: Callable
    most: float  # times the neighbour's time


@cache
def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def sweep(measure, n, count=12, width=768, **options):
    x, y = normal(count, n, width), normal(count, n, width, seed=1)
    return rsajax.sweep({"x": x}, y, measures=[measure], progress=False, **options)


def pairwise(measure, n, count, width, **options):
    return rsajax.pairwise(
        normal(count, n, width), normal(count, n, width, seed=1), measure, progress=False, **options
    )


def evaluate(n):
    models = dict(zip("abcd", normal(4, n, 100), strict=True))
    return rsajax.evaluate(models, list(normal(8, n, 100, seed=1)), "cka", draws=100, progress=False)


@cache
def _paper():
    return whole_calls._paper(whole_calls.SUBSETS)[0]


def headline():
    return whole_calls.sweep(*_paper())


def headline_without_chance():
    """No option leaves chance levels out of a sweep, so this takes them out of its plan."""
    describe = _sweep.describe
    with (
        patch.object(_sweep, "describe", lambda *given: describe(*given) | {"has_chance": False}),
        patch.object(_sweep, "with_debiased", lambda _, tables: tables),
        patch.object(rsajax, "sweep", partial(rsajax.sweep, raw=True)),
    ):
        return headline()


@cache
def _subsets():
    return Case("Procrustes", count=10_000).data()


def paper_subsets(measure):
    return rsajax.score_subsets(*_subsets(), measure, standardize_reference="subset")


def permuted(measure):
    return rsajax.permutation_test(normal(500, 100), normal(500, 50), measure, permutations=2000)


def with_inventories():
    named = {f"language {k}": np.argsort(row)[: 5 + k % 10] for k, row in enumerate(normal(200, 28))}
    systems = dict(zip("abc", normal(3, 28, 64), strict=True))
    return rsajax.sweep(systems, normal(28, 2), sizes=[8, 12], inventories=named, progress=False)


def searchlight(precision):
    tokens = rsajax.Tokens(normal(24 * 6, 1000), np.tile(np.arange(24), 6), np.repeat(np.arange(6), 24))
    spheres = rsajax.spheres(np.ones((10, 10, 10), bool), radius=2)
    measure = rsajax.RSA(distance=("crossnobis", "euclidean"), precision=(precision, None))
    return rsajax.searchlight(tokens, spheres, normal(24, 2), measure, progress=False)


def steps():
    yield Step(
        "the first sweep and summary, with chance levels", headline, "without", headline_without_chance, 1.15
    )
    for measure in ("cka", "distance_correlation"):
        at = partial(partial, sweep, measure, sizes=[10], subsets=1000)
        yield Step(f"sweep by {measure}, 12 × 12, 257 conditions", at(257), "256", at(256), 2)
    yield Step("evaluate by cka, 257 conditions", partial(evaluate, 257), "256", partial(evaluate, 256), 2)
    large = "cka", 5000, 3, 256
    yield Step(
        "sweep by cka, 3 × 3, 5,000 conditions, 1,000 subsets of 10",
        partial(sweep, *large, sizes=[10], subsets=1000),
        "pairwise",
        partial(pairwise, *large, size=10, subsets=1000),
        1.5,
    )
    at = partial(sweep, "cka", 3000, 2, 16, subsets=1000)
    yield Step(
        "sweep by cka, subsets of 513 from 3,000 × 16",
        partial(at, sizes=[513]),
        "512",
        partial(at, sizes=[512]),
        2,
    )
    for measure in ("svcca", "mutual_knn"):
        aside, neighbour = partial(permuted, measure), partial(permuted, "rsa")
        yield Step(f"{measure}, 2,000 permutations of 500 conditions", aside, "rsa", neighbour, 2)
    aside, neighbour = (partial(pairwise, measure, 2000, 2, 64) for measure in ("jaccard", "mutual_knn"))
    yield Step("pairwise by jaccard, 2,000 conditions", aside, "mutual_knn", neighbour, 2)
    for name, measure in OTHER_MEASURES.items():
        aside, neighbour = partial(paper_subsets, measure), partial(paper_subsets, "procrustes")
        yield Step(f"{name}, 27 systems on 10,000 subsets of 12", aside, "procrustes", neighbour, 5)
    for measure, n in [(measure, n) for measure in ("cka", "procrustes") for n in (300, 1000)]:
        calls = (whole_calls.rsajax_one, whole_calls.scipy_one)
        ours, peer = (partial(call, measure, normal(n, 768), normal(n, 2)) for call in calls)
        yield Step(f"one {measure}, {n:,} × 768", ours, "NumPy", peer, 1)
    tall = cache(partial(many_calls.layers, 1, 200_000, 64))
    ours, peer = (lambda: many_calls.our_debiased(*tall())), (lambda: many_calls.numpy_debiased(*tall()))
    yield Step("debiased cka, 200,000 × 64", ours, "NumPy", peer, 1)
    result = cache(with_inventories)
    yield Step("gaps() on 200 named inventories", lambda: result().gaps(), "the sweep", with_inventories, 1)
    yield Step(
        "searchlight by crossnobis, with a shrunk precision",
        partial(searchlight, "shrinkage"),
        "without",
        partial(searchlight, None),
        5,
    )


def timed(step, clock):
    seconds = [[], []]
    while len(seconds[0]) < 2 or (len(seconds[0]) < 9 and np.sum(seconds) < 2):
        for times, call in zip(seconds, (step.aside, step.neighbour), strict=True):
            start = clock()
            call()
            times.append(clock() - start)
    aside, neighbour = map(min, seconds)
    row = {"work": step.name, "ms": 1e3 * aside, "beside": step.neighbour_name, "its ms": 1e3 * neighbour}
    return row | {"times as long": aside / neighbour, "at most": step.most}


def peak_mib(call):
    """Of NumPy's arrays, above the inputs, which a first call makes."""
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose names match")
    parser.add_argument("--cpu", action="store_true", help="the processor's time, for a busy machine")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for step in steps():
        if re.search(options.only, step.name):
            rows.append(timed(step, time.process_time if options.cpu else time.perf_counter))
            print(f"{step.name}: {rows[-1]['times as long']:.2f}", file=sys.stderr)
    print(f"{output.title()}.\n\n{output.markdown(pd.DataFrame(rows))}\n")
    for measure in ("cka", "procrustes"):
        if re.search(
            options.only, name := f"memory of a sweep by {measure}, 20,000 × 16, 2,000 subsets of 500"
        ):
            call = partial(sweep, measure, 20_000, 1, 16, sizes=[500], subsets=2000)
            print(f"The {name}: {peak_mib(call):.0f} MiB.")


if __name__ == "__main__":
    main()
