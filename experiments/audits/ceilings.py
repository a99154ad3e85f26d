"""Whose test against the noise ceiling holds its level: that of rsajax, or of rsatoolbox's dual bootstrap?

The data are synthetic. In the null worlds the model is, on average, exactly as good as the lower ceiling.
rsatoolbox scores its draws one by one. Here they are scored at once, and a test shows that p is the same.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from rsatoolbox.inference import Result, bootstrap_sample, eval_dual_bootstrap
from rsatoolbox.model import ModelFixed
from rsatoolbox.rdm import RDMs
from scipy.optimize import brentq
from scipy.spatial.distance import pdist

import rsajax
from experiments.worlds import embedded, scatter

DRAWS, STUDIES, WORSE = 1000, 200, 1.3
WORLDS = (4, 92, 0.3), (4, 40, 0), (12, 20, 0.3)


def study(rng, subjects, n, spread, distortion):
    """The RDMs of the model and of each subject. `spread` is the deviation of their log noise."""
    truth, noises = scatter(rng, 1, n, 4), 1.5 * np.exp(spread * rng.normal(size=subjects))
    return np.array([pdist(embedded(rng, truth, size, 20)) for size in (distortion, *noises)])


def scored(rdms, people, conditions):
    """[model and lower ceiling, draws] by Pearson's r, from the copies of each subject and condition."""
    first, second = np.triu_indices(conditions.shape[1], 1)
    weights = 1.0 * conditions[:, first] * conditions[:, second]
    weights /= weights.sum(axis=1, keepdims=True)
    means, products = weights @ rdms.T, np.tensordot(weights, rdms[:, None] * rdms, (1, 2))
    r = products - means[:, None] * means[..., None]
    r /= np.sqrt(np.einsum("dss,dtt->dst", r, r))
    others = people[:, None] * (1 - np.eye(people.shape[1]))
    others += ~others.any(axis=2, keepdims=True) * people[:, None]  # a lone subject is their own pool
    pooled = others @ r[:, 1:, 1:]
    lower = np.einsum("dss->ds", pooled) / np.sqrt((pooled * others).sum(axis=2))
    return np.array([(people * r[:, 0, 1:]).mean(axis=1), np.average(lower, 1, people > 0)])


def dual_bootstrap(rdms, people, conditions):
    """rsatoolbox's two-sided p on those draws, and whether the model is under its ceiling."""
    sizes = people.shape[1], conditions.shape[1]
    kinds = (people, conditions), (people, 0 * conditions + 1), (0 * people + 1, conditions)
    model, lower = np.stack([scored(rdms, *kind) for kind in kinds], axis=-1)
    variances = np.array([np.cov([a, b, b]) for a, b in zip(model.T, lower.T, strict=True)])
    given = ModelFixed("model", rdms[0]), model[:, None], "corr", "dual_bootstrap", [lower, lower], variances
    result = Result(*given, dof=min(sizes) - 1, n_rdm=sizes[0], n_pattern=sizes[1])
    return result.test_noise()[0], model.mean() < lower.mean()


def on_the_same_draws():
    """The p of `dual_bootstrap`, and that of rsatoolbox itself."""
    rdms = study(np.random.default_rng(0), 3, 12, 0, 1.5)
    data = RDMs(rdms[1:])
    samples = [bootstrap_sample(data) for _ in range(40)]
    with patch("rsatoolbox.inference.evaluate.bootstrap_sample", side_effect=samples):
        theirs = eval_dual_bootstrap(ModelFixed("model", rdms[0]), data, "corr", N=len(samples)).test_noise()
    copies = (
        np.array([np.bincount(drawn[k], minlength=n) for drawn in samples]) for k, n in ((1, 3), (2, 12))
    )
    return dual_bootstrap(rdms, *copies)[0], theirs[0]


def level_distortion(subjects, n, spread):
    def gap(distortion):
        rng, once = np.random.default_rng(1), (np.ones((1, subjects)), np.ones((1, n)))
        studies = (study(rng, subjects, n, spread, distortion) for _ in range(800))
        return np.mean([np.diff(scored(rdms, *once)[:, 0]) for rdms in studies])

    return brentq(gap, 0.5, 2, xtol=0.003)


def rates(studies, subjects, n, spread, distortion):
    """How often each says that the model falls short."""
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        rdms = study(rng, subjects, n, spread, distortion)
        sides = rsajax.RDM(rdms[0]), rsajax.RDM(rdms[1:]), rsajax.RSA(statistic="pearson")
        ours = rsajax.evaluate(*sides, progress=False).scores()["p_ceiling"][0]
        p, is_under = dual_bootstrap(rdms, *(rng.multinomial(k, [1 / k] * k, DRAWS) for k in (subjects, n)))
        found.append([ours <= 0.05, is_under and p <= 0.05, is_under and p / 2 <= 0.05, p <= 0.05])
    return 100 * pd.DataFrame(found, columns=["rsajax", "rsatoolbox", "halved", "either side"]).mean()


def world(subjects, n, spread):
    level = level_distortion(subjects, n, spread)
    found = {
        "false positives": rates(STUDIES, subjects, n, spread, level),
        "power": rates(STUDIES // 2, subjects, n, spread, WORSE * level),
    }
    print(f"{subjects} subjects, {n} conditions, spread {spread}", pd.DataFrame(found).T.round(1), sep="\n")


if __name__ == "__main__":
    for design in WORLDS:
        world(*design)
