from itertools import combinations

import jax
import numpy as np
import pytest
from scipy.stats import chisquare

import rsajax
from rsajax.sampling._subsets import enumerate_subsets

pytestmark = pytest.mark.usefixtures("each_backend")


def test_known_draws():
    """Users' seeds must keep giving the same subsets, under any release of JAX."""
    assert rsajax.sample_subsets(28, size=4, count=2, seed=0).tolist() == [[1, 3, 11, 17], [5, 8, 16, 22]]


def test_subsets_are_ascending_uniform_and_independent():
    subsets = rsajax.sample_subsets(7, size=4, count=40_000, seed=1)
    distinct, codes = np.unique(subsets, axis=0, return_inverse=True)
    assert distinct.tolist() == [list(rows) for rows in combinations(range(7), 4)]
    neighbours = codes.reshape(-1, 2) @ [35, 1]
    assert chisquare(np.bincount(neighbours, minlength=35**2)).pvalue > 0.001


def test_only_the_seed_changes_a_draw():
    subsets = rsajax.sample_subsets(28, size=4, count=3000, seed=5)
    with jax.enable_x64(True):
        fewer = rsajax.sample_subsets(28, size=4, count=10, seed=5)
    traced = jax.jit(lambda key: rsajax.sample_subsets(28, size=4, count=10, seed=key))(jax.random.key(5))
    assert fewer.tolist() == traced.tolist() == subsets[:10].tolist()
    assert (rsajax.sample_subsets(28, size=4, count=10, seed=6) != fewer).any()


@pytest.mark.parametrize(("n", "size"), [(3, 3), (9, 4), (70, 68)])
def test_enumeration_is_lexicographic(n, size):
    expected = [list(rows) for rows in combinations(range(n), size)]
    assert enumerate_subsets(n, size, 0, len(expected)).tolist() == expected
    assert (
        enumerate_subsets(n, size, len(expected) // 2, len(expected)).tolist()
        == expected[len(expected) // 2 :]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 9}, "size 9 is above the inventory of 8"),
        ({"size": 2.5}, "size must be a whole number"),
        ({"count": 0}, "count must be"),
        ({"count": 10**12}, "ask for fewer"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        rsajax.sample_subsets(8, **{"size": 4, "count": 2} | change)
