"""Crossnobis, split halves and noise ceilings, against what they are meant to estimate."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

import rsajax
from tests import definitions
from tests.definitions import assert_close
from tests.variants import N, X, Y

pytestmark = pytest.mark.usefixtures("each_backend", "quick_compiles")

CODES, FOLDS = np.indices((N, 4)).reshape(2, -1)


def test_crossnobis_is_unbiased_where_plain_distances_are_not(rng):
    values = Y[CODES] + 2 * rng.normal(size=(300, len(CODES), 3))
    distances = rsajax.crossnobis(rsajax.Tokens(values, CODES, FOLDS)).distances
    assert distances.min() < 0
    assert abs(np.mean(distances - pdist(Y) ** 2)) < 0.3
    assert np.mean(rsajax.rdm(values.reshape(300, N, 4, 3).mean(axis=2)) ** 2 - pdist(Y) ** 2) > 5


def test_crossnobis_by_layer_under_jit_and_in_a_sweep(rng):
    values = X[CODES] + rng.normal(size=(len(CODES), 12))
    rdm = rsajax.crossnobis(rsajax.Tokens(values, CODES), FOLDS, precision="shrinkage")
    by_fold, (i, j), products = values.reshape(N, 4, 12), np.triu_indices(N, 1), []
    for fold in range(4):
        test, rest = by_fold[:, fold], np.delete(by_fold, fold, axis=1)
        train = rest.mean(axis=1)
        precision = definitions.shrunk_precision((rest - train[:, None]).reshape(-1, 12), 2 * N)
        products.append(np.sum((test[i] - test[j]) @ precision * (train[i] - train[j]), axis=1))
    assert_close(rdm.distances, np.mean(products, axis=0))
    layers = rsajax.crossnobis(rsajax.Tokens({"a": values + 1e6}, CODES), FOLDS, precision="shrinkage")
    traced = jax.jit(lambda x: rsajax.crossnobis(rsajax.Tokens(x, CODES), FOLDS, precision="shrinkage"))(
        values
    )
    assert_close(layers["a"].distances, rdm.distances, 1e-7)
    assert_close(traced.distances, rdm.distances, 1e-3)
    score = rsajax.sweep({"x": layers}, Y, measures=["cka"]).to_frame()["score"][0]
    assert_close(score, definitions.correlate(rdm.distances, pdist(Y) ** 2, "whitened-cosine"), 1e-8)


def test_an_estimated_precision_does_not_inflate_crossnobis(rng):
    noise = rng.normal(size=(100, len(CODES), 40)) @ rng.normal(size=(40, 40))
    means = rsajax.crossnobis(rsajax.Tokens(noise, CODES, FOLDS), precision="shrinkage").distances.mean(
        axis=1
    )
    assert abs(means.mean()) < 3 * means.std() / 10


def test_sorted_categories_are_not_matched_by_position():
    rdm = rsajax.crossnobis(rsajax.Tokens(Y[CODES], np.array(list("ieauoyæøə"))[CODES], FOLDS))
    for compare in (rsajax.rsa, rsajax.sweep):
        with pytest.raises(ValueError, match="label its rows"):
            compare(rdm, Y)


def test_both_halves_are_read_as_references():
    tokens = rsajax.Tokens(np.repeat(1000 + 200 * Y[:, :2], 10, axis=0), np.repeat(range(N), 10))
    table = rsajax.split_half(
        tokens, rsajax.speech.MEASURES["rsa"], splits=2, protocol=rsajax.speech.PROTOCOL
    )
    assert_close(table["mean"], [1])


def test_a_category_in_one_fold_cannot_be_cross_validated():
    rdm = rsajax.crossnobis(rsajax.Tokens(Y[CODES], CODES), np.where(CODES == 0, 0, FOLDS))
    assert_close(rdm.distances, [*[np.nan] * (N - 1), *pdist(Y[1:]) ** 2])


@pytest.mark.parametrize("over", ["tokens", "clusters"])
def test_split_half_of_two_tokens_a_category(over):
    """Only category 0 differs between its tokens, so every split gives the same two halves."""
    hertz, other = 1000 + 200 * Y, 1000 + 200 * Y
    other[0] += 500
    tokens = rsajax.Tokens(np.vstack([hertz, other]), [*range(N)] * 2, np.repeat([0, 1], N))
    protocol = rsajax.Protocol(reference_transform=np.log, standardize_reference="subset")
    row = rsajax.split_half(tokens, "cka", splits=7, over=over, protocol=protocol).iloc[0]
    r = definitions.cka(*(zscore(np.log(half)) for half in (hertz, other)))
    assert_close(row[["count", "min", "max", "spearman_brown"]], [7, r, r, 2 * r / (1 + r)])


def test_spearman_brown_moves_towards_a_replication_without_passing_it(rng):
    truth, codes = rng.normal(size=(30, 20)), np.repeat(np.arange(30), 8)
    studies = truth[codes] + 2 * rng.normal(size=(20, len(codes), 20))
    means = studies.reshape(20, 30, 8, 20).mean(axis=2)
    table = rsajax.split_half(rsajax.Tokens(studies, codes), splits=10)
    replication = rsajax.rsa(means[:10], means[10:]).mean()
    assert table["mean"].mean() + 0.1 < table["spearman_brown"].mean() < replication


@pytest.mark.parametrize("name", ["rsa", "cka", "procrustes"])
def test_the_true_geometry_scores_between_the_ceilings(rng, name):
    truth = rng.normal(size=(30, 3))
    subjects = truth + 0.5 * rng.normal(size=(6, 30, 3))
    lower, upper = rsajax.noise_ceiling(subjects, name)
    assert lower - 0.02 < getattr(rsajax, name)(subjects, truth).mean() < upper


def test_the_ceiling_of_a_subset_pools_within_it(rng):
    subjects, subsets = Y + rng.normal(size=(4, N, 3)), np.array([[0, 3, 4, 6, 8], [7, 1, 2, 5, 0]])
    labels = np.array(list("abcdefghi"))
    named = {str(k): rsajax.RDM(squareform(pdist(y)), labels) for k, y in enumerate(subjects)}
    expected = [rsajax.noise_ceiling(subjects[:, rows]) for rows in subsets]
    assert_close(rsajax.noise_ceiling(named, subsets=labels[subsets]), np.transpose(expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rsajax.crossnobis(Y), "must be rsajax.Tokens"),
        (lambda: rsajax.crossnobis(rsajax.Tokens(Y[CODES], CODES)), "needs each token's fold"),
        (lambda: rsajax.crossnobis(rsajax.Tokens(Y[CODES], CODES), 0 * FOLDS), "not 1 and 9"),
        (lambda: rsajax.crossnobis(rsajax.Tokens(Y[CODES], CODES), [0, 1]), "36 tokens but 2 folds"),
        (lambda: rsajax.shrinkage_precision(rsajax.Tokens(Y, range(N))), "several tokens"),
        (lambda: rsajax.split_half(rsajax.Tokens(Y, range(N))), "one row for each"),
        (lambda: rsajax.noise_ceiling(Y), "at least 2 references"),
        (lambda: rsajax.noise_ceiling([Y, Y], subsets=[[0, 1, 9]]), "name 9, which are not conditions"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
