"""One rule for listed subsets at every entry point, and one grammar of inputs. The data are synthetic."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
N = 12
_rng = np.random.default_rng(2)
X = _rng.normal(size=(N, 5))
Y = X[:, :2] + _rng.normal(size=(N, 2))
ORDER, NAMES = _rng.permutation(N), np.array(list("abcdefghijkl"))
ROWS = np.array([[0, 1, 2, 3, 4], [7, 2, 11, 5, 9]])


def frames(labels):
    """Row k of X and of Y has label k, but neither lists its rows in that order."""
    return pd.DataFrame(X, labels).iloc[ORDER], pd.DataFrame(Y, labels).iloc[::-1]


def expected(rows):
    return [definitions.rsa(X[row], Y[row]) for row in rows]


LISTING = {
    "score_subsets": lambda x, y, subsets, **more: rsajax.score_subsets(x, y, subsets, "rsa", **more).mean(),
    "sweep": lambda x, y, subsets, **more: (
        rsajax.sweep(x, y, measures="rsa", subsets=subsets, **more).scores()["score"].iloc[1]
    ),
    "summaries": lambda x, y, subsets, **more: (
        rsajax.sweep(x, y, measures="rsa", subsets=subsets, keep=False, **more).scores()["score"].iloc[1]
    ),
    "pairwise": lambda x, y, subsets, **more: rsajax.pairwise(x, y, "rsa", subsets=subsets, **more)[
        "mean"
    ].iloc[0, 0],
    "noise_ceiling": lambda x, y, subsets, **more: rsajax.noise_ceiling(
        [x, y], subsets=subsets, **more
    ).lower.mean(),
}
each_entry_point = pytest.mark.parametrize("score", LISTING.values(), ids=LISTING)


@each_entry_point
@pytest.mark.parametrize("labels", [np.arange(N), np.arange(N) + 1, np.arange(N).astype(str), NAMES])
def test_a_results_subsets_give_its_scores_whatever_the_labels(score, labels):
    x, y = frames(labels)
    result = rsajax.sweep(x, y, measures="rsa", sizes=[8], subsets=20)
    assert_close(score(x, y, result.subsets(8)[:9]), result.to_frame()["score"][:9].mean())


@each_entry_point
def test_text_is_labels_and_other_numbers_are_positions_in_the_first_input(score):
    x, y = frames(NAMES)
    assert_close(score(x, y, NAMES[ROWS].tolist()), np.mean(expected(ROWS)))
    assert_close(score(x, y, ROWS), np.mean(expected(ORDER[ROWS])))
    assert_close(score(*frames(np.arange(N) + 100), ROWS + 100), np.mean(expected(ROWS)))
    assert_close(score(X, Y, ROWS), np.mean(expected(ROWS)))
    with pytest.raises(ValueError, match="subsets name 'z', which are not conditions"):
        score(x, y, [["a", "b", "z"]])


@each_entry_point
def test_numbers_that_may_be_either_are_refused_until_the_caller_says_which(score):
    x, y = frames(np.arange(N))
    assert_close(score(x, y, ROWS, by="label"), np.mean(expected(ROWS)))
    assert_close(score(x, y, ROWS, by="position"), np.mean(expected(ORDER[ROWS])))
    if score is LISTING["noise_ceiling"]:  # which has always taken labels
        assert_close(score(x, y, ROWS), np.mean(expected(ROWS)))
        return
    with pytest.raises(
        ValueError, match=f"the labels 0, 1, 2, 3, 4, or the positions of the labels {ORDER[0]},"
    ):
        score(x, y, ROWS)


def test_what_is_computed_from_labels_is_no_longer_taken_for_labels():
    x, y = frames(np.arange(N) + 1)
    subsets = rsajax.sweep(x, y, sizes=[4], subsets=3).subsets(4)
    assert type(subsets - 1) is type(np.searchsorted(np.arange(N), subsets)) is np.ndarray


def test_traced_subsets_are_positions_only_where_that_is_clear():
    x, y = frames(np.arange(N))
    with pytest.raises(ValueError, match='by="position"'):
        jax.jit(lambda rows: rsajax.score_subsets(x, y, rows, "rsa"))(ROWS)
    found = jax.jit(lambda rows: rsajax.score_subsets(x, y, rows, "rsa", by="position"))(ROWS)
    assert_close(found, expected(ORDER[ROWS]), 1e-6)


def test_labels_survive_conditions_that_are_left_out_and_positions_do_not():
    x, y = frames(NAMES)
    with pytest.warns(UserWarning, match="left out"):
        assert_close(rsajax.score_subsets(x, y.drop("k"), NAMES[ROWS], "rsa"), expected(ROWS))
    with pytest.raises(ValueError, match="only one of x and y has the labels 'k'"):
        rsajax.score_subsets(x, y.drop("k"), ROWS[:1], "rsa")
    with (
        pytest.warns(UserWarning, match="left out"),
        pytest.raises(ValueError, match="positions are unclear"),
    ):
        rsajax.sweep(x, y.drop("k"), subsets=ROWS[:1])


def test_a_sweep_keeps_the_subsets_that_it_was_given(tmp_path, each_backend):
    for rows in (ROWS, ROWS[::-1]):  # the second must not meet the first's scores
        rsajax.sweep(*frames(NAMES), measures="rsa", subsets=NAMES[rows], out=tmp_path)
        result = rsajax.load_result(tmp_path)
        assert result.subsets(5).tolist() == NAMES[rows].tolist()
        assert_close(result.to_frame()["score"][:2], expected(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsets": [[0, 1, 1, 2]]}, "row 0 of subsets repeats a condition"),
        ({"subsets": ROWS, "sizes": [4]}, "have the size 5"),
        ({"subsets": [np.arange(N)]}, "whole inventory"),
        ({"subsets": [[0, 1, 2], [0, 1]]}, "one size"),
        ({"measures": [rsajax.CKA(), rsajax.CKA()]}, "two measures are named 'cka'"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        rsajax.sweep(X, Y, **options)


def test_measures_without_names_get_their_own():
    result = rsajax.sweep(X, Y, measures=[rsajax.CKA(), rsajax.CKA(debiased=True), "bures"])
    assert result.scores()["measure"].tolist() == ["cka", "CKA(debiased=True)", "bures"]


def test_layers_of_other_widths_are_a_leading_axis_and_are_paired_by_name():
    layers = {"wide": X, "narrow": X[:, :3]}
    assert_close(rsajax.cka(layers, Y), [definitions.cka(layer, Y) for layer in layers.values()])
    assert_close(rsajax.cka(layers, {"narrow": Y, "wide": X}), [1, definitions.cka(X[:, :3], Y)])
    assert rsajax.score_subsets(layers, np.stack([Y] * 3)[:, None], ROWS, "rsa").shape == (3, 2, 2)
    assert_close(rsajax.rdm(list(layers.values())), [pdist(layer) for layer in layers.values()])
    with pytest.raises(ValueError, match="name different layers"):
        rsajax.cka(layers, {"a": Y, "b": Y})


def test_a_noise_ceiling_leaves_out_all_of_a_persons_sessions(rng):
    sessions, people = Y + rng.normal(size=(5, N, 2)), list("aabbc")
    ceiling = rsajax.noise_ceiling(sessions, "cka", people)
    assert_close(ceiling, rsajax.evaluate(X, sessions, "cka", people, draws=2).ceiling)
    assert ceiling.lower != pytest.approx(rsajax.noise_ceiling(sessions, "cka").lower)
    with pytest.raises(ValueError, match="of different subjects"):
        rsajax.noise_ceiling(sessions, "cka", list("aaaaa"))


def test_an_rdm_is_indexed_by_label():
    square, rdm = squareform(pdist(X)), rsajax.RDM(np.stack([pdist(X), 2 * pdist(X)]), NAMES, squared=True)
    assert_close(rdm["h", "c"], [square[7, 2], 2 * square[7, 2]])
    assert_close(rdm["c", "c"], [0, 0])
    part = rdm[NAMES[ROWS[1]]]
    assert (part.labels, part.squared) == (tuple(NAMES[ROWS[1]]), True)
    assert_close(part.distances[0], pdist(X[ROWS[1]]))
    assert rsajax.RDM(pdist(X), ORDER)[ORDER[0], ORDER[1]] == rsajax.RDM(pdist(X))[0, 1] == square[0, 1]
    for labels, message in [
        (("a", "z"), "no condition 'z'"),
        ("a", "two labels"),
        (NAMES < "e", "two labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            rdm[labels]
