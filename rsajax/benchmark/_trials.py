"""What the tasks share: seeded data, one measure's scores of it, and estimates with intervals."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from rsajax.measures._measure import Measure
from rsajax.sampling._random import name_words
from rsajax.statistics._choice import merit

TRIALS = 200  # also the batch of every call, so that a shape of data compiles once
CONDITIONS, WIDTH = 24, 16
ROUNDING = 1e-9  # relative


class TaskScore(NamedTuple):
    task: str
    case: str
    value: float
    low: float
    high: float
    flag: str = ""  # what is wrong with a measure that gets this value

    def flagged_if(self, wrong: bool, flag: str) -> "TaskScore":
        return self._replace(flag=flag) if wrong else self


class Trials:
    """One measure's scoring of seeded data. Every measure gets the same data, whichever others are run."""

    def __init__(self, measure: Measure, seed: np.ndarray) -> None:
        self.measure, self._seed = measure, seed
        self.history: list[np.ndarray] = []  # every score so far, for the task `validity`

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([*self._seed, *name_words(purpose)])

    def rotated(self, x: np.ndarray) -> np.ndarray:
        """Each trial's features on random axes, since two networks share no units."""
        return x @ stats.ortho_group.rvs(WIDTH, TRIALS, self.rng("axes"))

    def scores(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Scores of sides [..., n, d] that broadcast. All are NaN if the measure needs more conditions."""
        x, y = np.broadcast_arrays(x, y)
        shape, (n, d) = x.shape[:-2], x.shape[-2:]
        if n < self.measure.min_conditions:
            return np.full(shape, np.nan)
        x, y = x.reshape(-1, n, d), y.reshape(-1, n, d)
        batches = np.resize(np.arange(len(x)), (-(-len(x) // TRIALS), TRIALS))
        self.history.append(np.concatenate([self.measure(x[batch], y[batch]) for batch in batches])[: len(x)])
        return np.where(np.isfinite(self.history[-1]), self.history[-1], np.nan).reshape(shape)

    def order(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """1 where the score a is the better, −1 where b is, and 0 for a tie."""
        signs = np.sign(a - b) * ~np.isclose(a, b, rtol=ROUNDING, atol=ROUNDING**1.5)
        return merit(signs, self.measure.higher_is_better)


def features(rng: np.random.Generator, *batch: int, n: int = CONDITIONS) -> np.ndarray:
    """Gaussian [*batch, TRIALS, n, WIDTH]. As in learnt features, variance falls with rank: here as 1 / j."""
    return rng.normal(size=(*batch, TRIALS, n, WIDTH)) / np.sqrt(np.arange(1, WIDTH + 1))


def mean(task: str, case: str, values: np.ndarray) -> TaskScore:
    """The mean of independent trials, with Student's 95% interval."""
    centre, margin = (
        values.mean(),
        stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5,
    )
    return TaskScore(task, case, centre, centre - margin, centre + margin)


def share(task: str, case: str, events: np.ndarray) -> TaskScore:
    """The share of 1s in independent trials that are 0, 1 or NaN, with Wilson's 95% interval."""
    if np.isnan(events).any():
        return TaskScore(task, case, np.nan, np.nan, np.nan)
    interval = stats.binomtest(int(events.sum()), len(events)).proportion_ci(method="wilson")
    return TaskScore(task, case, events.mean(), *interval)
