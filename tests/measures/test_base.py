"""What every measure gets from the base, and what a user's subclass gets too. The data are synthetic."""

import pickle
from dataclasses import FrozenInstanceError, dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import rsajax
from rsajax.measures._names import MEASURES
from tests.definitions import assert_close
from tests.measures.cited import CITED

pytestmark = pytest.mark.usefixtures("quick_compiles")
N = 14
_rng = np.random.default_rng(5)
X = _rng.normal(size=(N, 4)) + 0.5
Y = X[:, :3] + _rng.normal(size=(N, 3))
KEPT = ~np.isin(np.arange(N), [0, 6, 13])
SPOILT = np.where(KEPT[:, None], X, np.nan)
SUBSETS = np.array([np.arange(1, 13), np.r_[0:8, 10:14], np.r_[1, 1, 2:12]])


@dataclass(frozen=True)
class RadialError(rsajax.Measure):
    """It knows nothing of masks, and a masked row would change its mean."""

    power: int = 2
    higher_is_better = False

    def prepare(self, side):
        x = side.coordinates()
        radii = jnp.sum((x - x.mean(axis=0, keepdims=True)) ** 2, axis=1)
        return radii / radii.mean()

    def compare(self, x, y):
        return jnp.mean(jnp.abs(x - y) ** self.power)


def radial_error(x, y, power=2):
    a, b = (((side - side.mean(axis=0, keepdims=True)) ** 2).sum(axis=1) for side in (x, y))
    return (abs(a / a.mean() - b / b.mean()) ** power).mean()


class GramProduct(rsajax.Measure):
    takes_rdms = reads_mask = symmetric = True

    def prepare(self, side):
        return side.gram() / jnp.linalg.norm(side.gram())

    def compare(self, x, y):
        return jnp.sum(x * y)


USERS = {
    "subclass": RadialError(),
    "subclass that reads its mask": GramProduct(),
    "function": rsajax.make_measure(radial_error),
    "function of distances": rsajax.make_measure(lambda a, b: jnp.mean(a * b), distance="cityblock"),
    "numpy function": rsajax.make_measure(radial_error, numpy=True),
    "numpy function of distances": rsajax.make_measure(
        lambda a, b: np.median(a * b), distance="cosine", numpy=True
    ),
}
OPTIONS = {repr(kind(**options)): kind(**options) for kind, (_, options) in CITED.items()}
EVERY = MEASURES | USERS


def test_each_built_in_measure_is_a_class_with_its_options():
    assert len(MEASURES) == 21
    for measure in MEASURES.values():
        assert type(measure) is getattr(rsajax, type(measure).__name__)
        assert isinstance(measure, rsajax.Measure)
        assert pickle.loads(pickle.dumps(measure)) == measure == jax.tree.map(lambda leaf: leaf, measure)
    assert rsajax.MutualKNN(k=2).k == 2
    assert replace(rsajax.SVCCA(rank=2), variance=0.5) == rsajax.SVCCA(rank=2, variance=0.5)
    with pytest.raises(FrozenInstanceError):
        rsajax.Jaccard().k = 4


def test_the_reprs_that_results_store():
    others = [rsajax.Ridge(3, penalties=[1, 2]), rsajax.ShapeMetric(alpha=0.5), rsajax.CKA(kernel="rbf")]
    assert " ".join(map(repr, [*MEASURES.values(), *others])) == (
        "RSA() CKA() Procrustes() SVCCA(rank=4, variance=0.99) MutualKNN(k=3, distance='euclidean') "
        "Ridge(folds=5) CCA(rank=None) PWCCA(rank=None) LinearRegression(rank=None) "
        "EigenspaceOverlap(rank=None) DistanceCorrelation(debiased=False) GULP(ridge=0.01) "
        "Bures(normalize=False) Riemannian(ridge=0.05) Procrustes(angular=True) "
        "PermutationMatching(metric=False) SoftMatching(metric=False) Jaccard(k=3, distance='euclidean') "
        "RankSimilarity(k=3, distance='euclidean') SecondOrderCosine(k=3) CKNNA(k=3) "
        "Ridge(folds=3, penalties=(1.0, 2.0)) ShapeMetric(alpha=0.5) CKA(kernel='rbf')"
    )


@pytest.mark.parametrize("name", EVERY | OPTIONS)
def test_a_mask_and_omit_are_the_same_as_dropping_rows(name):
    measure = (EVERY | OPTIONS)[name]
    expected = measure(X[KEPT], Y[KEPT])
    assert np.isfinite(expected)
    assert_close(measure(SPOILT, Y, where=KEPT), expected)
    assert_close(replace(measure, nan_policy="omit")(SPOILT, Y), expected)
    too_few = np.arange(N) < measure.min_conditions - 1
    assert_close(measure(X, Y, where=np.stack([KEPT, too_few])), [expected, np.nan])


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", EVERY)
def test_over_subsets_too(name):
    measure, options = EVERY[name], {"standardize_reference": "subset"}
    places = np.cumsum(KEPT) - 1
    expected = [
        rsajax.score_subsets(X[KEPT], Y[KEPT], [places[rows[KEPT[rows]]]], measure, **options)[0]
        for rows in SUBSETS
    ]
    assert_close(rsajax.score_subsets(SPOILT, Y, SUBSETS, measure, where=KEPT, **options), expected)
    assert_close(rsajax.score_subsets(SPOILT, Y, SUBSETS, measure, nan_policy="omit", **options), expected)


