import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rsajax
from tests import definitions
from tests.chunks import shorten
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
X = np.random.default_rng(0).normal(size=(2, 3, 8, 5))
Y = np.random.default_rng(1).normal(size=(8, 2))
SUBSETS = np.array([[0, 1, 2, 3], [7, 2, 4, 4], [5, 5, 6, 6]])


def test_leading_axes_are_kept():
    scores = rsajax.score_subsets(X, Y, SUBSETS, rsajax.CKA())
    assert type(scores) is np.ndarray
    assert_close(scores, [definitions.subset_scores("cka", layers, Y, SUBSETS) for layers in X])


def test_chunks_and_blocks_change_no_score(monkeypatch, each_backend):
    subsets = rsajax.sample_subsets(8, size=4, count=101)
    whole = rsajax.score_subsets(X, Y, subsets, "cka")
    shorten(monkeypatch, 8)
    assert_close(rsajax.score_subsets(X, Y, subsets, "cka"), whole, 1e-14)


def test_a_function_sees_repeats_as_duplicated_rows():
    scores = rsajax.score_subsets(X[0, 0], Y, SUBSETS, lambda x, y: jnp.sum(x) * jnp.sum(y))
    assert_close(scores, [*(X[0, 0, rows].sum() * Y[rows].sum() for rows in SUBSETS[:2]), np.nan])


def test_a_function_never_goes_stale_and_may_close_over_tracers():
    settings = {}

    def weighted(x, y):
        return settings["weight"] * jnp.sum(x)

    def score(weight):
        settings["weight"] = weight
        return rsajax.score_subsets(X[0, 0], Y, SUBSETS[:1], weighted)[0]

    total = X[0, 0, :4].sum()
    assert_close([score(w) for w in (1.0, 2.0, np.array(3.0), np.array(4.0))], total * np.arange(1, 5))
    assert_close([jax.grad(score)(1.0), jax.jit(score)(2.0)], [total, 2 * total], 1e-5)


def test_sampling_and_scoring_under_one_jit():
    def score(x, key):
        subsets = rsajax.sample_subsets(8, size=4, count=10, seed=key)
        return rsajax.score_subsets(x, Y, subsets, "rsa", standardize_reference="subset")

    assert_close(jax.jit(jax.vmap(score, (0, None)))(X, jax.random.key(3)), score(X, 3), 1e-6)


def test_a_traced_index_out_of_range_is_undefined():
    scores = jax.jit(lambda rows: rsajax.score_subsets(X[0, 0], Y, rows, "cka"))(
        jnp.array([[0, 1, 8], [0, 1, 7], [-1, 1, 2]])
    )
    assert np.isnan(scores).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subsets": [[0, 1, 2], [0, 1, 8]]}, "row 1 of subsets has the index 8, which is out of range"),
        ({"subsets": [[0, 1, -1]]}, "index -1"),
        ({"subsets": [[0.0, 1.0, 2.0]]}, "whole numbers"),
        ({"subsets": [0, 1, 2]}, r"\[count, size\]"),
        ({"subsets": [[0, 1, 2], [0, 1]]}, "one size"),
        ({"y": Y[:7]}, "x has 8 conditions and y has 7"),
        ({"y": X[:, 0]}, "do not broadcast"),
        ({"measure": "rsaa"}, "unknown measure 'rsaa'"),
        ({"measure": rsajax.RSA}, r"pass RSA\(\)"),
        ({"measure": lambda x, y: x}, "must return a scalar"),
        ({"standardize_reference": "all"}, "unknown standardize_reference 'all'"),
        ({"y": rsajax.RDM(np.arange(28)), "standardize_reference": "subset"}, "no coordinates"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        rsajax.score_subsets(**{"x": X, "y": Y, "subsets": SUBSETS, "measure": "rsa"} | change)
