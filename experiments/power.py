"""False positives and power of the tests of a gap, with rsatoolbox's test as the peer. All synthetic.

Conditions lie in four dimensions. Each subject stretches those in their own way, and adds noise. One model
sees the first two dimensions, and its rivals see the other two. The rivals are tuned before any study is run.
"""

import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
from rsatoolbox.inference import Result
from rsatoolbox.model import Model
from scipy.optimize import brentq
from scipy.spatial.distance import squareform
from simulations import MEASURES, Regime, head, scatter, show, simulate

import rsajax

STUDIES, DRAWS = 1000, 500
REGIMES = (5, 12), (20, 12), (10, 30), (5, 92), (20, 92)  # subjects and conditions
RIVALS = "same noise and width", "other noise and width", "a real gap"
PAIRS = [0, 2, 0], [1, 3, 4]  # of the models, for each of those
DISTORTION, WIDE, NARROW = 0.7, 30, 4
DISTORTIONS = 0.01, DISTORTION, 1.5, 3, 12  # between which a rival is tuned


def embedded(rng, points, distortion, width):
    return np.pad(points, [(0, 0)] * (points.ndim - 1) + [(0, width - points.shape[-1])]) + scatter(
        rng, distortion, *points.shape[:-1], width
    )


def subjects_of(rng, truth, count):
    return embedded(
        rng, truth[..., None, :, :] * rng.lognormal(0, 0.25, (*truth.shape[:-2], count, 1, 4)), 1, 20
    )


def tuned(measure, subjects, n):
    """Distortions for a wide rival to equal a narrow model, and to trail a wide one by 2.5 errors."""
    truth = scatter(np.random.default_rng(1), 1, 60_000 // n, n, 4)
    people, planes = subjects_of(np.random.default_rng(2), truth, subjects), np.split(truth, 2, axis=-1)

    def models(distortion, width):
        return [
            embedded(np.random.default_rng(3 + k), own, distortion, width)[:, None]
            for k, own in enumerate(planes)
        ]

    def score(distortion, width, less=0):
        return np.mean([measure(own, people[:, :2]) for own in models(distortion, width)]) - less

    error = (
        np.subtract(*(measure(own[:300], people[:300]) for own in models(DISTORTION, WIDE)))
        .mean(axis=1)
        .std()
    )
    worst = min(score(own, WIDE) for own in DISTORTIONS) + 1e-6  # with few conditions, that may be nearer
    targets = score(DISTORTION, NARROW), max(worst, score(DISTORTION, WIDE) - 2.5 * error)
    return [first_root(score, WIDE, target) for target in targets]


def first_root(function, *arguments):
    """Not every score falls with the distortion throughout."""
    for low, high in pairwise(DISTORTIONS):
        if function(low, *arguments) * function(high, *arguments) < 0:
            return brentq(function, low, high, arguments, xtol=2e-3)
    raise ValueError("no distortion gives that score")


def peer_p(rng, models, people, measure):
    """rsatoolbox's variances and test. Its loop would take a minute a study, so rsajax scores the draws."""
    count, n = people.shape[:2]
    rows = np.vstack([np.arange(n), rng.integers(n, size=(DRAWS, n))])
    scores = np.array([rsajax.score_subsets(x, people, rows, measure) for x in models])
    weights = rng.multinomial(count, np.ones(count) / count, DRAWS).T / count
    both, conditions = np.sum(scores[..., 1:] * weights, axis=1), scores[..., 1:].mean(axis=1)
    drawn = np.stack([both, scores[..., 0] @ weights, conditions])[..., ~np.isnan(both).any(axis=0)]
    variances, named = np.array([np.cov(own) for own in drawn]), [Model(str(k)) for k in range(len(models))]
    options = {"variances": variances, "dof": min(count, n) - 1, "n_rdm": count, "n_pattern": n}
    return Result(
        named, drawn.T[:, :, None, None], "", "dual_bootstrap", np.zeros(2), **options
    ).test_pairwise()[*PAIRS]


def two_factors(subjects, n):
    measure, rng, ours, theirs = rsajax.RSA(), np.random.default_rng(0), [], []
    equal, worse = tuned(measure, subjects, n)
    kinds = (
        (0, DISTORTION, WIDE),
        (1, DISTORTION, WIDE),
        (0, DISTORTION, NARROW),
        (1, equal, WIDE),
        (1, worse, WIDE),
    )
    for seed in range(STUDIES):
        people = subjects_of(rng, truth := scatter(rng, 1, n, 4), subjects)
        models = [embedded(rng, np.split(truth, 2, axis=1)[plane], *rest) for plane, *rest in kinds]
        found = rsajax.evaluate(
            dict(enumerate(models)), people, measure, draws=DRAWS, seed=seed, progress=False
        )
        ours.append(squareform(found.gaps()["p"])[*PAIRS])
        theirs.append(peer_p(rng, models, people, measure))
    shares = np.mean(np.array([ours, theirs]) < 0.05, axis=1).T
    show(f"{subjects} × {n}", *(f"{100 * a:.1f} / {100 * b:.1f}" for a, b in shares))


def unequal_noise(noise):
    """A study is warned of as a whole, so each pair is one."""
    tables = []
    for seed in range(STUDIES // 2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = simulate(Regime(over="tokens", noise=noise, imbalance=0.5 / noise, pairs=1), 1, seed=seed)
        tables.append(table.query("kind == 'gap'").assign(warned=bool(caught)))
    table = pd.concat(tables)
    shares = (table["p"] < 0.05).groupby(table["measure"]).mean()
    procrustes = table.query("measure == 'procrustes'")
    silent = np.mean((procrustes["p"] < 0.05) & ~procrustes["warned"])
    show(
        f"{noise} against 0.5",
        *(f"{100 * own:.1f}" for own in (*shares[list(MEASURES)], procrustes["warned"].mean(), silent)),
    )


def main():
    head("token noise", "RSA", "CKA", "Procrustes", "warned", "Procrustes, and not warned")
    for noise in (2, 2.5, 3, 4):
        unequal_noise(noise)
    head("subjects × conditions", *RIVALS)
    for regime in REGIMES:
        two_factors(*regime)


if __name__ == "__main__":
    main()
