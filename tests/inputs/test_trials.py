"""Distances that are made from trials, and made again in each draw."""

from itertools import combinations

import numpy as np
import pytest
from rsatoolbox.data import Dataset
from rsatoolbox.rdm import calc_rdm
from scipy.spatial.distance import pdist

import rsajax
from rsajax.sampling._draws import draw_indices
from rsajax.sampling._random import seed_words
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
_rng = np.random.default_rng(0)
LABELS, RUNS = np.indices((6, 4)).reshape(2, -1)
MODEL = _rng.normal(size=(6, 2))
COUNTS = _rng.poisson(np.exp(MODEL @ _rng.normal(size=(2, 5)))[LABELS]).astype(float)
CUBE, (I, J) = COUNTS.reshape(6, 4, 5), np.triu_indices(6, 1)  # noqa: E741
DATASET = Dataset(COUNTS, obs_descriptors={"label": LABELS * 1.0, "run": RUNS * 1.0})


def scores(distance, values=COUNTS, resample=None, **options):
    measure = rsajax.RSA(distance=(distance, "euclidean"), statistic="pearson", **options)
    result = rsajax.sweep(
        rsajax.Tokens(values, LABELS, RUNS), MODEL, measures={"m": measure}, resample=resample
    )
    return result.to_frame()["score"].to_numpy()


def score_of(distances):
    return definitions.correlate(distances, pdist(MODEL), "pearson")


def crossed(cube, copies=(1, 1, 1, 1), first=lambda x: x, second=lambda x: x):
    """Each drawn run against the mean of the other runs. Its own copies are not among those."""
    products = []
    for run in np.flatnonzero(copies):
        a, b = (
            first(cube[:, run]),
            second(np.average(cube, 1, np.multiply(copies, np.arange(len(copies)) != run))),
        )
        products.append(np.sum((a[I] - a[J]) * (b[I] - b[J]), axis=1))
    return np.average(products, 0, np.compress(copies, copies))


def test_crossnobis_is_made_again_from_each_draw_of_runs(each_backend):
    draws = [np.bincount(row, minlength=4) for row in draw_indices(seed_words(0), "clusters", 4, range(5))]
    expected = [score_of(crossed(CUBE, copies)) if copies.max() < 4 else np.nan for copies in draws]
    assert_close(scores("crossnobis", resample=rsajax.Bootstrap(4, over="clusters")), expected)


def test_a_precision_for_each_run_is_as_in_rsatoolbox(rng):
    precisions = [np.linalg.inv(np.cov(rng.normal(size=(5, 20)))) for _ in range(4)]
    expected = 5 * calc_rdm(DATASET, "crossnobis", "label", precisions, "run").dissimilarities[0]
    by_run = dict(enumerate(precisions))
    assert_close(
        rsajax.crossnobis(rsajax.Tokens(COUNTS, LABELS, RUNS), precision=by_run).distances, expected, 1e-8
    )
    assert_close(scores("crossnobis", precision=(by_run, None)), [score_of(expected)])


def test_a_channel_that_one_run_lacks_counts_in_the_others():
    values = np.where((RUNS == 3)[:, None] & (np.arange(5) == 0), np.nan, COUNTS)
    expected = crossed(CUBE[..., 1:]) + crossed(CUBE[:, :3, :1], (1, 1, 1))
    assert_close(
        rsajax.crossnobis(rsajax.Tokens(values, LABELS, RUNS), nan_policy="omit").distances, expected
    )
    assert_close(scores("crossnobis", values, nan_policy="omit"), [score_of(expected)])


def test_poisson_distances(each_backend):
    expected = 5 * calc_rdm(DATASET, "poisson", "label").dissimilarities[0]
    assert_close(definitions.rdm(CUBE.mean(axis=1), "poisson"), expected)
    assert_close(rsajax.rdm(CUBE.mean(axis=1), distance="poisson"), expected)
    assert_close(scores("poisson"), [score_of(expected)])
    validated = crossed((CUBE + 0.1) / 1.1, second=np.log)
    assert_close(scores("poisson-cv"), [score_of(validated)])
    for distance in ("poisson", "poisson-cv"):
        with pytest.raises(ValueError, match="is for counts, but system"):
            scores(distance, COUNTS - 5)


def test_a_users_own_distance(each_backend):
    def chebyshev(a, b):
        return abs(a - b).max() ** power

    for power in (1, 2):  # the same function, which now does something else
        assert_close(scores(chebyshev), [score_of(pdist(CUBE.mean(axis=1), "chebyshev") ** power)])
    with pytest.raises(ValueError, match="one number for two rows"):
        rsajax.rdm(MODEL, distance=lambda a, b: a - b)


def test_a_distance_in_numpy_is_made_again_in_each_draw(native):
    resample = rsajax.Bootstrap(3)
    assert_close(
        scores(lambda a, b: np.linalg.norm(a - b), resample=resample), scores("euclidean", resample=resample)
    )
    assert_close(rsajax.rdm(MODEL, distance=np.dot), [a @ b for a, b in combinations(MODEL, 2)])
