"""The C++ kernels, on each instruction set, against the definitions."""

import os

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

import rsajax
from rsajax.backends._costs import Cost
from rsajax.backends.native import _chain, _choice
from rsajax.cpp import _pairwise
from rsajax.engine._request import request_of
from rsajax.measures._names import MEASURES
from rsajax.measures._side import Points
from tests import definitions
from tests.backends.sides import COUNT, LAYERS, N, degenerate, offset, outlier, rows, smooth, tied
from tests.definitions import assert_close
from tests.measures import cited
from tests.variants import X, Y, each_variant

pytestmark = pytest.mark.usefixtures("each_instruction_set")
ROUNDS = int(os.environ.get("RSAJAX_FUZZ", 150))
STATISTICS = "spearman", "rho-a", "pearson", "cosine", "whitened-cosine", "soft-spearman", "tau-a", "tau-b"
DISTANCES = "euclidean", "sqeuclidean", "cosine", "correlation", "cityblock"


@pytest.fixture
def force(monkeypatch, kernels_used):
    """Choose how Spearman's rho or CKA is found."""

    def choose(kernel):
        if kernel in ("rank scan", "cosines"):
            monkeypatch.setattr(_choice, "rank_cost", lambda *_: Cost(100, kernel))
        if kernel in ("row sums", "alignment"):
            monkeypatch.setattr(_choice, "_by_moments", lambda *_: None)
            monkeypatch.setattr(_choice, "has_no_pairs", lambda *_: False)
        if kernel == "row sums":
            monkeypatch.setattr(_choice, "_by_pairs", lambda *_: None)

    return choose


@pytest.mark.parametrize("case", [smooth, tied, offset, outlier, degenerate])
@pytest.mark.parametrize("repeats", [False, True], ids=["distinct", "repeats"])
@pytest.mark.parametrize("standardize", [None, "inventory", "subset"])
@pytest.mark.parametrize(
    ("kernel", "name"),
    [("rank scan", "rsa"), ("cosines", "rsa"), ("alignment", "cka"), ("plane", "procrustes")],
)
def test_the_default_measures(rng, force, kernels_used, kernel, name, standardize, repeats, case):
    force(kernel)
    (x, y), subsets, some = case(rng), rows(rng, repeats), np.r_[0:4, COUNT - 2 : COUNT]
    scores = rsajax.score_subsets(np.tile(x, (3, 1, 1)), y, subsets, name, standardize_reference=standardize)
    shifted = (x - 2**24, y - 2**24) if case is offset else (x, y)
    expected = definitions.subset_scores(name, *shifted, subsets[some], standardize=standardize)
    assert_close(scores[:, some], np.tile(expected, (3, 1)))  # a whole vector of layers, and one over
    assert kernel in kernels_used


@each_variant
@pytest.mark.parametrize("repeats", [False, True], ids=["distinct", "repeats"])
def test_every_option(rng, kernels_used, variant, repeats):
    subsets = rows(rng, repeats, len(Y), 7, 40)
    scores = rsajax.score_subsets([X] * 9, Y, subsets, variant.measure(), standardize_reference="subset")
    expected = [variant.expected(rows=subset, standardize="subset") for subset in subsets[-5:]]
    assert_close(scores[:, -5:], [expected] * 9)
    assert kernels_used - {"definition"}


@pytest.mark.parametrize(
    ("kernel", "name", "n", "size"),
    [
        *(("rank scan", "rsa", size + 2, size) for size in (12, 13, 57, 58, 77, 78, 300)),
        ("cosines", "rsa", 900, 256),
        *(("cosines", "rsa", 400, size) for size in (45, 46, 300)),
        ("alignment", "cka", 1000, 257),
        ("moments", "cka", 50_000, 300),
        ("row sums", "cka", 300, 257),
        ("plane", "procrustes", 40, 32),
        ("shapes", "procrustes", 300, 256),
        ("shapes", "procrustes", 50_000, 300),
    ],
)
def test_large_subsets(rng, force, kernels_used, kernel, name, n, size):
    """On both sides of each limit of an integer type. Perfect agreement gives the largest sums."""
    force(kernel)
    y = rng.normal(size=(n, 2))
    x = np.stack([y, rng.normal(size=y.shape), y > 1])
    heaped = np.r_[np.arange(size - 2) % 2, 2, 3]  # as many copies of one pair as can be
    for subsets in (rows(rng, False, n, size, 1), np.stack([heaped, rng.integers(n, size=size)])):
        scores = rsajax.score_subsets(x, y, np.tile(subsets, (8, 1)), name)
        assert_close(scores, np.tile(definitions.subset_scores(name, x, y, subsets), 8))
    assert kernel in kernels_used


