from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import rsajax
from tests.definitions import assert_close


def by_trials(x, labels, speakers, across, metric):
    apart, pairs = cdist(x, x, metric), {}
    for (a, b), (s, t) in product(permutations(np.unique(labels), 2), product(np.unique(speakers), repeat=2)):
        places = (
            np.flatnonzero((labels == label) & (speakers == who)) for label, who in ((a, s), (b, s), (a, t))
        )
        trials = [np.sign(apart[k, j] - apart[k, i]) for i, j, k in product(*places) if i != k]
        if trials and (s != t) == across:
            pairs.setdefault((a, b), []).append((np.mean(trials) + 1) / 2)
    return {pair: np.mean(shares) for pair, shares in pairs.items()}


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("distance", "metric"), [("angular", "cosine"), ("euclidean", "euclidean")])
def test_it_is_the_mean_over_trials_then_speakers_then_pairs(rng, across, distance, metric):
    labels, speakers = rng.choice(list("abcd"), 36, p=[0.4, 0.3, 0.2, 0.1]), rng.integers(3, size=36)
    x = rng.normal(size=(12, 3))[rng.integers(12, size=36)]  # with copies, so that some trials tie
    expected = by_trials(x, labels, speakers, across, metric)
    found = rsajax.abx(rsajax.Tokens({"only": x}, labels, speakers), across=across, distance=distance)
    pairs = found.pairs().set_index(["a", "b"])["score"]
    assert list(pairs.index) == sorted(expected)
    assert_close(pairs, [expected[pair] for pair in pairs.index])
    assert_close(found.scores()["only"], np.mean(list(expected.values())))
    without_b = [share for pair, share in expected.items() if "b" not in pair]
    assert_close(found.scores([list("acd")])["only"], [np.mean(without_b)])


def test_one_speaker_has_no_trials_across_speakers(rng):
    with pytest.raises(ValueError, match="no trial"):
        rsajax.abx(rsajax.Tokens(rng.normal(size=(6, 2)), list("aabbcc")), across=True)
