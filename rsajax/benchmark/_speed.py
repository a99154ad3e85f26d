"""How fast a measure is over subsets, once it is compiled."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

from rsajax.benchmark._trials import WIDTH, TaskScore, Trials
from rsajax.compare._score_subsets import score_subsets
from rsajax.sampling._subsets import sample_subsets

LAYERS, INVENTORY, SIZE, SUBSETS = 4, 48, 12, 9000  # enough for the fast kernels to be chosen
REPEATS = 3


def speed(trials: Trials) -> Iterator[TaskScore]:
    """Scores a second: the median, least and greatest of a few runs."""
    rates = np.full(1 + REPEATS, np.nan)
    if trials.measure.min_conditions <= SIZE:
        y, *x = trials.rng("speed").normal(size=(1 + LAYERS, INVENTORY, WIDTH))
        subsets = sample_subsets(INVENTORY, size=SIZE, count=SUBSETS)
        for run in range(len(rates)):
            start = perf_counter()
            rates[run] = score_subsets(x, y, subsets, trials.measure).size / (perf_counter() - start)
    yield TaskScore("speed", f"{SIZE} conditions", *np.quantile(rates[1:], [0.5, 0, 1]))  # run 0 compiled it
