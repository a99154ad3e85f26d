"""The kernels that an accelerator fuses, each against the definitions, on the device at hand."""

from functools import partial

import jax
import numpy as np
import pytest

import rsajax
from rsajax.backends.xla import _scorer
from tests import definitions
from tests.backends.sides import N, degenerate, offset, outlier, rows, smooth, tied
from tests.definitions import assert_close
from tests.measures import cited
from tests.measures.test_functions import svcca

pytestmark = pytest.mark.usefixtures("as_on_an_accelerator", "quick_compiles")


def built_in(name, **options):
    kind = {"rsa": rsajax.RSA, "cka": rsajax.CKA, "procrustes": rsajax.Procrustes}[name]
    return kind(**options), partial(definitions.subset_score, name, **options)


def of_rows(measure, definition, **options):
    return measure, lambda x, y, row: definition(x[row], y[row], **options)


# A kernel, a measure, and its definition for one row. The second group's definitions take any sides and rows.
CITED = [
    ("centred sums", *of_rows(rsajax.DistanceCorrelation(), cited.distance_correlation)),
    ("top eigenvectors", *of_rows(rsajax.SVCCA(rank=2, variance=0.4), svcca, rank=2, variance=0.4)),
    (
        "centred sums",
        *of_rows(rsajax.DistanceCorrelation(debiased=True), cited.distance_correlation, debiased=True),
    ),
    ("top eigenvectors", *of_rows(rsajax.CCA(rank=3), cited.cca, rank=3)),
    ("all eigenvalues", *of_rows(rsajax.Bures(), cited.bures)),
    ("all eigenvalues", *of_rows(rsajax.Bures(normalize=True), cited.bures, normalize=True)),
]
PLAIN = [
    ("centred sums", *built_in("cka", debiased=True)),
    ("all eigenvalues", *built_in("procrustes")),
    ("concordances", *built_in("rsa", statistic="tau-b")),
    ("top eigenvectors", *built_in("procrustes", rank=2)),
    ("concordances", *built_in("rsa", statistic="tau-a")),
    *(
        ("centred sums", *built_in("rsa", statistic=statistic))
        for statistic in ("pearson", "cosine", "whitened-cosine", "whitened-pearson")
    ),
    ("top eigenvectors", *built_in("procrustes", rank=3)),
]


def each(cases):
    return pytest.mark.parametrize(
        ("kernel", "measure", "definition"), cases, ids=[repr(case[1]) for case in cases]
    )


def expected(definition, x, y, subsets):
    return np.array([[definition(layer, y, row) for row in subsets] for layer in x])


def wide(rng, y):
    return np.hstack([y, rng.integers(5, size=(N, 5))])


@pytest.fixture
def redone(monkeypatch):
    """The counts of subsets that were left to the definition."""
    counts, redoing = [], _scorer.Setup.redoing
    monkeypatch.setattr(
        _scorer.Setup, "redoing", lambda setup, count: counts.append(count) or redoing(setup, count)
    )
    return counts


@pytest.mark.sampled(4)
@each(PLAIN)
def test_ties_repeats_outliers_and_missing_values(rng, kernels_used, redone, kernel, measure, definition):
    heaped = [
        [0, 0, 0, 1, 2, 3],
        [1, 0, 0, 0, 0, 2],
        [4, 4, 5, 5, 6, 7],
    ]  # where U-centring and whitening pivot
    subsets = np.vstack([rows(rng, False, count=15), rows(rng, True, count=14), heaped])
    is_debiased = getattr(measure, "debiased", False)
    if is_debiased:  # U-centring leaves only rounding of a flat layer, which the oracle would score
        x, y = smooth(rng)
        x[:, 1:] = x[:, 1:2]
        assert np.isnan(rsajax.score_subsets(x, y, subsets, measure, nan_policy="propagate")).all()
    for case in (smooth, tied, offset, outlier, degenerate)[: 5 - is_debiased]:
        x, y = case(rng)
        y = wide(rng, y) if "eigen" in kernel else y
        shifted = (x - x[:, :1], y - y[0]) if case is offset else (x, y)
        wanted = expected(definition, *shifted, subsets)
        x[2, 3], wanted[2, (subsets == 3).any(axis=1)] = np.nan, np.nan
        # U-centring takes off the outlier's vast distances, and leaves their rounding.
        tolerance = 1e-4 if case is outlier and is_debiased else 1e-10
        assert_close(rsajax.score_subsets(x, y, subsets, measure, nan_policy="propagate"), wanted, tolerance)
        assert case is not smooth or sum(redone) <= 8  # or the kernel itself was hardly tested
    assert kernels_used == {kernel}


