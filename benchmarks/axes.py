"""Walk each axis of each entry point, and report the steps at which time or memory outgrows the job.

The data are synthetic. Times are of the processor, over all threads, so a busy machine changes them little.
"""

import argparse
import re
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import output
import pandas as pd

import rsajax

# A step is a cliff if it costs so many times what its job does, and if that is enough to notice.
STEEP, NOTICED_SECONDS, NOTICED_MIB = 2.5, 0.05, 50


@dataclass(frozen=True)
class Shape:
    conditions: int = 40
    size: int = 12
    layers: int = 4
    references: int = 2
    draws: int = 200  # subsets, permutations or bootstrap draws
    features: int = 16

    def sides(self):
        rng = np.random.default_rng(0)
        return (
            rng.normal(size=(self.layers, self.conditions, self.features)),
            rng.normal(size=(self.references, self.conditions, 3)),
        )


# Each has the values on both sides of the limits at which kernels change.
AXES = {
    "conditions": (20, 64, 128, 256, 257, 512, 513, 1024, 1025, 2048, 2049),
    "size": (10, 32, 33, 64, 128, 129, 256, 257, 512, 513, 1000),
    "layers": (1, 3, 10, 30, 100),
    "references": (1, 3, 10, 30, 100),
    "draws": (20, 60, 200, 600, 2000),
    "features": (8, 24, 64, 65, 256, 800),
}
MEASURES = {  # one of each kind, with the power of the conditions at which one score's work grows
    "rsa": (rsajax.RSA(), 2.2),
    "pearson": (rsajax.RSA(statistic="pearson"), 2),
    "kendall": (rsajax.RSA(statistic="tau-a"), 2.2),
    "cka": (rsajax.CKA(), 2),
    "rbf": (rsajax.CKA(kernel="rbf"), 2.2),
    "distance_correlation": (rsajax.DistanceCorrelation(), 2),
    "procrustes": (rsajax.Procrustes(), 2),
    "gulp": (rsajax.GULP(), 3),
    "cca": (rsajax.CCA(rank=2), 3),
    "riemannian": (rsajax.Riemannian(), 3),
    "ridge": (rsajax.Ridge(), 2),
    "jaccard": (rsajax.Jaccard(), 2),
    "cknna": (rsajax.CKNNA(), 2),
}


def _sweep(shape, measure, x, y):
    rsajax.sweep({"x": x}, y, measures=measure, sizes=[shape.size], subsets=shape.draws, progress=False)


def _pairwise(shape, measure, x, y):
    rsajax.pairwise(x, y, measure, progress=False)


def _score_subsets(shape, measure, x, y):
    subsets = rsajax.sample_subsets(shape.conditions, size=shape.size, count=shape.draws)
    rsajax.score_subsets(x[:, None], y, subsets, measure)


def _permutation_test(shape, measure, x, y):
    rsajax.permutation_test(x[:, None], y, measure, permutations=shape.draws)


def _evaluate(shape, measure, x, y):
    models = {str(number): layer for number, layer in enumerate(x)}
    over = {"over": "conditions"} if len(y) == 1 else {}
    rsajax.evaluate(models, list(y), measure, draws=shape.draws, progress=False, **over)


def _call(shape, measure, x, y):
    measure(x[:, None], y)


def _score_interval(shape, measure, x, y):
    rsajax.score_interval(x[:, None], y, measure)


def _searchlight(shape, measure, x, y):
    """A layer is a neighbourhood."""
    neighbours = np.repeat(np.eye(shape.layers, dtype=bool), shape.features, axis=1)
    rsajax.searchlight(np.hstack(x), neighbours, list(y), measure, progress=False)


ENTRIES: dict[str, tuple[Callable, set[str]]] = {  # and the axes that each lacks
    "sweep": (_sweep, set()),
    "pairwise": (_pairwise, {"size", "draws"}),
    "score_subsets": (_score_subsets, set()),
    "permutation_test": (_permutation_test, {"size"}),
    "evaluate": (_evaluate, {"size"}),
    "call": (_call, {"size", "draws"}),
    "score_interval": (_score_interval, {"size", "draws"}),
    "searchlight": (_searchlight, {"size", "draws"}),
}


def cost(entry, measure, shape, memory):
    """Seconds; and the peak MiB of NumPy's arrays, from a second call, since tracing them takes time."""
    sides, seconds = shape.sides(), []
    while not seconds or (len(seconds) < 2 and seconds[0] < 0.3):
        start = time.process_time()
        entry(shape, measure, *sides)
        seconds.append(time.process_time() - start)
    if not memory:
        return min(seconds), np.nan
    tracemalloc.start()
    entry(shape, measure, *sides)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 2**20


def walk(entry, measure, axis, options):
    """Each value of the axis with its cost, until a call takes too long."""
    base = Shape(conditions=1100, draws=32) if axis == "size" else Shape()
    base = replace(base, draws=32) if axis == "conditions" else base
    entry(first := Shape(draws=20), measure, *first.sides())  # which imports what it needs
    for value in AXES[axis]:
        yield value, (found := cost(entry, measure, replace(base, **{axis: value}), not options.no_memory))
        if found[0] > options.patience:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="REGEX", help='the walks that match, as "sweep cka size"'
    )
    parser.add_argument(
        "--patience", type=float, default=2, help="seconds for a call, after which a walk ends"
    )
    parser.add_argument("--no-memory", action="store_true", help="measure time alone")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cliffs, steps = [], 0
    for (title, (entry, lacks)), (name, (measure, power)), axis in product(
        ENTRIES.items(), MEASURES.items(), AXES
    ):
        if axis in lacks or not re.search(options.only, work := f"{title} {name} {axis}"):
            continue
        costs = list(walk(entry, measure, axis, options))
        print(
            f"{work}, ms:", ", ".join(f"{value}: {1e3 * found[0]:.0f}" for value, found in costs), flush=True
        )
        for (low, before), (high, after) in pairwise(costs):
            job, steps = (high / low) ** (power if axis in ("conditions", "size") else 1), steps + 1
            for unit, a, b, noticed in zip(
                ("s", "MiB"), before, after, (NOTICED_SECONDS, NOTICED_MIB), strict=True
            ):
                if b > STEEP * job * a and b - a > noticed:
                    step = {"work": work, "from": low, "to": high, "unit": unit}
                    cliffs.append(step | {"before": a, "after": b, "times the job's growth": b / a / job})
    if not steps:
        parser.error("--only matches no walk")
    print(f"\n{output.title()}. {len(cliffs)} cliffs in {steps} steps.")
    if cliffs:
        print(f"\n{output.markdown(pd.DataFrame(cliffs))}")


if __name__ == "__main__":
    main()
