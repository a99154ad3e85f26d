"""Whole requests on synthetic data, each as rsajax makes it and as its peer does."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import comb
from pathlib import Path

import baselines
import jax
import memory
import numpy as np
import pandas as pd
from cases import Case
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import rsajax

SIZES, SUBSETS = (5, 8, 12, 16, 20), 10_000
QUANTILES = {"min": 0, "q025": 0.025, "median": 0.5, "q975": 0.975, "max": 1}
SUMMARY = ["count", "undefined", "mean", "std", *QUANTILES]
PAPER_MEASURES = {"rsa": "RSA", "cka": "CKA", "procrustes": "Procrustes"}


@dataclass(frozen=True)
class Request:
    name: str
    inputs: Callable  # gives the arguments of each call; the figure is the median over the calls
    ours: Callable
    peer_name: str
    peer: Callable | None  # None where the peer is the release
    target: float  # as a multiple of the peer's speed
    allowance: float = 0  # seconds, added to the peer's


def _sides(n, width, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(n, 2))
    return y @ rng.normal(size=(2, width)) + 2 * rng.normal(size=(n, width)), y


def _paper(count):
    """NumPy is handed the subsets that the sweep has to draw, so that the summaries can be compared."""
    systems, reference, _ = Case("RSA", count=1).data()
    drawn = [rsajax.sample_subsets(len(reference), size=size, count=count) for size in SIZES]
    return [(systems, reference, [*drawn, np.arange(len(reference))[None]])]


def sweep(systems, reference, subsets):
    return rsajax.sweep(
        {f"{number:02}": system for number, system in enumerate(systems)},
        reference,
        measures=rsajax.speech.MEASURES,
        protocol=rsajax.Protocol(standardize_reference="subset"),
        sizes=SIZES,
        subsets=len(subsets[0]),
        progress=False,
    ).summary()


def numpy_sweep(systems, reference, subsets):
    frames = []
    for (name, measure), rows in product(PAPER_MEASURES.items(), subsets):
        scores = baselines.score(Case(measure, size=rows.shape[1]), systems, reference, rows)
        columns = {"system": [f"{number:02}" for number in range(len(systems))], "measure": name}
        columns |= {"n_conditions": rows.shape[1], "count": len(rows), "undefined": np.isnan(scores).sum(1)}
        columns |= {"mean": scores.mean(1), "std": scores.std(1, ddof=1) if len(rows) > 1 else np.nan}
        columns |= zip(QUANTILES, np.quantile(scores, list(QUANTILES.values()), axis=1), strict=True)
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def comparable(result):
    """The numbers on which rsajax and its peer must agree."""
    if isinstance(result, list):  # tables of gaps
        return pd.concat(result)[["count", "undefined", "mean", "std"]].to_numpy(float)
    if isinstance(result, pd.DataFrame):
        return result.sort_values(["system", "measure", "n_conditions"])[SUMMARY].to_numpy(float)
    return np.ravel(result)


def _new_shapes(n):
    return [_sides(rows, 768) for rows in range(n - 3, n + 4)]


def rsajax_one(name, x, y):
    return getattr(rsajax, name)(x, y)


def scipy_one(name, x, y):
    if name == "rsa":
        return spearmanr(pdist(x), pdist(y)).statistic
    x, y, norm = x - x.mean(0), y - y.mean(0), np.linalg.norm
    if name == "cka":
        return norm(x.T @ y) ** 2 / (norm(x @ x.T if len(x) < x.shape[1] else x.T @ x) * norm(y.T @ y))
    return norm(x.T @ y, "nuc") / (norm(x) * norm(y))


def _rdms(n):
    return [[pdist(side) for side in _sides(n, 64, seed)] for seed in range(9)]


def kendall(a, b):
    return rsajax.rsa(rsajax.RDM(a), rsajax.RDM(b), statistic="tau-a")


def rsatoolbox_kendall(a, b):
    from rsatoolbox.rdm import RDMs, compare  # here, or every fresh process would wait for it

    return compare(RDMs(a[None]), RDMs(b[None]), "tau-a")


def _draws(n, count):
    return [(*_sides(n, 64), np.sort(np.random.default_rng(1).integers(n, size=(count, n))))] * 3


def over_draws(x, y, draws):
    return rsajax.score_subsets(x, y, draws, "rsa")


def scipy_over_draws(x, y, draws):
    (i, j), sides = np.triu_indices(len(x), 1), [squareform(pdist(side)) for side in (x, y)]

    def score(first, second):
        pairs = (first * len(x) + second)[first != second]  # a condition and its copy are no pair
        return spearmanr(*(side.take(pairs) for side in sides)).statistic

    return np.array([score(rows[i], rows[j]) for rows in draws])


def _traced_inputs(systems, count):
    return [Case("RSA", systems=systems, width=64, count=count).data()] * 21


@cache
def _jitted(name, gradient):
    def score(x, y, subsets):
        return rsajax.score_subsets(x, y, subsets, name, standardize_reference="subset")

    return jax.jit(jax.grad(lambda *arguments: score(*arguments).mean()) if gradient else score)


def traced(name, gradient, *arguments):
    with jax.enable_x64(True):
        return np.asarray(_jitted(name, gradient)(*arguments))


def _many(count):
    """Each call has new data: that many matrices of 28 × 64, one more, and the subsets' count."""
    rngs = map(np.random.default_rng, range(5))
    return [(rng.normal(size=(2000, 28, 64)), rng.normal(size=(28, 64)), count) for rng in rngs]


