"""Every option of every measure: its definition, its invariances, and missing values."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import rsajax
from tests import definitions
from tests.definitions import assert_close
from tests.variants import CONTROLS, PRECISION, N, X, Y, each_variant

pytestmark = pytest.mark.usefixtures("each_backend", "quick_compiles")
DISTANCES = ["euclidean", "sqeuclidean", "cosine", "correlation", "cityblock", "mahalanobis"]
STATISTICS = ["spearman", "pearson", "cosine", "whitened-cosine", "tau-a", "tau-b", "rho-a", "soft-spearman"]


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("width", [4, 12])
def test_distances(distance, width):
    x = X[:, :width] @ np.triu(np.ones((width, width)))
    assert_close(rsajax.rdm(x, distance=distance), definitions.rdm(x, distance))


@pytest.mark.parametrize("distance", ["euclidean", "sqeuclidean", "cityblock", "mahalanobis"])
def test_an_offset_and_an_outlier_cost_no_digits(distance):
    x = np.round(X * 1024) / 1024
    moved, precision = x + 2.0**40, PRECISION if distance == "mahalanobis" else None
    moved[0] += 1e9
    distances = squareform(rsajax.rdm(moved, distance=distance, precision=precision))[1:, 1:]
    assert_close(squareform(distances), definitions.rdm(x[1:], distance, precision), 1e-12)


@each_variant
def test_definition_invariances_and_range(variant):
    measure = variant.measure()
    assert_close(measure(X, Y), variant.expected())
    assert np.isnan(measure(np.zeros_like(X), Y))
    rotates = variant.options.get("distance", "euclidean") in ("euclidean", "sqeuclidean", "cosine")
    shifts = variant.options.get("distance") not in ("cosine", "correlation")
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, y, order = rng.normal(size=X.shape), rng.normal(size=Y.shape), rng.permutation(N)
        score = measure(x, y)
        assert measure.bounds[0] <= score <= measure.bounds[1]
        turned = x @ np.linalg.qr(rng.normal(size=(12, 12))).Q if rotates else x
        assert_close(measure(10 ** rng.uniform(-9, 9) * (turned + shifts * rng.normal(size=12)), y), score)
        if "controls" not in variant.options:
            assert_close(measure(x[order], y[order]), score)


@each_variant
def test_where_and_omit_are_the_same_as_dropping_rows(variant):
    where, x, y = np.isin(np.arange(N), [0, 5], invert=True), X.copy(), Y.copy()
    x[0, 1], y[5] = np.nan, np.inf
    expected = variant.expected(rows=np.flatnonzero(where))
    assert_close(variant.measure()(x, y, where=[where, np.arange(N) == 1]), [expected, np.nan])
    assert_close(variant.measure(nan_policy="omit")(x, y), expected)


@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
def test_a_missing_condition_of_an_rdm(name):
    square, function = squareform(pdist(X)), getattr(rsajax, name)
    square[0, 1:] = square[1:, 0] = np.nan
    assert_close(function(rsajax.RDM(square), Y, nan_policy="omit"), getattr(definitions, name)(X[1:], Y[1:]))
    assert np.isnan(function(rsajax.RDM(square), Y, nan_policy="propagate"))


@pytest.mark.parametrize("statistic", STATISTICS)
def test_missing_distances_use_the_joint_mask(statistic):
    a, b = pdist(X), pdist(Y)
    a[[1, 20]], b[[0, 20, 30]] = np.nan, np.nan
    score = rsajax.rsa(rsajax.RDM(a), rsajax.RDM(b), statistic=statistic, nan_policy="omit")
    assert_close(score, definitions.correlate(a, b, statistic, np.isfinite(a + b)))


def test_missing_distances_are_never_compared_by_position():
    sides = rsajax.RDM([1, np.nan, 3]), rsajax.RDM([np.nan, 2, 3])
    with pytest.raises(ValueError, match="nan_policy"):
        rsajax.rsa(*sides)
    assert np.isnan(rsajax.rsa(*sides, nan_policy="omit"))  # one pair is left
    with pytest.raises(ValueError, match="only RSA can omit single distances"):
        rsajax.cka(*sides, nan_policy="omit")


def test_an_estimated_precision_uses_the_chosen_rows_alone():
    x, measure = X.copy(), rsajax.RSA(distance="mahalanobis", statistic="pearson")
    x[0] = np.nan
    assert_close(measure(x, Y, where=np.arange(N) > 0), measure(X[1:], Y[1:]))
    distances = rsajax.rdm(x, distance="mahalanobis", nan_policy="propagate")
    assert_close(distances, [*[np.nan] * (N - 1), *definitions.rdm(X[1:], "mahalanobis")])


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [("spearman", 0.956183), ("rho-a", 0.914286), ("tau-a", 0.8), ("tau-b", 0.894427)],
)
def test_ties(statistic, expected):
    sides = rsajax.RDM([1, 1, 2, 2, 3, 3]), rsajax.RDM([1, 2, 3, 4, 5, 6])
    assert_close(rsajax.rsa(*sides, statistic=statistic), expected, 1e-6)


@pytest.mark.parametrize("levels", [2, 7, 10**6])
def test_kendalls_tau_of_many_pairs(rng, levels):
    a, b = rng.integers(levels, size=(2, 780)).astype(float)
    a[:40] = np.nan
    score = rsajax.rsa(rsajax.RDM(a + b), rsajax.RDM(b), statistic="tau-b", nan_policy="omit")
    assert_close(score, stats.kendalltau((a + b)[40:], b[40:]).statistic)


def test_soft_spearman_tends_to_spearman_and_to_pearson():
    for softness, statistic in ((1e-7, "spearman"), (1e5, "pearson")):
        soft = rsajax.rsa(X, Y, statistic="soft-spearman", softness=softness)
        assert_close(soft, rsajax.rsa(X, Y, statistic=statistic), 1e-8)


def test_controls():
    control, labels = rsajax.RDM(CONTROLS[0]), list("abcdefghi")
    xy, xz, yz = np.corrcoef([pdist(X), pdist(Y), CONTROLS[0]])[[0, 0, 1], [1, 2, 2]]
    expected = (xy - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))
    backwards = rsajax.RDM(squareform(CONTROLS[0])[::-1, ::-1], labels[::-1])
    for controls in (control, [control, control], backwards):
        assert_close(
            rsajax.rsa(
                *(rsajax.RDM(pdist(side), labels) for side in (X, Y)), statistic="pearson", controls=controls
            ),
            expected,
        )
    assert np.isnan(rsajax.rsa(X[:, :2], Y, statistic="pearson", controls=control))  # nothing is left of x


def test_controls_are_matched_by_label_or_refused():
    labels, first = list("abcdefghi"), rsajax.RDM(CONTROLS[0], list("abcdefghi"))
    backwards = rsajax.RDM(squareform(CONTROLS[1])[::-1, ::-1], labels[::-1])
    assert_close(
        rsajax.rsa(X, rsajax.RDM(pdist(Y), labels), controls=[first]),
        definitions.rsa(X, Y, controls=CONTROLS[:1]),
    )
    with pytest.raises(ValueError, match="x has no labels, and the labelled inputs have no one order"):
        rsajax.rsa(X, Y, controls=[first, backwards])


def test_condensed_rows_that_look_square():
    rows = rsajax.rdm(X[:, :10].T.reshape(10, 3, 3)[:3])
    with pytest.raises(ValueError, match="condensed=True"):
        rsajax.RDM(rows)
    assert_close(rsajax.RDM(rows, condensed=True).distances, rows)


def test_pandas_own_missing_value():
    x = pd.DataFrame(X).astype("Float64")
    x.iloc[0, 0] = pd.NA
    assert_close(
        rsajax.cka(x, Y, nan_policy="omit", debiased=np.True_), definitions.cka(X[1:], Y[1:], debiased=True)
    )


def test_kornbliths_demo():
    random = np.random.RandomState(1337)
    x = random.randn(100, 10)
    y = random.randn(100, 10) + x
    scores = [
        rsajax.cka(x, y),
        rsajax.cka(x, y, kernel="rbf", bandwidth=0.5),
        rsajax.cka(x, y, debiased=True),
    ]
    assert_close(scores, [0.55761, 0.65483, 0.51346], 5e-6)


def test_debiased_cka_may_be_negative_and_is_undefined_for_equal_distances(rng):
    assert rsajax.cka(rng.normal(size=(20, N, 12)), Y, debiased=True).min() < -0.1
    assert np.isnan(rsajax.cka(0.3 * np.eye(N), Y, debiased=True))


def test_a_rank_deficient_matrix_against_itself():
    x = X[:, :2] @ X[:2]
    for measure in (rsajax.CKA(), rsajax.CKA(debiased=True), rsajax.Procrustes(), rsajax.Procrustes(rank=4)):
        assert_close(measure(x, x), 1, 1e-14)
    assert rsajax.procrustes(x, 3 * x[:, ::-1], angular=True) < 1e-14


def test_a_squared_rdm_is_not_squared_again():
    for function in (rsajax.cka, rsajax.procrustes):
        assert_close(function(rsajax.RDM(pdist(X) ** 2, squared=True), Y), function(X, Y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rsajax.cka(X[:3], Y[:3], debiased=True), "at least 4 conditions, not 3"),
        (lambda: rsajax.CKA(bandwidth=0), "bandwidth must be a positive number"),
        (lambda: rsajax.RSA(nan_policy="skip"), "unknown nan_policy 'skip'"),
        (lambda: rsajax.RSA(precision=PRECISION), 'is for distance="mahalanobis"'),
        (lambda: rsajax.rdm(X, distance="mahalanobis", precision=-PRECISION), "negative eigenvalue"),
        (
            lambda: rsajax.rsa(X, Y, distance="mahalanobis", precision=PRECISION),
            "12 features, but there are 3",
        ),
        (lambda: rsajax.RSA(controls=[X]), "controls must be RDMs"),
        (lambda: rsajax.RSA(statistic="tau-a", controls=rsajax.RDM([1, 2, 3])), "statistic for controls"),
        (lambda: rsajax.rsa(X, Y, controls=rsajax.RDM([1, 2, 3])), "control 0 has 3"),
        (lambda: rsajax.cka(X, Y, where=[0, 1, 2]), r"where must be booleans \[..., 9\]"),
        (lambda: rsajax.cka([X, X], [Y, Y, Y]), "do not broadcast"),
        (lambda: rsajax.rsa(*np.ones((2, 1025, 1)), statistic="soft-spearman"), "at most 1024 conditions"),
    ],
)
def test_bad_options_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.full
def test_no_distance_builds_an_array_of_pairs_by_features():
    """Here that array would take 1.6 GB. benchmarks/memory.py runs the full size."""
    program = f"""
import resource, numpy, rsajax
for distance in {DISTANCES}:
    rsajax.rdm(numpy.random.rand(500, 1600), distance=distance)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    # Through a small process, or it would inherit this one's peak.
    launch = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    peak = int(subprocess.check_output([sys.executable, "-c", launch, program]))
    assert peak * (1 if sys.platform == "darwin" else 1024) < 2**30
