"""Sweeps in which a subset of categories keeps all their tokens, and tables that give every layer."""

import numpy as np
import pandas as pd
import pytest

import rsajax
from rsajax.backends import LargeKernels
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
ITEMS = rsajax.Protocol(aggregate=None)
_rng = np.random.default_rng(0)
LABELS = _rng.permutation(np.repeat(list("abcdef"), [3, 9, 4, 4, 6, 5]))
Y = _rng.normal(size=(31, 3)) + (LABELS[:, None] == np.array(list("abc")))
X = Y @ _rng.normal(size=(2, 3, 5)) + _rng.normal(size=(2, 31, 5))
MEASURES = {
    "cka": (rsajax.CKA(), definitions.cka),
    "debiased": (rsajax.CKA(debiased=True), lambda x, y: definitions.cka(x, y, debiased=True)),
    "rsa": (rsajax.RSA(), definitions.rsa),
    "procrustes": (rsajax.Procrustes(), definitions.procrustes),
    "knn": (rsajax.MutualKNN(k=2), lambda x, y: definitions.mutual_knn(x, y, 2)),
}


def sweep(name="cka", x=X, protocol=ITEMS, **options):
    systems = {"deep": rsajax.Tokens(x, LABELS), "flat": rsajax.Tokens(X[0, :, :2], LABELS)}
    measures = {name: MEASURES[name][0]}
    return rsajax.sweep(systems, rsajax.Tokens(Y, LABELS), measures=measures, protocol=protocol, **options)


def check(result, score, x=X):
    for row in result.to_frame().query("system == 'deep'").itertuples():
        rows = np.isin(LABELS, result.subsets(row.n_conditions)[row.subset])
        assert_close(row.score, score(x[row.layer, rows], Y[rows]), 1e-9)


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("name", MEASURES)
def test_a_subset_is_scored_on_all_its_tokens(monkeypatch, name, shares):
    otherwise = "distances" if shares else "alone"
    monkeypatch.setattr(LargeKernels, "_choice", lambda large, _: "sums" if large._sums else otherwise)
    check(sweep(name, sizes=[3], subsets=4, inventories={"own": list("abde")}), MEASURES[name][1])


@pytest.mark.parametrize("name", ["cka", "debiased"])
def test_a_distant_category_costs_the_others_no_digits(each_backend, name):
    x = X + 1e6 * np.isin(LABELS, list("bef"))[:, None]
    result = sweep(name, x, sizes=[3], subsets="all")
    found = result.to_frame().query("system == 'deep' and layer == 0 and n_conditions == 3")["score"]
    rows, place = np.isin(LABELS, list("acd")), result.subsets(3).tolist().index(list("acd"))
    assert_close(found.iloc[place], MEASURES[name][1](X[0, rows], Y[rows]))


def test_the_reference_is_standardised_over_the_tokens():
    result = sweep(
        protocol=rsajax.Protocol(aggregate=None, standardize_reference="subset"), sizes=[3], subsets=2
    )
    check(result, lambda x, y: definitions.cka(x, definitions.zscored(y, y)))


@pytest.mark.parametrize("over", ["tokens", "conditions"])
def test_sums_give_the_draws_that_the_tokens_themselves_give(monkeypatch, over):
    options = {"sizes": [3], "subsets": 3, "resample": rsajax.Bootstrap(4, over=over)}
    fast = sweep(**options).to_frame()
    monkeypatch.setattr("rsajax.backends.large.MOST_VALUES", 0)
    monkeypatch.setattr(LargeKernels, "_choice", lambda *_: "distances")
    assert_close(fast["score"], sweep(**options).to_frame()["score"])
    assert fast.query("n_conditions == 6 and system == 'flat'")["score"].nunique() == 5


def test_summaries_are_those_of_the_kept_scores_and_are_saved(tmp_path):
    options = {"sizes": [4], "subsets": 50, "resample": rsajax.Bootstrap(5), "permutations": 19}
    kept = sweep(**options)
    sweep(**options, keep=False, out=tmp_path)
    folded = rsajax.load_result(tmp_path)
    columns = ["mean", "std", "se", "p", "wins"]
    assert_close(folded.gaps("flat")[columns], kept.gaps("flat")[columns])
    assert_close(folded.effects()["effect"], kept.effects()["effect"])
    assert folded.scores()["p"][0] == 1 / 20
    assert folded.settings["protocol"]["aggregate"] is None


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (rsajax.Tokens(Y, LABELS[::-1]), "same tokens in the same order"),
        (rsajax.Tokens(Y[1:], LABELS[1:]), "same tokens in the same order"),
        (pd.DataFrame(Y[:6], list("abcdef")), "the reference has none"),
    ],
)
def test_sides_that_do_not_share_their_tokens_are_refused(reference, message):
    with pytest.raises(ValueError, match=message):
        rsajax.sweep(rsajax.Tokens(X, LABELS), reference, protocol=ITEMS)


def test_every_layer_with_p_values_that_allow_for_the_others(rng):
    y, times = rng.normal(size=(12, 2)), rng.normal(size=(2, 6, 12, 4))
    times[0, 3, :, :2] += 3 * y
    resample = rsajax.Bootstrap(30, over="conditions")
    result = rsajax.sweep(
        dict(zip("ab", times, strict=True)), y, measures=["rsa"], permutations=99, resample=resample
    )
    table, tests = (
        result.scores(layers="all").query("system == 'a'"),
        rsajax.permutation_test(times[0], y, permutations=99),
    )
    maxima = np.vstack([tests.score, tests.null.T[-99:]]).max(axis=1)
    assert table["layer"].tolist() == list(range(6))
    assert_close(table["p"], tests.p)
    assert_close(table["p_corrected"], np.mean(maxima >= tests.score[:, None], axis=1))
    assert table["p_corrected"][3] == result.scores()["p"][0] == 0.01
    gaps = result.gaps("b", layers="all")
    assert_close(gaps["mean"], tests.score - rsajax.rsa(times[1], y))
    assert_close(gaps["p_corrected"], rsajax.adjust_p(gaps["p"].to_numpy()))
    with pytest.raises(ValueError, match="one layer of each system"):
        result.ranking(layers="all")