@pytest.mark.parametrize("size", [28, 29, 57, 58])
def test_kendall_of_large_subsets(rng, kernels_used, size):
    """On both sides of the change from comparing all pairs to a tree. Agreement gives the largest counts."""
    y = rng.normal(size=(60, 2))
    x, subsets = [y, rng.integers(9, size=y.shape)], np.r_[rows(rng, True, 60, size, 2), [np.arange(size)]]
    scores = rsajax.score_subsets(x, y, subsets, rsajax.RSA(statistic="tau-b"))
    assert_close(scores, definitions.subset_scores("rsa", x, y, subsets, statistic="tau-b"))
    assert kernels_used == {"concordances"}


@pytest.mark.parametrize("measure", ["rsa", "cka", "procrustes", rsajax.RSA(statistic="pearson")], ids=str)
def test_a_layer_scores_alike_among_any_number_of_others(rng, measure):
    """Kernels take several vectors of layers at a time, and the last step may overhang."""
    x, y, subsets = rng.normal(size=(43, 9, 5)), rng.normal(size=(9, 2)), rows(rng, False, 9, 6, 11)

    def both(layers):
        null = rsajax.permutation_test(layers, y, measure, permutations=10).null
        return np.hstack([rsajax.score_subsets(layers, y, subsets, measure), null])

    alone = np.vstack([both(layer[None]) for layer in x])
    for count in range(2, len(x)):
        assert_close(both(x[:count]), alone[:count])