@pytest.mark.full
@pytest.mark.parametrize("name", MEASURES)
def test_over_subsets_on_xla(name, xla):
    test_over_subsets_too(name)


@pytest.mark.filterwarnings("ignore:the (measure|gradient)")
@pytest.mark.parametrize("name", EVERY)
@pytest.mark.sampled(4)
def test_a_traced_mask_reaches_neither_the_score_nor_its_gradient(name):
    measure = EVERY[name]
    with jax.enable_x64(True):
        masked = jax.jit(jax.value_and_grad(lambda x, where: measure(x, Y, where=where)))
        score, gradient = map(np.asarray, masked(SPOILT.copy(), KEPT))
    assert_close(score, measure(X[KEPT], Y[KEPT]))
    change = 1e-6 * np.random.default_rng(0).normal(size=X.shape)
    ahead, behind = (measure((X + sign * change)[KEPT], Y[KEPT]) for sign in (1, -1))
    assert_close(np.sum(gradient * change), 0 if "numpy" in name else (ahead - behind) / 2, 1e-11)


def test_a_formula_that_knows_no_mask_takes_any_concrete_one_and_refuses_a_vast_traced_one(rng):
    x, y = rng.normal(size=(2, 300, 3))
    where = rng.random(300) < 0.8
    expected = radial_error(x[where], y[where])
    assert_close(RadialError()(x, y, where=where), expected)
    assert_close(jax.jit(lambda x: RadialError()(x, y, where=where))(x), expected, 1e-4)
    with pytest.raises(ValueError, match=r"64 conditions at most, not 300.*reads_mask"):
        jax.jit(lambda where: RadialError()(x, y, where=where))(where)


@pytest.mark.parametrize("keep", [True, False])
def test_a_subclass_goes_wherever_a_measure_does(keep):
    measure, layers = RadialError(1), {"far": X[::-1], "near": X}
    result = rsajax.sweep({"net": layers}, Y, measures=measure, sizes=[6], subsets=5, keep=keep)
    assert result.scores()[["layer", "measure"]].values.tolist() == [["near", "RadialError(power=1)"]] * 2
    within = [radial_error(X[rows], Y[rows], 1) for rows in result.subsets(6)]
    assert_close(result.scores()["score"], [radial_error(X, Y, 1), np.mean(within)])
    omitting = rsajax.sweep(SPOILT, Y, measures=measure, sizes=[9], subsets=5, keep=keep, nan_policy="omit")
    within = [radial_error(X[rows[KEPT[rows]]], Y[rows[KEPT[rows]]], 1) for rows in omitting.subsets(9)]
    assert_close(omitting.scores()["score"][1], np.mean(within))


def test_a_subclass_reads_rdms_only_if_it_says_so():
    assert_close(GramProduct()(rsajax.RDM(pdist(X)), Y), rsajax.cka(X, Y))
    with pytest.raises(ValueError, match="cannot take an RDM, as x is"):
        RadialError()(rsajax.RDM(pdist(X)), Y)


def test_a_subclass_of_a_built_in_measure_gets_none_of_its_kernels():
    class Halved(rsajax.CKA):
        def compare(self, x, y):
            return super().compare(x, y) / 2

    assert_close(
        rsajax.score_subsets(X, Y, SUBSETS, Halved()), rsajax.score_subsets(X, Y, SUBSETS, "cka") / 2
    )
    assert_close(rsajax.pairwise(X, Y, Halved()), [[rsajax.cka(X, Y) / 2]])


def test_a_subclass_that_reads_a_changed_variable_meets_no_stale_program():
    factor = [1.0]

    class Scaled(rsajax.Measure):
        def compare(self, x, y):
            return factor[0] * x.sum()

    for factor[0] in (1.0, 2.0):
        assert_close(Scaled()(X, Y), factor[0] * X.sum())


def test_a_subclass_may_be_differentiated_by_its_array_options():
    @dataclass(frozen=True)
    class Weighted(rsajax.Measure):
        weights: np.ndarray
        columns: np.ndarray

        def compare(self, x, y):
            return jnp.sum(x[:, self.columns] @ self.weights)

    gradient = jax.grad(lambda weights: Weighted(weights, np.array([3, 0]))(X, Y))(jnp.ones(2))
    assert_close(gradient, X.sum(axis=0)[[3, 0]], 1e-5)


@pytest.mark.parametrize("name", EVERY)
def test_a_measure_has_a_noise_ceiling_or_says_why_not(name, rng):
    measure, subjects = EVERY[name], Y + rng.normal(size=(3, N, 3))
    if name in ("rsa", "cka", "procrustes", "shape_metric"):
        assert measure.no_ceiling is None
        assert np.isfinite(rsajax.noise_ceiling(subjects, measure)).all()
    else:
        with pytest.raises(ValueError, match="has no noise ceiling, since") as refusal:
            rsajax.noise_ceiling(subjects, measure)
        assert str(refusal.value).endswith(measure.no_ceiling)
