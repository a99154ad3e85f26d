"""The calibration grid: how often each default test finds something, in synthetic worlds with a known truth.

A world is a function from a random generator and a measure to one study's p. In a null world at most about 5%
should be under 0.05. In a world with an effect, more is better.
"""

import argparse
import re
import warnings
from functools import cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import brentq

import rsajax

MEASURES = {
    "RSA": rsajax.RSA(),
    "CKA": rsajax.CKA(),
    "debiased CKA": rsajax.CKA(debiased=True),
    "Procrustes": rsajax.Procrustes(),
    "neighbours": rsajax.MutualKNN(),
}
DRAWS, SHUFFLES, QUIET = 200, 99, {"progress": False}
SPHERES = rsajax.spheres(np.ones((4, 4, 3)), 1)


def scatter(rng, size, *shape, tails=None):
    """Rows of about that length; with `tails`, from a t distribution with so many degrees of freedom."""
    values = rng.normal(size=shape) if tails is None else rng.standard_t(tails, shape)
    return size * values / np.sqrt(shape[-1])


def embedded(rng, points, distortion, width, **options):
    padding = [(0, 0)] * (points.ndim - 1) + [(0, width - points.shape[-1])]
    return np.pad(points, padding) + scatter(rng, distortion, *points.shape[:-1], width, **options)


@cache
def matching_distortion(measure):
    """At which a model of 60 features scores as one of 4 does, on 600 conditions."""

    def score(distortion, width, less=0):
        truth = scatter(rng := np.random.default_rng(1), 1, 3, 600, 4)
        return measure(embedded(rng, truth, distortion, width), embedded(rng, truth, 1, 20)).mean() - less

    return brentq(score, 0.3, 4, (60, score(0.8, 4)), xtol=0.01)


def models_of(kind, rng, truth, measure):
    n = len(truth)
    if kind == "unrelated":
        return scatter(rng, 1, n, 4), scatter(rng, 1, n, 300)
    if kind == "spectra":
        return scatter(rng, 1, n, 50) / np.arange(1, 51), scatter(rng, 1, n, 50)
    if kind == "tails and ties":
        return rng.integers(3, size=(n, 3)), scatter(rng, 1, n, 100, tails=3)
    if kind == "equal":
        return embedded(rng, truth, 0.8, 4), embedded(rng, truth, matching_distortion(measure), 60)
    rival = scatter(rng, 1, n, 300) if kind in ("noise", "related") else embedded(rng, truth, 1.4, 4)
    return embedded(rng, truth, 0.7, 4), rival


def p_of_gap(gaps, measure, kind):
    """Where one model is truly the better, only the lead that the world asks about counts."""
    ahead = (gaps["gap"][0] > 0) == measure.higher_is_better
    return gaps["p"][0] if {"noise": not ahead, "worse": ahead, "related": ahead}.get(kind, True) else 1


def evaluated(rng, measure, kind, n=20):
    truth = scatter(rng, 1, n, 4)
    people = embedded(rng, np.stack([truth] * 6), 1, 20)
    models = dict(enumerate(models_of(kind, rng, truth, measure)))
    found = rsajax.evaluate(models, people, measure, draws=DRAWS, seed=rng.integers(2**31), **QUIET)
    return p_of_gap(found.gaps(), measure, kind)


def ceiling(rng, measure):
    truth = embedded(rng, scatter(rng, 1, 20, 4), 0, 100)
    people = truth + scatter(rng, 1.5, 6, 20, 100)
    found = rsajax.evaluate(truth, people, measure, draws=DRAWS, seed=rng.integers(2**31), **QUIET)
    return found.scores()["p_ceiling"][0]


def swept(rng, measure, systems, reference, over=None, kind=""):
    options = {"resample": rsajax.Bootstrap(DRAWS, over=over), "seed": rng.integers(2**31)}
    gaps = rsajax.sweep(dict(enumerate(systems)), reference, measures=measure, **options, **QUIET).gaps()
    return p_of_gap(gaps, measure, kind)


def over_conditions(rng, measure, kind, n=20):
    truth = scatter(rng, 1, n, 4)
    return swept(
        rng, measure, models_of(kind, rng, truth, measure), embedded(rng, truth, 1, 20), "conditions", kind
    )


def layers(rng, measure):
    plane = scatter(rng, 1, 40, 2)
    systems = embedded(rng, np.stack([plane] * 25), 0.7, 30), embedded(rng, plane, 0.7, 30)
    return swept(rng, measure, systems, plane, "conditions")


