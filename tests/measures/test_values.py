"""Single comparisons against their definitions, and against rsatoolbox."""

import numpy as np
import pytest
import rsatoolbox
from scipy.spatial.distance import pdist, squareform

import rsajax
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("each_backend")

MEASURES = {"rsa": rsajax.rsa, "cka": rsajax.cka, "procrustes": rsajax.procrustes}
each_measure = pytest.mark.parametrize("name", MEASURES)


@pytest.fixture
def pair(rng):
    x = rng.normal(size=(9, 20))
    return x, x[:, :3] + rng.normal(size=(9, 3))


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_rdm_is_pdist(rng, distance):
    x = rng.normal(size=(2, 9, 20))
    distances = rsajax.rdm(x, distance=distance)
    assert type(distances) is np.ndarray
    assert distances.dtype == np.float64
    assert_close(distances, [pdist(layer, distance) for layer in x], 1e-13)


@each_measure
@pytest.mark.parametrize("shape", [(9, 20, 3), (40, 3, 5), (5, 30, 11)])
def test_definition(rng, name, shape):
    n, d, p = shape
    x, y = rng.normal(size=(n, d)), rng.normal(size=(n, p))
    score = MEASURES[name](x, y)
    assert type(score) is np.float64
    assert_close(score, getattr(definitions, name)(x, y))


def test_a_distance_for_each_side(pair):
    distance = ("cosine", "euclidean")
    assert_close(rsajax.rsa(*pair, distance=distance), definitions.rsa(*pair, distance))
    assert rsajax.RSA(distance=distance)(*pair) == rsajax.rsa(*pair, distance=distance)


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_projected_procrustes(pair, rank):
    assert_close(rsajax.procrustes(*pair, rank=rank), definitions.procrustes(*pair, rank))


@pytest.mark.parametrize("n", [9, 40])
def test_ties_share_their_average_rank(rng, n):
    x, y = rng.integers(3, size=(n, 20)), rng.integers(3, size=(n, 3))
    assert len(set(pdist(y))) < len(pdist(y)) / 2
    assert_close(rsajax.rsa(x, y), definitions.rsa(x, y))


@each_measure
def test_an_rdm_stands_for_its_features(pair, name):
    x, y = pair
    expected = getattr(definitions, name)(x, y)
    assert_close(MEASURES[name](rsajax.RDM(pdist(x)), y), expected)
    assert_close(MEASURES[name](x, rsajax.RDM(squareform(pdist(y)))), expected)


@each_measure
def test_leading_axes_broadcast(rng, name):
    x, y = rng.normal(size=(2, 1, 9, 20)), rng.normal(size=(3, 9, 3))
    assert_close(MEASURES[name](x, y), [[getattr(definitions, name)(a, b) for b in y] for a in x[:, 0]])


@each_measure
def test_invariances_and_range(name):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(9, 20)), rng.normal(size=(9, 3))
        score, order = MEASURES[name](x, y), rng.permutation(9)
        moved = 10 ** rng.uniform(-30, 30) * (x @ np.linalg.qr(rng.normal(size=(20, 20))).Q + 100)
        assert (-1 if name == "rsa" else 0) <= score <= 1
        assert_close(MEASURES[name](moved[order], y[order]), score)
        assert_close(MEASURES[name](x, x[:, :3]), MEASURES[name](x[:, :3], x))


@each_measure
def test_no_variance_is_undefined(pair, name):
    assert np.isnan(MEASURES[name](pair[0], np.full((9, 3), 0.1)))


def test_narrow_types_lose_nothing():
    assert rsajax.rdm(np.array([[10000], [10001]], np.float32)).tolist() == [1.0]
    assert rsajax.rdm(np.array([[0], [255]], np.uint8)).tolist() == [255.0]
    assert rsajax.rdm(np.array([[-128], [127]], np.int8)).tolist() == [255.0]


def test_cosine_keeps_small_angles():
    assert rsajax.rdm([[1, 0], [1, 1e-9]], distance="cosine") == pytest.approx([5e-19], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "method", "tolerance"),
    [("rsa", "spearman", 1e-12), ("cka", "cosine_cov", 1e-10), ("procrustes", "bures", 1e-7)],
)
def test_rsatoolbox_agrees(pair, name, method, tolerance):
    rdms = [rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(side), method="euclidean") for side in pair]
    assert_close(MEASURES[name](*pair), rsatoolbox.rdm.compare(*rdms, method=method).item(), tolerance)
