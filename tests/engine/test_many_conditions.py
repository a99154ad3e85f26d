"""The ways around a table of all pairs, and around shuffled copies of the sides, change no number."""

import tracemalloc

import numpy as np
import pytest

import rsajax
from rsajax.arrays import _namespace
from rsajax.backends import LargeKernels, large
from rsajax.backends.large._hsic import Sums
from rsajax.backends.native import _chain, _choice, _kernels
from rsajax.engine._request import request_of
from rsajax.measures._names import DEFAULT_MEASURES, MEASURES, measure_from_text
from rsajax.measures._side import Points
from rsajax.sampling._pilots import chance_orders, pilot_subsets
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("native")


@pytest.fixture
def ways(monkeypatch):
    """Those by which sets of many rows are scored."""
    chosen, choose = set(), LargeKernels._choice
    monkeypatch.setattr(LargeKernels, "_choice", lambda *given: chosen.add(way := choose(*given)) or way)
    return chosen


@pytest.mark.parametrize("name", ["cka", "procrustes"])
@pytest.mark.parametrize("references", [1, 3], ids=["plain", "mirrored"])
@pytest.mark.parametrize("standardize", [None, "subset"])
def test_chance_is_the_mean_over_subsets_of_shuffled_sides(rng, name, references, standardize):
    x, y = rng.normal(size=(2, 12, 5)), rng.normal(size=(references, 12, 3))
    sides = ([Points(item[None]) for item in side] for side in (x, y))
    found = request_of(MEASURES[name], *sides, standardize).chance(6, 16)
    subsets, orders = pilot_subsets(12, 6, 4).between(0, 4), chance_orders(12, 8).reshape(4, 2, 12)
    expected = [
        [
            definitions.subset_scores(name, x[:, a], item[b], subsets, standardize=standardize)
            for a, b in orders
        ]
        for item in y
    ]
    assert_close(found[0], np.mean(expected, axis=-1).swapaxes(1, 2))


@pytest.mark.parametrize("measure", ["cka", "procrustes", "bures", "cca"])
def test_small_subsets_of_many_conditions_are_gathered(rng, ways, measure):
    layers, y = [rng.normal(size=(3000, width)) for width in (3, 5, 3)], rng.normal(size=(3000, 2))
    result = rsajax.sweep({"x": layers}, y, measures=[measure], sizes=[10], subsets=20, progress=False)
    found = result.to_frame().query("n_conditions == 10")["score"].to_numpy().reshape(3, 20)
    alone = MEASURES[measure]
    assert_close(found, [[alone(x[rows], y[rows]) for rows in result.subsets(10)] for x in layers])
    assert "gathered" in ways


@pytest.mark.parametrize("debiased", [False, True])
def test_a_few_large_subsets_share_their_sums(rng, ways, debiased):
    x, y = rng.normal(size=(2, 2600, 5)), rng.normal(size=(2600, 3))
    subsets, measure = rsajax.sample_subsets(2600, size=2100, count=3), rsajax.CKA(debiased=debiased)
    result = rsajax.sweep({"x": x}, y, measures=[measure], subsets=subsets, by="position", progress=False)
    found = result.to_frame().query("n_conditions == 2100")["score"].to_numpy().reshape(2, 3)
    assert_close(found, [[measure(layer[rows], y[rows]) for rows in subsets] for layer in x])
    assert_close(
        result.scores(layers="all").query("inventory == 'full'")["above_chance"].to_numpy(),
        [rsajax.cka(layer, y, debiased=True) for layer in x],
    )
    assert "overlapping" in ways