def many_sides(name, as_references, many, single, count):
    sides = ({"x": single}, many) if as_references else ({"x": many}, single)
    result = rsajax.sweep(
        *sides, measures=[name], sizes=[12] * (count > 0), subsets=count or 1, progress=False
    )
    return result.to_frame()["score"].to_numpy()


def requests(scale, size):
    """`scale` multiplies the counts of sampled subsets and draws; `size` is that of the listed subsets."""
    count = max(2, round(SUBSETS * scale))
    name = f"first sweep and summary: 27 systems, three measures, five sizes of {count:,} subsets"
    yield Request(name, partial(_paper, count), sweep, "NumPy", numpy_sweep, 25)
    for measure, n in product(PAPER_MEASURES, (28, 100, 300, 1000)):
        name, inputs = f"new shape: one {measure}, about {n:,} × 768", partial(_new_shapes, n)
        yield Request(
            name, inputs, partial(rsajax_one, measure), "SciPy + 2 ms", partial(scipy_one, measure), 1, 0.002
        )
    name = "Kendall's tau-a: RDMs of 92 conditions"
    yield Request(name, partial(_rdms, 92), kendall, "rsatoolbox", rsatoolbox_kendall, 1)
    for n, draws in ((513, max(1, round(100 * scale))), (2000, max(1, round(20 * scale)))):
        name = f"bootstrap: Spearman over {draws} draws of {n:,} conditions"
        yield Request(name, partial(_draws, n, draws), over_draws, "SciPy loop", scipy_over_draws, 4)
    for measure, gradient in product(PAPER_MEASURES, (False, True)):
        systems, rows = (1, max(2, count // 10)) if gradient else (27, count)
        name = f"under jit, warm: {'gradient of ' * gradient}{measure}, {systems} × {rows:,} subsets"
        if not (gradient and measure == "rsa"):
            inputs = partial(_traced_inputs, systems, rows)
            yield Request(name, inputs, partial(traced, measure, gradient), "release", None, 1)
    for measure, rows in product(PAPER_MEASURES, (0, max(2, count // 50))):
        name = f"2,000 references: {measure}, " + (
            f"{rows:,} subsets of 12 from 28" if rows else "28 conditions"
        )
        ours, peer = (partial(many_sides, measure, as_references) for as_references in (True, False))
        yield Request(name, partial(_many, rows), ours, "2,000 layers", peer, 1 / 1.5)
    for systems, target in ((2, 10), (27, 15)):
        name = (
            f"all {comb(28, size):,} subsets of {size} from 28, summarised: {systems} systems with their gaps"
        )
        yield Request(
            name, lambda: [()], partial(memory.summaries, "all", systems, size), "release", None, target
        )


def _resident_mib():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10


def growth(sweeps):
    """MiB that sweeps of as many shapes leave in the process, the first sweep's included. Linux only."""
    rng, before = np.random.default_rng(0), _resident_mib()
    for number in range(sweeps):
        n, size, width = 14 + number % 50, 4 + number % 9, 16 + number
        systems = {str(k): rng.normal(size=(n, width)) for k in range(1 + number % 7)}
        reference = rng.normal(size=(n, 2))
        rsajax.sweep(systems, reference, sizes=[size], subsets=1000 + number, progress=False).summary()
    return _resident_mib() - before