def test_pearson_keeps_its_digits_where_a_control_explains_nearly_all(rng):
    (control, y), subsets = rng.normal(size=(2, N, 3)), rows(rng, False, count=9)
    x = control + np.logspace(-1, -3, 9)[:, None, None] * rng.normal(size=(9, N, 3))
    measure = rsajax.RSA(statistic="pearson", controls=rsajax.RDM(pdist(control)))

    def rest(side, at):
        design = np.c_[pdist(control[at]), np.ones(len(pdist(control[at])))]
        return pdist(side[at]) - design @ np.linalg.lstsq(design, pdist(side[at]))[0]

    expected = [[np.corrcoef(rest(layer, at), rest(y, at))[0, 1] for at in subsets] for layer in x]
    np.testing.assert_allclose(rsajax.score_subsets(x, y, subsets, measure), expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("far", [1e77, 1e78, 1e150, 1e300])
@pytest.mark.parametrize(("n", "size"), [(N, 6), (270, 260)])
@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
def test_a_far_row_changes_no_subset_without_it(rng, name, n, size, far):
    x, y, subsets = rng.normal(size=(2, n, 14)), rng.normal(size=(n, 2)), rows(rng, False, n - 1, size, 8)
    expected = definitions.subset_scores(name, x, y, subsets[:2])
    x[:, -1], y[-1] = far, far
    assert_close(rsajax.score_subsets(x, y, subsets, name)[:, :2], expected)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
@pytest.mark.parametrize("name", ["cka", "procrustes"])
def test_a_scale_whose_squares_overflow_changes_no_score(rng, name, scale):
    (x, y), subsets = smooth(rng), rows(rng, False, count=40)
    assert_close(
        rsajax.score_subsets(x * scale, y, subsets, name), definitions.subset_scores(name, x, y, subsets)
    )


@pytest.mark.parametrize("count", [5, 2000], ids=["in each subset", "embedded once"])
def test_procrustes_of_rdms(rng, count):
    (x, y), subsets = smooth(rng), rows(rng, False, count=count)
    sides = rsajax.RDM([pdist(layer) for layer in x]), rsajax.RDM(pdist(y))
    scores = rsajax.score_subsets(*sides, subsets, "procrustes")
    assert_close(scores[:, :5], definitions.subset_scores("procrustes", x, y, subsets[:5]))


@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
@pytest.mark.parametrize("how", ["where", "omit", "propagate"])
def test_missing_conditions(rng, name, how):
    (x, y), subsets = smooth(rng), rows(rng, False, count=40)
    present = np.ones((LAYERS, N), bool)
    present[:, 3] = present[:, 7] = False
    present[1, 0] = how == "where"
    expected = [
        [
            definitions.subset_score(name, layer, y, subset[kept[subset]], "subset")
            if how != "propagate" or kept[subset].all()
            else np.nan
            for subset in subsets
        ]
        for layer, kept in zip(x, present, strict=True)
    ]
    x[~present], y[3] = np.nan, np.inf
    options = {"where": present[0]} if how == "where" else {"nan_policy": how}
    assert_close(
        rsajax.score_subsets(x, y, subsets, name, standardize_reference="subset", **options), expected
    )


def random_measure(rng, n, policy):
    distance, options = tuple(rng.choice(DISTANCES, 2).tolist()), {"nan_policy": policy}
    match rng.choice(["rsa", "rsa", "controls", "cka", "procrustes", "procrustes", "other"]):
        case "rsa":
            return rsajax.RSA(distance=distance, statistic=str(rng.choice(STATISTICS)), **options)
        case "controls":
            statistic = str(rng.choice(["spearman", *STATISTICS[2:6]]))
            # Of three conditions, two controls' soft ranks can differ by little more than rounding.
            count = 1 if statistic == "soft-spearman" else rng.integers(1, 3)
            controls = rsajax.RDM(rng.uniform(size=(count, n * (n - 1) // 2)), condensed=True)
            return rsajax.RSA(statistic=statistic, controls=controls, **options)
        case "cka":
            return rsajax.CKA(
                kernel=str(rng.choice(["linear", "rbf"])), debiased=rng.random() < 0.5, **options
            )
        case "procrustes":
            return rsajax.Procrustes(
                rank=rng.choice([None, None, 1, 2, 4]), angular=rng.random() < 0.3, **options
            )
    rank = int(rng.integers(1, 3))
    return rng.choice(
        [rsajax.SVCCA(rank=rank), rsajax.SVCCA(rank=None), rsajax.MutualKNN(k=rank, distance=distance)]
    )


def random_request(rng):
    """A function that scores synthetic sides of random shapes, by random options."""
    n, layers, policy = (
        rng.integers(6, 40),
        rng.integers(1, 20),
        str(rng.choice(["raise", "omit", "propagate"])),
    )
    measure = random_measure(rng, n, policy)
    x, y = (
        rng.normal(size=(layers, n, rng.integers(3, 50))),
        rng.normal(size=(n, rng.choice([1, 2, 2, 3, 45]))),
    )
    if isinstance(measure, rsajax.RSA | rsajax.CKA) and rng.random() < 0.3:
        x, y = x.round(), (3 * y).round()
    if measure.nan_policy != "raise":
        x[rng.integers(layers), rng.integers(n), 0] = y[rng.integers(n), 0] = np.nan
    if y.shape[1] == 2 and "correlation" in repr(measure):  # such distances are 0 or 2, but for rounding
        y = np.c_[y, y.prod(axis=1) + np.pi]
    options = {"standardize_reference": rng.choice([None, "inventory", "subset"])}
    is_basic = isinstance(measure, rsajax.RSA | rsajax.CKA | rsajax.Procrustes)
    if is_basic and rng.random() < 0.3:  # neither Euclidean nor, it may be, complete
        distances = rng.uniform(1, 2, (layers, n * (n - 1) // 2))
        distances[0, rng.integers(n)] = 1 if measure.nan_policy == "raise" else np.nan
        x = rsajax.RDM(distances, condensed=True)
    if rng.random() < 0.2:
        return lambda: rsajax.permutation_test(x, y, measure, permutations=20, **options).null
    if is_basic and rng.random() < 0.2:
        options["where"] = rng.random(n) < 0.8
    subsets = rows(rng, rng.random() < 0.3, n, rng.integers(3, min(n, 20) + 1), rng.integers(1, 70))
    return lambda: rsajax.score_subsets(x, y, subsets, measure, **options)


def other_request(rng):
    """The same for the measures that share a kernel, with inventories too large to table."""
    k, distance = int(rng.integers(1, 5)), tuple(rng.choice(DISTANCES[:3], 2).tolist())
    rank = rng.choice([None, 1, 2, 3])
    measure = rng.choice(
        [
            *(kind(k=k, distance=distance) for kind in (rsajax.Jaccard, rsajax.RankSimilarity)),
            *(kind(k=k) for kind in (rsajax.SecondOrderCosine, rsajax.CKNNA)),
            *(kind(rank=rank) for kind in (rsajax.CCA, rsajax.PWCCA)),
            *(kind(rank=rank) for kind in (rsajax.LinearRegression, rsajax.EigenspaceOverlap)),
            *(kind(ridge=rng.choice([0.01, 1])) for kind in (rsajax.GULP, rsajax.Riemannian)),
            rsajax.Bures(normalize=rng.random() < 0.5),
            rsajax.ShapeMetric(alpha=rng.choice([0, 0.5])),
            rsajax.Procrustes(),
            rsajax.CKA(debiased=rng.random() < 0.5),
            rsajax.DistanceCorrelation(),
            rsajax.RSA(distance=distance),
        ]
    )
    n, layers = rng.choice([14, 30, 300]), rng.integers(1, 12)
    x, y = (
        rng.normal(size=(layers, n, rng.choice([2, 4, 40]))),
        rng.normal(size=(n, rng.choice([2, 3, 5, 20]))),
    )
    if hasattr(measure, "distance") and "cosine" not in distance and rng.random() < 0.5:
        x, y = x.round(), (3 * y).round()
    options = {"standardize_reference": rng.choice([None, "inventory", "subset"]), "nan_policy": "propagate"}
    if rng.random() < 0.2:
        x[0, rng.integers(n), 0] = np.nan
    if measure.takes_rdms and n < 300 and rng.random() < 0.2:
        x = rsajax.RDM(rng.uniform(1, 2, (layers, n * (n - 1) // 2)), condensed=True)
    if n < 300 and rng.random() < 0.2:
        return lambda: rsajax.permutation_test(x, y, measure, permutations=10, **options).null
    subsets = rows(rng, rng.random() < 0.2, n, rng.integers(5, 14), rng.integers(1, 50))
    return lambda: rsajax.score_subsets(x, y, subsets, measure, **options)


@pytest.mark.filterwarnings("ignore:.*needs .* conditions")
def test_random_requests_by_the_other_measures_score_as_their_definitions_do(monkeypatch, kernels_used):
    for seed in range(ROUNDS):
        request = other_request(np.random.default_rng(seed))
        scores = request()
        with monkeypatch.context() as patch:
            patch.setattr(_chain, "choose", lambda *_: Cost(100, "definition"))
            patch.setattr(_chain, "_embedded", lambda stacks: stacks)
            patch.setattr("rsajax.engine._request.as_features", lambda *_: None)
            np.testing.assert_allclose(scores, request(), rtol=1e-12, atol=1e-12, err_msg=f"seed {seed}")
    assert kernels_used > {"forms", "spans", "ridged", "neighbours", "shapes"}


def test_random_requests_score_as_the_definitions_do_in_numpy(monkeypatch, kernels_used):
    for seed in range(ROUNDS):
        request = random_request(np.random.default_rng(seed))
        scores = request()
        with monkeypatch.context() as patch:
            patch.setattr(_chain, "choose", lambda *_: Cost(100, "definition"))
            patch.setattr(_chain, "simplified", lambda stacks: stacks)
            patch.setattr(_chain, "_embedded", lambda stacks: stacks)
            np.testing.assert_allclose(scores, request(), rtol=0, atol=1e-12, err_msg=f"seed {seed}")
    assert kernels_used > {
        "rank scan",
        "cosines",
        "concordances",
        "alignment",
        "plane",
        "shapes",
        "neighbours",
    }


@pytest.mark.parametrize("width", [1, 7, 32, 45])
def test_the_means_of_categories_under_weights(rng, width, each_instruction_set, monkeypatch):
    monkeypatch.setattr(_pairwise, "MOST_TERMS", 4000)  # so that the wider ones are shared among threads
    x, rows, counts = rng.normal(size=(40, width)), rng.permutation(40)[:30], np.array([1, 20, 2, 7])
    x[:, -1], weights = 0.1, rng.integers(3, size=(9, 30))
    found = _pairwise.means(x, rows, counts, weights)
    for (draw, k), _ in np.ndenumerate(found[..., 0]):
        in_category = np.repeat(np.arange(4), counts) == k
        taken = x[np.repeat(rows[in_category], weights[draw, in_category])]
        assert_close(found[draw, k], taken.mean(axis=0) if len(taken) else np.full(width, np.nan))
    assert np.isnan(found).any()
    assert set(found[np.isfinite(found[..., -1]), -1]) == {0.1}
    np.testing.assert_array_equal(_pairwise.means(x, rows, counts, weights[5:6]), found[5:6])


@pytest.mark.parametrize("name", ["rsa", "cka"])
@pytest.mark.parametrize("n", [4, 15, 130])
def test_products_of_any_number_of_orders(rng, monkeypatch, kernels_used, name, n):
    """A panel of pairs may hold all conditions, several, or a part of one."""
    monkeypatch.setattr(_choice, "_by_pairs", lambda *_: None)
    monkeypatch.setattr(_choice, "_definition", lambda *_: Cost(np.inf, "definition"))
    x, y = rng.normal(size=(2, n, 70)), rng.normal(size=(3, 1, n, 70))
    request = request_of(MEASURES[name], *([Points(item) for item in side] for side in (x[:, None], y)))
    orders, define = np.argsort(rng.random((41, n))), getattr(definitions, name)
    found = request.scores(orders, permuted=True)[0]
    expected = [[[define(a, b[order]) for order in orders[[0, 40]]] for a in x] for b in y[:, 0]]
    assert_close(found[..., [0, 40]], expected)
    for count in (1, 8, 9, 25, 33):
        assert_close(request.scores(orders[-count:], permuted=True)[0], found[..., -count:], 1e-14)
    assert "products" in kernels_used


def test_whole_ranks_tell_apart_values_that_differ_in_their_last_bit(rng):
    close = 1 + rng.integers(40, size=(2, 300)) * 2.0**-52
    values = rng.permuted(np.c_[close, -close, [[0.0, -0.0, 5e-324, -5e-324, np.inf, np.inf]] * 2], axis=1)
    np.testing.assert_array_equal(_pairwise.balances(values), 2 * rankdata(values, axis=1) - 607)


def test_the_riemannian_kernel_keeps_its_digits_where_eigenvalues_spread(rng, kernels_used):
    x, y = rng.normal(size=(9, 60, 4)) * [1, 1, 1, 5], rng.normal(size=(60, 2))
    subsets = rows(rng, False, 60, 50, 9)
    found = rsajax.score_subsets(x, y, subsets, "riemannian")
    assert kernels_used == {"ridged"}
    assert_close(
        found[-2:], [[rsajax.Riemannian()(layer[at], y[at]) for at in subsets] for layer in x[-2:]], 1e-11
    )


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_pwcca_weighs_the_own_features_of_a_wide_layer(rng, kernels_used, columns):
    x, y = rng.normal(size=(9, 14, 40)) * rng.uniform(1, 3, 40) + 1e3, rng.normal(size=(14, columns))
    subsets = rows(rng, False, 14, 10, 3)
    found = rsajax.score_subsets(x, y, subsets, rsajax.PWCCA(rank=3))
    assert kernels_used == {"spans"}
    assert_close(found, [[cited.pwcca(layer[at], y[at], rank=3) for at in subsets] for layer in x])