@pytest.mark.parametrize("name", ["cka", "procrustes"])
@pytest.mark.parametrize(("size", "count"), [(10, 2000), (200, 2000), (1000, 50)])
def test_tall_sides_need_no_pairs(rng, name, size, count):
    x, y = rng.normal(size=(2, 20_000, 8))
    tracemalloc.start()
    rsajax.sweep({"x": x}, y, measures=[name], sizes=[size], subsets=count, progress=False)
    rsajax.score_subsets(x, y, rsajax.sample_subsets(20_000, size=size, count=50), name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20  # one side's pairs would take 1.5 GiB


def test_an_rdm_too_far_from_euclidean_has_no_riemannian_distance(rng):
    apart = np.r_[100, np.ones(14)]
    assert np.isnan(rsajax.Riemannian()(rsajax.RDM(apart), rng.normal(size=(6, 2))))


@pytest.mark.parametrize("measure", ["cka", "procrustes", "cca"])
def test_large_subsets_of_few_features_are_gathered(rng, ways, measure):
    x, y = rng.normal(size=(3000, 4)), rng.normal(size=(3000, 2))
    result = rsajax.sweep({"x": x}, y, measures=[measure], sizes=[600], subsets=20, progress=False)
    found = result.to_frame().query("n_conditions == 600")["score"].to_numpy()
    assert_close(found, [MEASURES[measure](x[rows], y[rows]) for rows in result.subsets(600)])
    assert "gathered" in ways


@pytest.mark.parametrize(
    ("name", "n"),
    [
        *((name, 70) for name in ("svcca", "gulp", "bures", "riemannian", "cknna", "rank_similarity")),
        *((name, 70) for name in ("pwcca:rank=2", "linear_regression:rank=2", "shape_metric:alpha=0.5")),
        *((name, n) for name in ("mutual_knn", "jaccard") for n in (70, 270)),
    ],
)
def test_permutations_prepare_each_side_once(rng, monkeypatch, name, n):
    monkeypatch.setattr(_chain, "choose", lambda stacks, size, *_: _choice._definition(stacks, size))
    monkeypatch.setattr(_kernels, "_by_definition", None)
    x, y = rng.normal(size=(2, n, 80)), rng.normal(size=(n, 3)).round(1)  # with ties
    measure, orders = measure_from_text(name, DEFAULT_MEASURES), np.argsort(rng.random((3, n)))
    request = request_of(measure, [Points(layer[None]) for layer in x], [Points(y[None])])
    expected = [[measure(layer, y[order]) for order in orders] for layer in x]
    assert_close(request.scores(orders, permuted=True)[0, 0], expected)


def test_jaccard_of_many_conditions_needs_no_matrix(rng, monkeypatch):
    x, y = rng.normal(size=(2, 600, 3)).round(1)
    measure = rsajax.Jaccard(k=4)
    with monkeypatch.context() as patch:
        patch.setattr("rsajax.backends.MOST_IN_A_MATRIX", 600)
        expected = measure(x, x + y)
    monkeypatch.setattr(rsajax.Jaccard, "prepare", None)
    assert_close([measure(x, x + y), rsajax.pairwise([x], [x + y], measure).iloc[0, 0]], [expected] * 2)


@pytest.mark.parametrize("width", [3, 30])
def test_ridge_compiles_nothing_and_scores_subsets_as_it_does_each_alone(rng, monkeypatch, width):
    monkeypatch.setattr(_namespace, "_program", None)
    x, y, measure = rng.normal(size=(2, 14, width)), rng.normal(size=(14, 2)), rsajax.Ridge()
    subsets, orders = rsajax.sample_subsets(14, size=10, count=3), np.argsort(rng.random((2, 14)))
    expected = [[measure(layer[rows], y[rows]) for rows in subsets] for layer in x]
    assert_close(rsajax.score_subsets(x, y, subsets, measure), expected)
    shuffled = request_of(measure, [Points(x[:1])], [Points(y[None])]).scores(orders, permuted=True)
    assert_close(shuffled.ravel(), [measure.fit(x[0], y[order]).score for order in orders])


def test_the_halves_of_many_conditions_also_give_their_whole_score(rng, monkeypatch):
    x, y, made = rng.normal(size=(2, 2601, 300)), rng.normal(size=(2601, 3)), []
    monkeypatch.setattr(large, "Sums", lambda *given: made.append(len(given[2])) or Sums(*given))
    scores = rsajax.sweep({"x": x}, y, measures=["cka"], progress=False).scores(layers="all")
    assert_close(scores["score"], rsajax.cka(x, y))
    assert_close(scores["above_chance"], rsajax.cka(x, y, debiased=True))
    assert made.count(1) == 1  # of the shuffled rows
