"""Tasks on synthetic data, in which the answer is planted; and the speed of a measure.

One side is rotated after the planting. Otherwise a measure could win by comparing column with column.
"""

from collections.abc import Iterator
from itertools import product
from time import perf_counter

import numpy as np

from rsajax.benchmark._trials import (
    CONDITIONS,
    ROUNDING,
    TRIALS,
    WIDTH,
    TaskScore,
    Trials,
    features,
    mean,
    share,
)
from rsajax.compare._score_subsets import score_subsets
from rsajax.sampling._subsets import sample_subsets

LEVELS = np.arange(1, 7) / 6  # of a distortion
PERMUTATIONS = 19  # a score that beats all of them has p = 0.05
LAYERS, INVENTORY, SIZE, SUBSETS = 4, 48, 12, 9000  # of `speed`: enough for the fast kernels to be chosen
REPEATS = 3


def _levels(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, 1, 1, 1)


def _rows(x: np.ndarray, orders: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.broadcast_to(x, (*orders.shape, WIDTH)), orders[..., None], axis=-2)


def _shuffles(rng: np.random.Generator, *batch: int) -> np.ndarray:
    return rng.random((*batch, TRIALS, CONDITIONS)).argsort()


def _pair_orders(trials: Trials, scores: np.ndarray) -> np.ndarray:
    """For each pair of systems [systems, ...], whether the earlier scores better."""
    first, second = np.triu_indices(len(scores), 1)
    return trials.order(scores[first], scores[second])


def invariance(trials: Trials) -> Iterator[TaskScore]:
    """How far the score of a noisy copy moves when one side is transformed."""
    rng = trials.rng("invariance")
    x, noise = features(rng, 2)
    y, maps, order = x + noise / 2, rng.normal(size=(TRIALS, WIDTH, WIDTH)), _shuffles(rng)
    before = trials.scores(x, y)
    for case, moved in {
        "rotation": x @ np.linalg.qr(maps).Q,
        "scaling": x * 10 ** rng.uniform(-2, 2, (TRIALS, 1, 1)),
        "translation": x + rng.normal(scale=3, size=(TRIALS, 1, WIDTH)),
        "linear map": x @ maps / np.sqrt(WIDTH),
    }.items():
        yield mean("invariance", case, np.abs(trials.scores(moved, y) - before))
    row = mean("invariance", "reordering", np.abs(trials.scores(_rows(x, order), _rows(y, order)) - before))
    yield row.flagged_if(row.value > 1e-5 * np.abs(before).mean(), "depends on the order of the conditions")


def ordering(trials: Trials) -> Iterator[TaskScore]:
    """Kendall's tau between the scores of six copies and their planted order."""
    rng = trials.rng("ordering")
    x, count = features(rng), len(LEVELS)
    exchanged = np.tile(np.arange(CONDITIONS), (count, TRIALS, 1))
    for level, orders in zip(LEVELS, exchanged, strict=True):
        chosen = _shuffles(rng)[:, : round(level * CONDITIONS / 2)]
        np.put_along_axis(orders, chosen, np.roll(chosen, 1, axis=1), axis=1)
    copies = {
        "noise": x + _levels(LEVELS) * features(rng, count),
        "stretch": x * np.exp(_levels(LEVELS) * rng.choice([-1, 1], (count, TRIALS, 1, WIDTH))),
        "warp": x + _levels(LEVELS) * np.sin(x @ rng.normal(size=(count, TRIALS, WIDTH, WIDTH))),
        "exchange": _rows(x, exchanged),
    }
    for case, copy in copies.items():
        row = mean(
            "ordering", case, _pair_orders(trials, trials.scores(copy, trials.rotated(x))).mean(axis=0)
        )
        yield row.flagged_if(case == "noise" and row.low <= 0, "does not prefer the less noisy copy")


def bias(trials: Trials) -> Iterator[TaskScore]:
    """The score of two independent, isotropic Gaussian sides."""
    for width, n in product((WIDTH, 256), (12, CONDITIONS, 48)):
        case = f"{n} conditions, {width} features"
        yield mean("bias", case, trials.scores(*trials.rng(case).normal(size=(2, TRIALS, n, width))))


