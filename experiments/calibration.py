"""The calibration grid: how each default test and interval does in synthetic worlds with a known truth.

A world is a function from a random generator and a measure to a study's outcome: whether it finds an effect,
or whether its interval covers the truth. It gives NaN where rsajax gives no such test, or no truth is known.
"""

import argparse
import re
from functools import cache, partial

import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import rsajax
from experiments import strata_worlds
from experiments.worlds import embedded, matching_distortion, scatter, spoken, tokens_of, two_models


def gram_cosine(x, y):
    """A user's own measure, of which rsajax knows nothing."""
    a, b = ((rows := side - side.mean(axis=0, keepdims=True)) @ rows.T for side in (x, y))
    return jnp.sum(a * b) / (jnp.linalg.norm(a) * jnp.linalg.norm(b))


MEASURES = {
    "RSA": rsajax.RSA(),
    "CKA": rsajax.CKA(),
    "Procrustes": rsajax.Procrustes(),
    "neighbours": rsajax.MutualKNN(),
    "GULP": rsajax.GULP(),
    "SVCCA": rsajax.SVCCA(),
    "own": rsajax.make_measure(gram_cosine),
}
HAVE_LIMITS = rsajax.RSA, rsajax.CKA, rsajax.Procrustes  # whose true score is near that on 2,000 conditions
DRAWS, SHUFFLES, QUIET = 100, 99, {"progress": False}
SPHERES = rsajax.spheres(np.ones((4, 4, 3)), 1)


def options(rng):
    return {"seed": rng.integers(2**31), **QUIET}


def swept(rng, measure, systems, reference, over=None):
    resample = rsajax.Bootstrap(2 if over else DRAWS, over=over)  # over conditions, the jackknife decides
    return rsajax.sweep(
        dict(enumerate(systems)), reference, measures=measure, resample=resample, **options(rng)
    )


def found(result, measure, lead=False):
    """Whether the gap is significant. With `lead`, it counts only if the first system is ahead."""
    gap, p = result.gaps().iloc[0][["gap", "p"]]
    return np.nan if np.isnan(p) else p <= 0.05 and lead * gap * (1 if measure.higher_is_better else -1) >= 0


def covers(result, truth):
    low, high = result.iloc[0][["low", "high"]]
    return np.nan if np.isnan(low) else low <= truth <= high


def new_conditions(rng, measure, kind, subjects=0, n=20, noise=1, width=20):
    """Two models, by `evaluate` against so many subjects or by `sweep` against one reference."""
    truth = scatter(rng, 1, n, 4)
    distortion = matching_distortion(measure, noise, width) if kind == "widths" else 0
    can_fit = kind != "weighted" or isinstance(measure, rsajax.RSA | rsajax.CKA)
    if np.isnan(distortion) or not can_fit or n < measure.min_conditions:
        return None
    models = two_models(kind, rng, truth, distortion)
    references = embedded(rng, np.stack([truth] * max(subjects, 1)), noise, width)
    if subjects:
        return rsajax.evaluate(dict(enumerate(models)), references, measure, draws=DRAWS, **options(rng))
    return swept(rng, measure, models, references[0], "conditions")


def differ(rng, measure, kind, lead=False, **world):
    result = new_conditions(rng, measure, kind, **world)
    return np.nan if result is None else found(result, measure, lead)


@cache
def true_scores(measure, kind):
    truth = scatter(rng := np.random.default_rng(1), 1, 2000, 4)
    references = embedded(rng, np.stack([truth] * 2), 1, 20)
    draws = [[measure(model, references).mean() for model in two_models(kind, rng, truth)] for _ in range(3)]
    return np.mean(draws, axis=0)


def condition_coverage(rng, measure, table, **world):
    if not isinstance(measure, HAVE_LIMITS):
        return np.nan
    (first, second), result = true_scores(measure, "worse"), new_conditions(rng, measure, "worse", **world)
    return covers(result.gaps(), first - second) if table == "gaps" else covers(result.scores(), first)


