"""Each compiled kernel against the definitions. Most cases share one shape, since compiling is slow."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from rsajax.backends._seam import Rows
from rsajax.backends.xla import _kernels, _plan
from rsajax.engine._request import request_of
from rsajax.measures._side import Points
from rsajax.sampling._random import seed_words
from rsajax.sampling._tables import make_tables
from tests import definitions
from tests.backends.sides import COUNT, LAYERS, N, degenerate, offset, outlier, rows, smooth, tied
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("xla")
KERNELS = {
    "rank scan": "rsa",
    "rank bits": "rsa",
    "rank copies": "rsa",
    "CKA pair products": "cka",
    "CKA dense products": "cka",
    "Procrustes pair products": "procrustes",
    "Procrustes dense products": "procrustes",
}
RANK_KERNELS = [kernel for kernel, name in KERNELS.items() if name == "rsa"]


@pytest.fixture
def force(monkeypatch, kernels_used):
    """Choose a kernel by name, whatever it costs and whichever platform it is for, and check that it ran."""
    wanted = set()

    def choose(name):
        wanted.add(name)
        platform = "gpu" if name in ("rank bits", "rank copies") or "dense" in name else "cpu"
        monkeypatch.setattr(_kernels, "KERNELS", [k for k in _kernels.KERNELS if k.name == name])
        monkeypatch.setattr(jax, "default_backend", lambda: platform)
        monkeypatch.setattr(_plan, "CPU_BLOCK", 136)
        monkeypatch.setattr(_plan, "ACCELERATOR_BLOCK", 136)

    yield choose
    assert kernels_used == wanted


@pytest.mark.parametrize("case", [smooth, tied, offset, outlier, degenerate])
@pytest.mark.parametrize("repeats", [False, True], ids=["distinct", "repeats"])
@pytest.mark.parametrize("standardize", [None, "inventory", "subset"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_fast_kernels(rng, force, kernel, standardize, repeats, case):
    repeats &= kernel != "rank bits"
    force(kernel)
    (x, y), subsets, name = case(rng), rows(rng, repeats), KERNELS[kernel]
    scores = rsajax.score_subsets(x, y, subsets, name, standardize_reference=standardize)
    some = np.r_[0:14, COUNT - 6 : COUNT]
    shifted = (x - 2**24, y - 2**24) if case is offset else (x, y)
    expected = definitions.subset_scores(name, *shifted, subsets[some], standardize=standardize)
    assert_close(scores[:, some], expected)


@pytest.mark.parametrize("case", [smooth, tied, outlier, degenerate])
@pytest.mark.parametrize("standardize", [None, "inventory", "subset"])
@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
@pytest.mark.sampled(2)
def test_direct_kernel(rng, name, standardize, case):
    (x, y), subsets = case(rng), rows(rng, True, count=20)
    scores = rsajax.score_subsets(x, y, subsets, name, standardize_reference=standardize)
    assert_close(scores, definitions.subset_scores(name, x, y, subsets, standardize=standardize))


@pytest.mark.parametrize(
    ("kernel", "n", "size"),
    [
        ("rank scan", 36, 34),
        *(("rank copies", size + 1, size) for size in (23, 34, 363)),
        ("CKA pair products", 30, 22),
        ("CKA row sums", 500, 22),
        ("CKA dense row sums", 30, 22),
        ("Procrustes pair products", 30, 22),
    ],
)
def test_large_subsets(rng, force, quick_compiles, kernel, n, size):
    """Past each limit of an integer type or of unrolling. Perfect agreement gives the largest sums."""
    force(kernel)
    y = rng.normal(size=(n, 2))
    x, name = np.stack([y, rng.normal(size=y.shape), y > 1]), KERNELS.get(kernel, "cka")
    heaped = np.r_[np.arange(size - 2) % 2, 2, 3]  # as many copies of one pair as can be
    for subsets in (rows(rng, False, n, size, 2), np.stack([heaped, rng.integers(n, size=size)])):
        assert_close(
            rsajax.score_subsets(x, y, subsets, name), definitions.subset_scores(name, x, y, subsets)
        )


@pytest.mark.parametrize("case", [smooth, tied, outlier, degenerate])
@pytest.mark.parametrize("kernel", ["CKA row sums", "CKA dense row sums"])
def test_row_sums(rng, force, monkeypatch, kernel, case):
    force(kernel)
    monkeypatch.setattr("rsajax.backends.xla._kernels._row_sums.UNROLLED", 0)
    (x, y), subsets = case(rng), rows(rng, True, count=40)
    expected = definitions.subset_scores("cka", x, y, subsets)
    x[2, 3], expected[2, (subsets == 3).any(axis=1)] = np.nan, np.nan
    assert_close(rsajax.score_subsets(x, y, subsets, "cka", nan_policy="propagate"), expected)


@pytest.mark.parametrize("case", [smooth, outlier, degenerate])
@pytest.mark.parametrize("rank", [2, 3])
def test_top_components(rng, force, quick_compiles, rank, case):
    force("top components")
    (x, y), subsets = case(rng), rows(rng, True, count=40)
    scores = rsajax.score_subsets(x, y, subsets, rsajax.Procrustes(rank=rank), standardize_reference="subset")
    assert_close(
        scores, definitions.subset_scores("procrustes", x, y, subsets, standardize="subset", rank=rank)
    )


@pytest.mark.parametrize(("rank", "width"), [(None, 20), (3, 5)])
def test_procrustes_against_a_wide_reference(rng, force, quick_compiles, rank, width):
    force("direct, narrowed")
    x, y, subsets = outlier(rng)[0], rng.normal(size=(N, width)), rows(rng, True, count=20)
    scores = rsajax.score_subsets(x, y, subsets, rsajax.Procrustes(rank=rank))
    assert_close(scores, definitions.subset_scores("procrustes", x, y, subsets, rank=rank))


@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
def test_rdms_on_both_sides(rng, kernels_used, name):
    (x, y), subsets = smooth(rng), rows(rng, True)
    sides = rsajax.RDM([pdist(layer) for layer in x]), rsajax.RDM(squareform(pdist(y)))
    scores = rsajax.score_subsets(*sides, subsets, name)
    assert_close(scores[:, :30], definitions.subset_scores(name, x, y, subsets[:30]))


@pytest.mark.parametrize("kernel", RANK_KERNELS)
def test_a_zero_row_spoils_only_its_own_cosine_subsets(rng, force, kernel):
    force(kernel)
    (x, y), subsets, distance = smooth(rng), rows(rng, False), ("cosine", "euclidean")
    expected = definitions.subset_scores("rsa", x, y, subsets, distance=distance)
    x[1, 4] = 0
    expected[1, (subsets == 4).any(axis=1)] = np.nan
    assert_close(rsajax.score_subsets(x, y, subsets, rsajax.RSA(distance=distance)), expected)


@pytest.mark.parametrize("case", [smooth, tied])
@pytest.mark.parametrize("kernel", [*RANK_KERNELS, "Procrustes pair products"])
def test_rho_a_and_angles(rng, force, quick_compiles, kernel, case):
    force(kernel)
    (x, y), subsets, name = case(rng), rows(rng, case is tied and kernel != "rank bits"), KERNELS[kernel]
    kind, options = (
        (rsajax.RSA, {"statistic": "rho-a"}) if name == "rsa" else (rsajax.Procrustes, {"angular": True})
    )
    scores = rsajax.score_subsets(x, y, subsets, kind(**options))[:, :40]
    expected = definitions.subset_scores(name, x, y, subsets[:40], **options)
    exact = np.asarray if name == "rsa" else np.cos  # near 0 the definition's arccosine is the less exact
    assert_close(exact(scores), exact(expected))


@pytest.mark.parametrize("distance", ["cityblock", "correlation"])
def test_other_distances_of_a_reference_standardised_in_each_subset(rng, force, quick_compiles, distance):
    force("rank copies")
    x, y, subsets = smooth(rng)[0], rng.normal(size=(N, 10)), rows(rng, False, count=30)
    scores = rsajax.score_subsets(
        x, y, subsets, rsajax.RSA(distance=distance), standardize_reference="subset"
    )
    assert_close(
        scores, definitions.subset_scores("rsa", x, y, subsets, standardize="subset", distance=distance)
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_small_integer_types(rng, force, quick_compiles, kernel):
    force(kernel)
    x, y = (rng.integers(256, size=side.shape).astype(np.uint8) for side in smooth(rng))
    subsets, name = rows(rng, False).astype(np.uint8), KERNELS[kernel]
    expected = definitions.subset_scores(name, x.astype(float), y.astype(float), subsets[:30])
    assert_close(rsajax.score_subsets(x, y, subsets, name)[:, :30], expected)


@pytest.mark.parametrize(
    ("kernel", "standardize"),
    [
        *((kernel, "subset") for kernel in KERNELS),
        ("direct, narrowed", "inventory"),
    ],
)
def test_an_undefined_condition_spoils_only_its_subsets(rng, force, quick_compiles, kernel, standardize):
    force(kernel)
    x, y = smooth(rng)[0], rng.normal(size=(N, 2 if kernel in KERNELS else 20))
    subsets, name = rows(rng, False), KERNELS.get(kernel, "procrustes")
    whole, expected = ~(subsets == N - 1).any(axis=1), np.full((LAYERS, COUNT), np.nan)
    expected[:, whole] = definitions.subset_scores(
        name, x[:, :-1], y[:-1], subsets[whole], standardize=standardize
    )
    x[1, 0, 3], y[-1, 0] = np.inf, np.nan
    expected[1, (subsets == 0).any(axis=1)] = np.nan
    scores = rsajax.score_subsets(
        x, y, subsets, name, standardize_reference=standardize, nan_policy="propagate"
    )
    assert_close(scores, expected)


@pytest.mark.parametrize("far", [1e77, 1e78, 1e150, 1e300])
@pytest.mark.parametrize("kernel", [*KERNELS, "CKA row sums", "CKA dense row sums"])
def test_a_far_row_changes_no_subset_without_it(rng, force, monkeypatch, kernel, far):
    force(kernel)
    monkeypatch.setattr("rsajax.backends.xla._kernels._row_sums.UNROLLED", 0)
    (x, y), subsets, name = smooth(rng), rows(rng, False, N - 1), KERNELS.get(kernel, "cka")
    expected = definitions.subset_scores(name, x, y, subsets[:20])
    x[:, -1], y[-1] = far, far
    assert_close(rsajax.score_subsets(x, y, subsets, name)[:, :20], expected)


def test_many_decompositions_on_several_threads_do_not_deadlock(rng):
    x, y = rng.normal(size=(2, 2, 42, 40))
    subsets = rows(rng, False, 42, 40, 1000)
    scores = rsajax.score_subsets(x, y[0], subsets, rsajax.Procrustes(rank=3))
    assert_close(scores[:, -3:], definitions.subset_scores("procrustes", x, y[0], subsets[-3:], rank=3))


@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "rank bits"])
def test_fast_kernels_run_under_jit_in_float32(rng, force, quick_compiles, kernel):
    force(kernel)
    (x, y), subsets, name = smooth(rng), rows(rng, False, count=30), KERNELS[kernel]
    scores = jax.jit(partial(rsajax.score_subsets, measure=name, standardize_reference="subset"))(
        x, y, subsets
    )
    assert_close(scores, definitions.subset_scores(name, x, y, subsets, standardize="subset"), 1e-4)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    ("kernel", "n", "slots", "standardize"),
    [
        ("CKA pair products", 12, 7, "subset"),
        ("rank scan", 12, 7, "subset"),
        ("CKA pair products", 30, 22, "subset"),
        ("CKA row sums", 60, 22, None),
        ("CKA dense row sums", 30, 22, None),
        ("Procrustes pair products", 12, 7, "subset"),
        ("top components", 12, 7, None),
    ],
)
def test_sizes_that_share_a_program(rng, force, quick_compiles, kernel, n, slots, standardize):
    force(kernel)
    x, y = rng.normal(size=(2, n, 6)), rng.normal(size=(n, 2))
    name, options = (
        KERNELS.get(kernel, "cka" if "CKA" in kernel else "procrustes"),
        {"rank": 2} if "top" in kernel else {},
    )
    measure = {"rsa": rsajax.RSA, "cka": rsajax.CKA, "procrustes": rsajax.Procrustes}[name](**options)
    request = request_of(measure, [Points(layer[None]) for layer in x], [Points(y[None])], standardize)
    plan = {"all": False, "counts": [[4, 9], [slots, 9]], "inventories": {}}
    table = make_tables(plan, n, seed_words(0))["subsets-4"]
    scores = request.scorer(Rows(4, 9, table.rows, table.recipe)).scores(0, 9)[0, 0]
    assert_close(
        scores, definitions.subset_scores(name, x, y, table.rows(0, 9), standardize=standardize, **options)
    )


def test_unsure_scores_under_jit_are_settled_whether_few_or_many(rng, force, quick_compiles):
    """A subset is unsure unless it holds one of the conditions that lie off a line."""
    force("Procrustes pair products")
    y, subsets = rng.normal(size=(N, 2)), rows(rng, False, count=200)
    score = jax.jit(lambda x: rsajax.score_subsets(x, y, subsets, "procrustes"))
    for on_the_line in (subsets[7], np.arange(N)):
        x = rng.normal(size=(1, N, 3))
        x[0, on_the_line, 1:] = 0
        with jax.enable_x64(True):
            assert_close(np.asarray(score(x)), definitions.subset_scores("procrustes", x, y, subsets))