def speakers(rng, measure):
    labels, who, _ = np.indices((12, 6, 5)).reshape(3, -1)
    plane = scatter(rng, 1, 12, 2)

    def spoken(means):
        habits, width = scatter(rng, 0.5, 12, 6, means.shape[1]), means.shape[1]
        return rsajax.Tokens(
            means[labels] + habits[labels, who] + scatter(rng, 0.5, len(who), width), labels, who
        )

    means = embedded(rng, plane, 0.7, 30)
    return swept(rng, measure, (spoken(means), spoken(means)), spoken(plane))


def unequal_noise(rng, measure):
    labels, plane = np.arange(12).repeat(10), scatter(rng, 1, 12, 2)

    def observed(means, noise):
        return rsajax.Tokens(means[labels] + scatter(rng, noise, len(labels), means.shape[1]), labels)

    means = embedded(rng, plane, 0.7, 30)
    return swept(rng, measure, (observed(means, 4), observed(means, 0.5)), observed(plane, 0.5))


def counts(rng, measure):
    labels = np.arange(12).repeat(np.geomspace(5, 200, 12).astype(int))
    sides = (
        rsajax.Tokens(scatter(rng, 1, 12, width)[labels] + scatter(rng, 2, len(labels), width), labels)
        for width in (30, 10)
    )
    return rsajax.permutation_test(*sides, measure, permutations=SHUFFLES, seed=rng.integers(2**31)).p


def best_cell(rng, measure):
    xs, ys = ([scatter(rng, 1, 16, width) for width in (2, 5, 20, 100)] for _ in range(2))
    found = rsajax.pairwise(xs, ys, measure, permutations=SHUFFLES, seed=rng.integers(2**31), **QUIET)
    return found["p_corrected"].min(axis=None)


def group_map(rng, measure, strength=0):
    """The noise is smooth in space, as in fMRI. An effect lies in the first 12 voxels."""
    model = rng.normal(size=(12, 2))
    noise = gaussian_filter(rng.normal(size=(6, 12, 4, 4, 3)), 0.7, axes=(2, 3, 4)).reshape(6, 12, -1)
    data = noise / noise.std() + strength * (np.arange(48) < 12) * (model @ rng.normal(size=(6, 2, 48)))
    options = {"permutations": SHUFFLES, "seed": rng.integers(2**31)}
    return rsajax.searchlight(list(data), SPHERES, model, measure, **options, **QUIET)["p_corrected"].min()


NULLS = {
    "evaluate: unrelated models, 4 and 300 wide": partial(evaluated, kind="unrelated"),
    "evaluate: wide noise beats a related model": partial(evaluated, kind="noise"),
    "evaluate: other spectra at equal width": partial(evaluated, kind="spectra"),
    "evaluate: heavy tails against ties, 12 conditions": partial(evaluated, kind="tails and ties", n=12),
    "evaluate: equal true scores, 4 and 60 wide": partial(evaluated, kind="equal"),
    "evaluate: the true model is under the ceiling": ceiling,
    "sweep: unrelated models, 4 and 300 wide": partial(over_conditions, kind="unrelated"),
    "sweep: equal true scores, 60 conditions": partial(over_conditions, kind="equal", n=60),
    "sweep: 25 equal layers against 1": layers,
    "sweep: 6 named speakers": speakers,
    "sweep: token noise 4 against 0.5": unequal_noise,
    "permutations: 5 to 200 tokens a category": counts,
    "pairwise: the best of 16 unrelated cells": best_cell,
    "searchlight: 6 subjects, 48 spheres of noise": group_map,
}
EFFECTS = {
    "evaluate: half the distortion": partial(evaluated, kind="worse"),
    "sweep: a related model beats wide noise": partial(over_conditions, kind="related"),
    "sweep: half the distortion": partial(over_conditions, kind="worse"),
    "searchlight: a planted region": partial(group_map, strength=0.25),
}


def found_share(world, measure, studies, seed=0):
    """NaN where the test gives no p."""
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        if np.isnan(first := world(rng, measure)) and measure.no_ceiling and world is ceiling:
            return np.nan
        return np.mean(np.array([first, *(world(rng, measure) for _ in range(studies - 1))]) <= 0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", default="", metavar="REGEX", help="the worlds whose names match")
    options = parser.parse_args()
    print(f"| world | {' | '.join(MEASURES)} |\n|{' --- |' * (1 + len(MEASURES))}")
    for name, world in (NULLS | EFFECTS).items():
        if re.search(options.only, name):
            shares = (found_share(world, measure, options.studies) for measure in MEASURES.values())
            print(
                f"| {name} |",
                " | ".join("no p" if np.isnan(x) else f"{100 * x:.1f}" for x in shares),
                "|",
                flush=True,
            )