@pytest.mark.sampled(6)
@each(CITED)
def test_the_cited_measures_in_any_unit(rng, kernels_used, redone, kernel, measure, definition):
    (x, y), subsets = smooth(rng), rows(rng, False, size=8, count=24)
    wanted = expected(definition, x, y := wide(rng, y), subsets)
    for unit in (1, 1e-60, 1e60):
        scores = rsajax.score_subsets(unit * x, unit * y, subsets, measure)
        assert_close(scores / (unit if measure.bounds is None else 1), wanted)
    assert (kernels_used, sum(redone) <= 6) == ({kernel}, True)


@pytest.mark.full
@each([*CITED, ("rank bits", rsajax.RSA(), None), *PLAIN])
def test_sizes_that_share_a_program_and_a_reference_standardised_in_each(
    rng, monkeypatch, kernels_used, native, kernel, measure, definition
):
    x, y = smooth(rng)
    options = {"measures": {"m": measure}, "sizes": [7, 9], "subsets": 20}
    options |= {"reference": wide(rng, y), "protocol": rsajax.Protocol(standardize_reference="subset")}
    wanted = rsajax.sweep({"a": x}, **options).to_frame()["score"]
    monkeypatch.setenv("RSAJAX_BACKEND", "xla")
    kernels_used.clear()
    assert_close(rsajax.sweep({"a": x}, **options).to_frame()["score"], wanted)
    assert kernel in kernels_used


@pytest.mark.full
@pytest.mark.parametrize(("n", "size"), [(40, 33), (70, 64)])
def test_ranks_of_large_subsets_with_ties(rng, kernels_used, n, size):
    """The reference is ranked by bits too. At size 64, the sums of a perfect agreement pass int32."""
    y, subsets = rng.integers(9, size=(n, 2)).astype(float), rows(rng, False, n, size, 4)
    x = np.stack([y, rng.normal(size=y.shape), y > 4])
    assert_close(rsajax.score_subsets(x, y, subsets, "rsa"), definitions.subset_scores("rsa", x, y, subsets))
    assert kernels_used == {"rank bits"}


def test_under_jit_the_rows_choose_between_bits_and_copies(rng, kernels_used):
    (x, y), score = tied(rng), jax.jit(partial(rsajax.score_subsets, measure="rsa"))
    for subsets in (rows(rng, False, count=20), rows(rng, True, count=20)):
        assert_close(score(x, y, subsets), definitions.subset_scores("rsa", x, y, subsets), 1e-6)
    assert kernels_used == {"rank bits", "rank copies"}


@pytest.mark.full
@each(PLAIN[:2] + PLAIN[3:4])
def test_under_jit_only_a_gradient_gives_up_the_kernel(rng, kernels_used, kernel, measure, definition):
    (x, y), subsets = smooth(rng), rows(rng, False, count=8)
    y, direction = wide(rng, y), rng.normal(size=x.shape)
    score = jax.jit(lambda x: rsajax.score_subsets(x, y, subsets, measure))
    assert_close(score(x), expected(definition, x, y, subsets), 1e-4)
    assert kernels_used == {kernel}
    with jax.enable_x64(True):
        slope = np.vdot(jax.grad(lambda x: score(x).sum())(x), direction)
    ahead, behind = (expected(definition, x + step * direction, y, subsets).sum() for step in (1e-6, -1e-6))
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)