def ceiling(rng, measure, distortion=0):
    if measure.no_ceiling:
        return np.nan
    truth = embedded(rng, scatter(rng, 1, 20, 4), 0, 100)
    people = truth + scatter(rng, 1.5, 6, 20, 100)
    model = truth + scatter(rng, distortion, 20, 100)
    return rsajax.evaluate(model, people, measure, **options(rng)).scores()["p_ceiling"][0] <= 0.05


def languages(rng, measure):
    """By `bootstrap_groups`, on the gaps of 8 languages with 10 categories each."""
    truths = scatter(rng, 1, 8, 10, 4)
    scores = {name: measure(embedded(rng, truths, 0.8, 4), truths) for name in "ab"}
    table = rsajax.bootstrap_groups(pd.DataFrame(scores), baseline="b", draws=DRAWS, seed=rng.integers(2**31))
    return table.iloc[0]


def layers(rng, measure):
    plane = scatter(rng, 1, 40, 2)
    systems = embedded(rng, np.stack([plane] * 25), 0.7, 30), embedded(rng, plane, 0.7, 30)
    return found(swept(rng, measure, systems, plane, "conditions"), measure)


def speakers(rng, measure):
    means = embedded(rng, plane := scatter(rng, 1, 12, 2), 0.7, 30)
    return found(swept(rng, measure, (spoken(rng, means), spoken(rng, means)), spoken(rng, plane)), measure)


def noisy(rng, measure, noise, lead=False, distortions=(0.7, 0.7), dimensions=None):
    """The second system's tokens have noise 0.5."""
    plane, unit = scatter(rng, 1, 12, 2), scatter(rng, 1, 12, 30)
    first, second = (embedded(rng, plane, 0, 30) + size * unit for size in distortions)
    systems = tokens_of(rng, first, noise, dimensions), tokens_of(rng, second, 0.5)
    return found(swept(rng, measure, systems, tokens_of(rng, plane, 0.5)), measure, lead)


def token_coverage(rng, measure, noise, n=12, **tokens):
    means = embedded(rng, plane := scatter(rng, 1, n, 2), 0.7, 30)
    system, reference = tokens_of(rng, means, noise, **tokens), tokens_of(rng, plane, 0.5, **tokens)
    return covers(swept(rng, measure, [system], reference).scores(), measure(means, plane))


def counts(rng, measure):
    labels = np.arange(12).repeat(np.geomspace(5, 200, 12).astype(int))
    sides = (
        rsajax.Tokens(scatter(rng, 1, 12, width)[labels] + scatter(rng, 2, len(labels), width), labels)
        for width in (30, 10)
    )
    return rsajax.permutation_test(*sides, measure, permutations=SHUFFLES, seed=rng.integers(2**31)).p <= 0.05


def best_cell(rng, measure):
    xs, ys = ([scatter(rng, 1, 16, width) for width in (2, 5, 20, 100)] for _ in range(2))
    maps = rsajax.pairwise(xs, ys, measure, permutations=SHUFFLES, **options(rng))
    return maps["p_corrected"].min(axis=None) <= 0.05


def group_map(rng, measure, strength=0):
    """The noise is smooth in space, as in fMRI. An effect lies in the first 12 voxels."""
    model = rng.normal(size=(12, 2))
    noise = gaussian_filter(rng.normal(size=(6, 12, 4, 4, 3)), 0.7, axes=(2, 3, 4)).reshape(6, 12, -1)
    data = noise / noise.std() + strength * (np.arange(48) < 12) * (model @ rng.normal(size=(6, 2, 48)))
    table = rsajax.searchlight(list(data), SPHERES, model, measure, permutations=SHUFFLES, **options(rng))
    return table["p_corrected"].min() <= 0.05


