"""The labelled sweep, from each kind of input."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from rsajax.engine import _loop, _request
from rsajax.sampling._random import random_table, seed_words
from tests import definitions
from tests.definitions import assert_close

LABELS = np.array(list("abcdefg"))
_rng = np.random.default_rng(0)
X, Y = _rng.normal(size=(2, 7, 5)), _rng.normal(size=(7, 2))
CODES = _rng.permutation(np.repeat(np.arange(7), [3, 4, 5, 6, 7, 8, 9]))
TOKENS_X = X[:, CODES] + _rng.normal(size=(2, len(CODES), 5))
TOKENS_Y = 1000 + 200 * Y[CODES] + 50 * _rng.normal(size=(len(CODES), 2))


def sweep(systems=None, reference=Y, **options):
    options = {"measures": ["cka"], "sizes": [4], "subsets": 6} | options
    return rsajax.sweep({"x": X} if systems is None else systems, reference, **options)


def scores(result):
    return result.to_frame()["score"].to_numpy()


def test_every_score_of_a_sweep_over_arrays():
    layers = {"narrow": X[1, :, :3], "wide": X[0]}
    references = {"near": Y, "far": Y[::-1]}
    result = sweep({"stack": X, "named": layers}, references, measures=None)
    frame = result.to_frame()
    assert list(frame) == [
        "system",
        "layer",
        "reference",
        "measure",
        "n_conditions",
        "subset",
        "draw",
        "score",
    ]
    assert len(frame) == 4 * 2 * 3 * (6 + 1)
    assert result.subsets(4).tolist() == rsajax.sample_subsets(7, size=4, count=6, seed=0).tolist()
    layers |= {"0": X[0], "1": X[1]}
    for row in frame.itertuples():
        rows = result.subsets(row.n_conditions)[row.subset]
        expected = definitions.subset_score(row.measure, layers[row.layer], references[row.reference], rows)
        assert_close(row.score, expected)


def test_every_draw_of_the_vowel_protocol():
    result = sweep(
        {"x": rsajax.Tokens(TOKENS_X, LABELS[CODES])},
        rsajax.Tokens(TOKENS_Y, LABELS[CODES]),
        measures=rsajax.speech.MEASURES,
        protocol=rsajax.Protocol(**vars(rsajax.speech.PROTOCOL) | {"min_tokens": 4}),
        resample=rsajax.Bootstrap(3),
    )
    assert result.settings["left_out"] == {"a": "3 tokens, under 4"}
    counts, order = np.bincount(CODES)[1:], np.argsort(TOKENS_Y[:, 0])
    words = [
        random_table(seed_words(0), {f"tokens/{k}": n}, range(4))
        for k, n in zip(LABELS[1:], counts, strict=True)
    ]
    for row in result.to_frame().itertuples():
        taken = [order[CODES[order] == code] for code in range(1, 7)]
        if row.draw:
            taken = [pool[drawn[row.draw] % len(pool)] for pool, drawn in zip(taken, words, strict=True)]
        x = np.array([TOKENS_X[row.layer, tokens].mean(axis=0) for tokens in taken])
        hertz = np.array([np.median(TOKENS_Y[tokens], axis=0) for tokens in taken])
        y = 26.81 * hertz / (1960 + hertz) - 0.53
        rows = np.searchsorted(LABELS[1:], result.subsets(row.n_conditions)[row.subset])
        expected = definitions.subset_score(row.measure, x, y, rows, "subset", ("cosine", "euclidean"))
        assert_close(row.score, expected)


def test_draws_are_known_and_uniform():
    first, second = np.split(
        random_table(seed_words(0), {"tokens/a": 4, "tokens/b": 4}, range(2000)) % 4, 2, axis=1
    )
    assert first[1:3].tolist() == [[0, 2, 2, 1], [3, 3, 3, 0]]
    assert np.bincount((4 * first + second).ravel()) / first.size == pytest.approx([1 / 16] * 16, abs=0.01)


def test_batching_and_more_draws_change_no_score(monkeypatch):
    sides = {"x": rsajax.Tokens(TOKENS_X, CODES)}, rsajax.Tokens(TOKENS_Y, CODES)
    few = sweep(*sides, resample=rsajax.Bootstrap(2))
    monkeypatch.setattr(_loop, "BATCH_VALUES", 1)
    monkeypatch.setattr(_request, "BATCH_VALUES", 1)
    more = sweep(*sides, resample=rsajax.Bootstrap(4)).to_frame()
    assert_close(more["score"][more["draw"] <= 2], scores(few), 1e-13)


def test_labelled_inputs_match_by_label_in_any_order(rng):
    order = rng.permutation(7)
    x, y = pd.DataFrame(X[0], index=LABELS), pd.DataFrame(Y, index=LABELS)
    expected = scores(sweep({"x": X[0]}))
    tokens = rsajax.Tokens(np.repeat(Y[order], 2, axis=0), np.repeat(LABELS[order], 2))
    for reference in (y.iloc[order], rsajax.RDM(pdist(Y[order]), LABELS[order]), tokens):
        assert_close(scores(sweep({"x": x.iloc[::-1]}, reference)), expected)


def test_conditions_that_a_side_lacks_are_left_out_aloud():
    with pytest.warns(UserWarning, match=r"'g' \(not in the reference\)"):
        result = sweep({"x": pd.DataFrame(X[0], index=LABELS)}, pd.DataFrame(Y, index=LABELS)[:6], sizes=[])
    assert_close(scores(result), [definitions.cka(X[0, :6], Y[:6])])


def test_all_subsets_and_named_inventories():
    result = sweep({"x": X[0]}, subsets="all", inventories={"corners": [6, 0, 3, 2]})
    subsets = [*map(list, combinations(range(7), 4)), [6, 0, 3, 2]]
    assert result.subsets(4).tolist() == subsets
    frame = result.to_frame().query("n_conditions == 4")
    assert_close(frame["score"], definitions.subset_scores("cka", X[:1], Y, subsets)[0])
    assert frame["inventory"].dropna().to_dict() == {35: "corners"}


def test_a_best_layer_that_cannot_be_chosen_is_announced():
    result = sweep(reference=np.where(np.arange(7)[:, None], Y, np.nan), nan_policy="propagate")
    with pytest.warns(UserWarning, match="its first is given"):
        assert set(result.scores()["layer"]) == {0}


def test_an_rdm_defaults_to_rsa_alone():
    assert set(sweep(reference=rsajax.RDM(pdist(Y)), measures=None).summary()["measure"]) == {"rsa"}


def test_sizes_too_small_for_a_projection_are_counted_as_undefined():
    summary = sweep({"x": X[0]}, measures={"p": rsajax.Procrustes(rank=4)}).summary()
    assert summary[["n_conditions", "count", "undefined"]].to_numpy().tolist() == [[4, 6, 6], [7, 1, 0]]


def test_models_against_brains_over_subsets_of_92_images(rdm92, kernels_used):
    models, brains = ({name: rsajax.RDM(square) for name, square in side.items()} for side in rdm92)
    result = rsajax.sweep(models, brains, sizes=[12], subsets=200)
    frame = result.to_frame()
    assert len(frame) == 8 * 8 * 201
    assert kernels_used - {"direct", "definition"}
    for row in frame[frame["subset"] < 5].itertuples():
        rows = result.subsets(row.n_conditions)[row.subset]
        squares = rdm92[0][row.system], rdm92[1][row.reference]
        distances = (squareform(square[np.ix_(rows, rows)], checks=False) for square in squares)
        assert_close(row.score, definitions.spearman(*distances))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": Y[:6]}, "system 'x' has 7 conditions and the reference has 6 rows"),
        ({"reference": np.where(Y > 1, np.inf, Y)}, "the reference has a non-finite value, inf, at row"),
        ({"systems": {"x": rsajax.Tokens(np.full((7, 2), np.nan), range(7))}}, "system 'x' has a non-finite"),
        ({"systems": {"x": rsajax.Tokens(TOKENS_X, LABELS[CODES])}}, "label its rows"),
        ({"systems": {"x": pd.DataFrame(X[0], index=list("aabcdef"))}}, "repeats the labels 'a'"),
        ({"systems": {"x": X[None]}}, "a sweep takes one"),
        ({"systems": {}}, "at least one system"),
        ({"sizes": [8]}, "size 8 is above the inventory of 7 conditions"),
        ({"sizes": [2]}, "size must be a whole number of at least 3"),
        ({"subsets": "every"}, 'a number or "all"'),
        ({"subsets": 10**10}, "more than the 2..32 that can be sampled"),
        ({"measures": ["ckaa"]}, "unknown measure 'ckaa'"),
        ({"inventories": {"mine": [0, 1, 9]}}, "'mine' names 9, which is not a condition"),
        ({"resample": rsajax.Bootstrap(5)}, "one row for each"),
        ({"resample": 5}, "an rsajax.Bootstrap"),
        (
            {"protocol": rsajax.Protocol(reference_transform=np.log)},
            "after reference_transform, has a non-fin",
        ),
        ({"reference": rsajax.RDM(pdist(Y)), "protocol": rsajax.speech.PROTOCOL}, "is an RDM"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        sweep(**change)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rsajax.Protocol(aggregate="mode"), "unknown aggregate 'mode'"),
        (lambda: rsajax.Protocol(standardize_reference=True), "unknown standardize_reference"),
        (lambda: rsajax.Protocol(reference_transform="bark"), "must be a function"),
        (lambda: rsajax.Bootstrap(0), "draws must be"),
        (lambda: rsajax.Bootstrap(5, over="rows"), "unknown value of over 'rows'"),
        (lambda: rsajax.Tokens(Y, LABELS[:6]), "7 tokens but 6 labels"),
        (lambda: rsajax.Tokens(Y, [*LABELS[:6], None]), "label of row 6 is missing"),
    ],
)
def test_bad_options_are_refused_when_made(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_too_many_draws_of_many_conditions_are_refused_before_any_work(rng):
    x, y = rng.normal(size=(2, 5000, 3))
    with pytest.raises(ValueError, match=r"1,000,000 draws of 5,000 conditions compare .* pairs.*the limit"):
        rsajax.sweep({"a": np.stack([x] * 4)}, y, resample=rsajax.Bootstrap(10**6, over="conditions"))


@pytest.mark.parametrize("as_references", [False, True])
def test_a_stack_read_in_blocks_scores_and_fails_as_its_layers_do(rng, monkeypatch, as_references):
    monkeypatch.setattr("rsajax.engine._stored.BLOCK_VALUES", 3 * 8 * 8)
    stack, y = rng.normal(size=(7, 8, 3)).astype(np.float32), rng.normal(size=(8, 2))
    other = pd.DataFrame(y, index=list("hgfedcba"))  # so that the stack's rows are put in another order

    def scores(**options):
        sides = (other, stack) if as_references else (stack, other)
        return rsajax.sweep(*sides, measures="cka", **options).to_frame()["score"]

    expected = np.array([definitions.cka(layer.astype(float), y) for layer in stack])
    assert_close(scores(), expected)
    stack[4, 1, 2] = np.nan
    with pytest.raises(ValueError, match="layer 4, has a non-finite value, nan, at row 1"):
        scores()
    assert_close(scores(nan_policy="propagate"), np.where(np.arange(7) == 4, np.nan, expected))
