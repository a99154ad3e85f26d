"""Each fast kernel against the definitions. Most cases share one shape, since compiling takes the time."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from tests import definitions
from tests.definitions import assert_close

N, SIZE, COUNT, LAYERS, WIDTH = 12, 6, 150, 3, 14  # more than a block, and not whole blocks
KERNELS = {"rsa": "rank scan", "cka": "CKA pair products", "procrustes": "Procrustes pair products"}


def smooth(rng):
    return rng.normal(size=(LAYERS, N, WIDTH)), rng.normal(size=(N, 2)) * [1, 30]


def tied(rng):
    return rng.integers(2, size=(LAYERS, N, WIDTH)).astype(float), rng.integers(4, size=(N, 2)).astype(float)


def offset(rng):
    return tuple(np.round(side * 2**20) / 2**20 + 2**24 for side in smooth(rng))


def outlier(rng):
    x, y = smooth(rng)
    x[:, 0] += 1e5
    return x, y


def degenerate(rng):
    """A layer on a line, a layer that is nearly constant, and a reference that is often on a line."""
    x, y = smooth(rng)
    x[0, :, 1:], x[1, 2:], y[2:, 1] = 0, x[1, 2], 0.1
    return x, y


def rows(rng, repeats, n=N, size=SIZE, count=COUNT):
    subsets = np.array([rng.choice(n, size, replace=repeats) for _ in range(count)])
    if repeats:
        subsets[0] = np.arange(size) % 2
    return subsets


@pytest.mark.parametrize("case", [smooth, tied, offset, outlier, degenerate])
@pytest.mark.parametrize("repeats", [False, True], ids=["distinct", "repeats"])
@pytest.mark.parametrize("standardize", [None, "inventory", "subset"])
@pytest.mark.parametrize("name", KERNELS)
def test_fast_kernels(rng, kernels_used, name, standardize, repeats, case):
    (x, y), subsets = case(rng), rows(rng, repeats)
    scores = rsajax.score_subsets(x, y, subsets, name, standardize_reference=standardize)
    assert kernels_used == {KERNELS[name]}
    some = np.r_[0:30, COUNT - 15 : COUNT]
    shifted = (x - 2**24, y - 2**24) if case is offset else (x, y)
    expected = definitions.subset_scores(name, *shifted, subsets[some], standardize=standardize)
    assert_close(scores[:, some], expected)


@pytest.mark.parametrize("case", [smooth, tied, outlier, degenerate])
@pytest.mark.parametrize("standardize", [None, "inventory", "subset"])
@pytest.mark.parametrize("name", KERNELS)
def test_direct_kernel(rng, name, standardize, case):
    (x, y), subsets = case(rng), rows(rng, True, count=20)
    scores = rsajax.score_subsets(x, y, subsets, name, standardize_reference=standardize)
    assert_close(scores, definitions.subset_scores(name, x, y, subsets, standardize=standardize))


@pytest.mark.parametrize("size", [23, 24, 61, 62])
def test_rank_sums_do_not_overflow(rng, kernels_used, size):
    """The sizes on either side of each integer limit. Perfect agreement gives the largest sums."""
    y = rng.normal(size=(size + 2, 2))
    x, subsets = np.stack([y, rng.normal(size=y.shape)]), rows(rng, False, len(y), size, 3)
    assert_close(rsajax.score_subsets(x, y, subsets, "rsa"), definitions.subset_scores("rsa", x, y, subsets))
    assert kernels_used == {"rank scan"}


@pytest.mark.parametrize(("rank", "width"), [(None, 20), (2, 2), (3, 5)])
def test_procrustes_projected_or_against_a_wide_reference(rng, kernels_used, rank, width):
    x, y, subsets = outlier(rng)[0], rng.normal(size=(N, width)), rows(rng, True, count=20)
    scores = rsajax.score_subsets(x, y, subsets, rsajax.Procrustes(rank=rank))
    assert_close(scores, definitions.subset_scores("procrustes", x, y, subsets, rank=rank))
    assert kernels_used == {"direct, narrowed"}


@pytest.mark.parametrize("name", KERNELS)
def test_rdms_on_both_sides(rng, kernels_used, name):
    (x, y), subsets = smooth(rng), rows(rng, True)
    sides = rsajax.RDM([pdist(layer) for layer in x]), rsajax.RDM(squareform(pdist(y)))
    scores = rsajax.score_subsets(*sides, subsets, name)
    assert_close(scores[:, :30], definitions.subset_scores(name, x, y, subsets[:30]))


def test_a_zero_row_spoils_only_its_own_cosine_subsets(rng, kernels_used):
    (x, y), subsets = smooth(rng), rows(rng, False)
    expected = definitions.subset_scores("rsa", x, y, subsets, distance=("cosine", "euclidean"))
    x[1, 4] = 0
    expected[1, (subsets == 4).any(axis=1)] = np.nan
    assert_close(rsajax.score_subsets(x, y, subsets, rsajax.RSA(distance=("cosine", "euclidean"))), expected)


@pytest.mark.parametrize("case", [smooth, tied])
@pytest.mark.parametrize(
    ("name", "options"), [("rsa", {"statistic": "rho-a"}), ("procrustes", {"angular": True})]
)
def test_options_on_the_fast_kernels(rng, kernels_used, name, options, case):
    (x, y), subsets = case(rng), rows(rng, case is tied)
    measure = {"rsa": rsajax.RSA, "procrustes": rsajax.Procrustes}[name](**options)
    scores = rsajax.score_subsets(x, y, subsets, measure)[:, :40]
    expected = definitions.subset_scores(name, x, y, subsets[:40], **options)
    assert_close(np.cos(scores), np.cos(expected))  # the definition's arccosine is the less exact, near 0
    assert kernels_used == {KERNELS[name]}


@pytest.mark.parametrize("distance", ["cityblock", "correlation"])
def test_other_distances_of_a_reference_standardised_in_each_subset(rng, kernels_used, distance):
    x, y, subsets = smooth(rng)[0], rng.normal(size=(N, 10)), rows(rng, False)
    scores = rsajax.score_subsets(
        x, y, subsets, rsajax.RSA(distance=distance), standardize_reference="subset"
    )
    assert_close(
        scores[:, :30],
        definitions.subset_scores("rsa", x, y, subsets[:30], standardize="subset", distance=distance),
    )
    assert kernels_used == {"rank scan"}


@pytest.mark.parametrize("name", KERNELS)
def test_small_integer_types(rng, kernels_used, name):
    x, y = (rng.integers(256, size=side.shape).astype(np.uint8) for side in smooth(rng))
    subsets = rows(rng, False).astype(np.uint8)
    expected = definitions.subset_scores(name, x.astype(float), y.astype(float), subsets[:30])
    assert_close(rsajax.score_subsets(x, y, subsets, name)[:, :30], expected)


@pytest.mark.parametrize(("name", "width"), [*((name, 2) for name in KERNELS), ("procrustes", 20)])
@pytest.mark.parametrize("standardize", ["inventory", "subset"])
def test_an_undefined_condition_spoils_only_its_subsets(rng, kernels_used, name, width, standardize):
    x, y, subsets = smooth(rng)[0], rng.normal(size=(N, width)), rows(rng, False)
    whole = ~(subsets == N - 1).any(axis=1)
    expected = np.full((LAYERS, COUNT), np.nan)
    expected[:, whole] = definitions.subset_scores(
        name, x[:, :-1], y[:-1], subsets[whole], standardize=standardize
    )
    x[1, 0, 3], y[-1, 0] = np.inf, np.nan
    expected[1, (subsets == 0).any(axis=1)] = np.nan
    scores = rsajax.score_subsets(
        x, y, subsets, name, standardize_reference=standardize, nan_policy="propagate"
    )
    assert_close(scores, expected)


def test_many_decompositions_on_several_threads_do_not_deadlock(rng):
    x, y = rng.normal(size=(2, 2, 42, 40))
    subsets = rows(rng, False, 42, 40, 2000)
    scores = rsajax.score_subsets(x, y[0], subsets, rsajax.Procrustes(rank=3))
    assert_close(scores[:, -3:], definitions.subset_scores("procrustes", x, y[0], subsets[-3:], rank=3))


@pytest.mark.parametrize("name", KERNELS)
def test_fast_kernels_run_under_jit_in_float32(rng, kernels_used, name):
    (x, y), subsets = smooth(rng), rows(rng, False)

    def score(x, y, subsets):
        return rsajax.score_subsets(x, y, subsets, name, standardize_reference="subset")

    assert_close(jax.jit(score)(x, y, subsets), score(x, y, subsets), 1e-4)
    assert kernels_used == {KERNELS[name]}