def resolution(trials: Trials) -> Iterator[TaskScore]:
    """On few conditions, how often a copy beats one with twice its noise, and how often the two tie."""
    for n in (4, 7, 12):
        case = f"{n} conditions"
        x, *noise = features(trials.rng(case), 3, n=n)
        order = trials.order(*trials.scores(x + _levels(np.array([0.3, 0.6])) * noise, trials.rotated(x)))
        yield share("resolution", case, np.maximum(order, 0))
        yield share("ties", case, 1 - np.abs(order))


def detection(trials: Trials) -> Iterator[TaskScore]:
    """How often a permutation test rejects independence at 5%."""
    rng = trials.rng("detection")
    (x, other), orders = features(rng, 2), _shuffles(rng, PERMUTATIONS)

    def rejects(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a = trials.rotated(a)
        against = trials.order(trials.scores(a, b), trials.scores(a, _rows(b, orders)))
        return np.maximum(against, 0).min(axis=0)

    def sharing(part: float) -> np.ndarray:
        return np.sqrt(part) * x + np.sqrt(1 - part) * other

    yield share("power", "10% shared", rejects(x, sharing(0.1)))
    row = share("power", "50% shared", rejects(x, sharing(0.5)))
    yield row.flagged_if(row.high < 0.5, "misses a strong dependence")
    yield share("false positives", "independent", rejects(x, other))
    drifting = np.stack([x, other])
    for i in range(1, CONDITIONS):  # as a recording drifts, which makes its conditions not exchangeable
        drifting[:, :, i] = 0.5 * drifting[:, :, i - 1] + np.sqrt(0.75) * drifting[:, :, i]
    yield share("false positives", "independent, drifting", rejects(*drifting))


def stability(trials: Trials) -> Iterator[TaskScore]:
    """Kendall's tau between the rankings of six similar systems on two disjoint subsets."""
    rng = trials.rng("stability")
    x = features(rng, n=2 * CONDITIONS)
    systems = x + _levels(0.4 + 0.3 * LEVELS) * features(rng, len(LEVELS), n=2 * CONDITIONS)
    x = trials.rotated(x)
    for size in (7, 12, CONDITIONS):
        first, second = (
            _pair_orders(trials, trials.scores(systems[:, :, subset], x[:, subset]))
            for subset in (slice(size), slice(-size, None))
        )
        yield mean("stability", f"{size} conditions", (first * second).mean(axis=0))


def validity(trials: Trials) -> Iterator[TaskScore]:
    """Of all the scores so far, the share that are undefined, or outside the measure's own bounds."""
    scores = np.concatenate(trials.history)
    faults = {"undefined": (~np.isfinite(scores), "is undefined on ordinary data")}
    if trials.measure.bounds:
        low, high = trials.measure.bounds
        outside = np.abs(scores - np.clip(scores, low, high)) > ROUNDING * (high - low)
        faults["out of bounds"] = outside, "leaves its declared bounds"
    for case, (wrong, flag) in faults.items():
        yield TaskScore("validity", case, *[wrong.mean()] * 3).flagged_if(wrong.any(), flag)


def speed(trials: Trials) -> Iterator[TaskScore]:
    """Scores a second over subsets, once compiled: the median, least and greatest of a few runs."""
    rates = np.full(1 + REPEATS, np.nan)
    if trials.measure.min_conditions <= SIZE:
        y, *x = trials.rng("speed").normal(size=(1 + LAYERS, INVENTORY, WIDTH))
        subsets = sample_subsets(INVENTORY, size=SIZE, count=SUBSETS)
        for run in range(len(rates)):
            start = perf_counter()
            rates[run] = score_subsets(x, y, subsets, trials.measure).size / (perf_counter() - start)
    yield TaskScore("speed", f"{SIZE} conditions", *np.quantile(rates[1:], [0.5, 0, 1]))  # run 0 compiled it