evaluated = partial(differ, subjects=6)
NULLS = {
    "evaluate: unrelated models, 4 and 300 wide": partial(evaluated, kind="unrelated"),
    "evaluate: other spectra at equal width": partial(evaluated, kind="spectra"),
    "evaluate: heavy tails against ties, 12 conditions": partial(evaluated, kind="tails and ties", n=12),
    "evaluate: each model has half of the truth": partial(evaluated, kind="halves"),
    "evaluate: equal true scores, 4 and 60 wide": partial(evaluated, kind="widths"),
    "evaluate: 8 equal layers against 1": partial(evaluated, kind="layers", subjects=3),
    "evaluate: two weighted models of equal parts": partial(evaluated, kind="weighted", subjects=3),
    "evaluate: the true model is under the ceiling": ceiling,
    "sweep: unrelated models, 4 and 300 wide": partial(differ, kind="unrelated"),
    "sweep: equal models, 8 conditions": partial(differ, kind="alike", n=8),
    "sweep: equal models with high scores": partial(differ, kind="both near", noise=0.1, width=4),
    "sweep: equal true scores, 4 and 60 wide, 60 conditions": partial(differ, kind="widths", n=60),
    "sweep: the same, against a clean reference": partial(differ, kind="widths", n=60, noise=0.3, width=4),
    "sweep: 25 equal layers against 1": layers,
    "sweep: 6 named speakers": speakers,
    "sweep: token noise 4 against 0.5": partial(noisy, noise=4),
    "sweep: the same, with that noise in 4 dimensions": partial(noisy, noise=4, dimensions=4),
    "groups: the median gap of 8 languages": lambda *given: languages(*given)["p"] <= 0.05,
    "permutations: 5 to 200 tokens a category": counts,
    "pairwise: the best of 16 unrelated cells": best_cell,
    "searchlight: 6 subjects, 48 spheres of noise": group_map,
}
INTERVALS = {
    "evaluate: a score": partial(condition_coverage, table="scores", subjects=6),
    "evaluate: a real gap": partial(condition_coverage, table="gaps", subjects=6),
    "sweep: a score, 12 conditions": partial(condition_coverage, table="scores", n=12),
    "sweep: a score, token noise 4": partial(token_coverage, noise=4),
    "sweep: a score, 20 × 5 tokens with heavy tails": partial(
        token_coverage, noise=1, n=20, count=5, tails=4
    ),
    "groups: the same median gap": lambda *given: covers(languages(*given).to_frame().T, 0),
}
EFFECTS = {
    "evaluate: half the distortion": partial(evaluated, kind="worse", lead=True),
    "evaluate: a related model beats wide noise": partial(evaluated, kind="noise", lead=True),
    "evaluate: a distorted model is under the ceiling": partial(ceiling, distortion=2),
    "sweep: half the distortion": partial(differ, kind="worse", lead=True),
    "sweep: high scores, 12 conditions": partial(differ, kind="near", n=12, noise=0.1, width=4, lead=True),
    "sweep: a related model beats wide noise": partial(differ, kind="noise", lead=True),
    "sweep: the better system has token noise 4": partial(noisy, noise=4, distortions=(0.3, 2), lead=True),
    "searchlight: a planted region": partial(group_map, strength=0.25),
}
NULLS |= strata_worlds.NULLS
INTERVALS |= strata_worlds.INTERVALS
EFFECTS |= strata_worlds.EFFECTS


def outcomes(world, measure, studies, seed=0):
    return np.array([world(np.random.default_rng([seed, study]), measure) for study in studies], float)


def share(world, measure, studies, seed=0, is_interval=False):
    """A study without a p finds nothing, and one without an interval misses nothing. NaN if none has one."""
    if np.isnan(first := outcomes(world, measure, range(min(studies, 10)), seed)).all():
        return np.nan
    return np.nan_to_num(
        [*first, *outcomes(world, measure, range(10, studies), seed)], nan=is_interval
    ).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--measures", nargs="+", default=list(MEASURES), choices=list(MEASURES))
    parser.add_argument("--only", default="", metavar="REGEX", help="the worlds whose names match")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print(f"| world | {' | '.join(given.measures)} |\n|{' --- |' * (1 + len(given.measures))}")
    for name, world in (NULLS | INTERVALS | EFFECTS).items():
        if re.search(given.only, name):
            shares = (
                share(world, MEASURES[measure], given.studies, given.seed, name in INTERVALS)
                for measure in given.measures
            )
            cells = ("–" if np.isnan(value) else f"{100 * value:.1f}" for value in shares)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
