from itertools import combinations

import numpy as np
import pytest
from rsatoolbox import inference as peer_inference
from rsatoolbox import model as peer_model
from rsatoolbox import rdm as peer
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import rsajax
from rsajax.compare import _model_pair
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
METHODS = {
    "cosine": "cosine",
    "pearson": "corr",
    "whitened-cosine": "cosine_cov",
    "whitened-pearson": "corr_cov",
}


def study(rng, n=14, subjects=6):
    truth = rng.normal(size=(n, 3))
    models = {
        name: truth + noise * rng.normal(size=(n, 3)) for name, noise in (("a", 0.4), ("b", 0.9), ("c", 9))
    }
    return models, truth + 0.7 * rng.normal(size=(subjects, n, 3))


def condensed(sides):
    return np.array([pdist(side) for side in sides])


@pytest.mark.parametrize("statistic", ["spearman", "cosine"])
def test_the_92_images_with_sessions_joined_are_as_in_rsatoolbox(rdm92, statistic):
    models, brains = ({name: rsajax.RDM(rdm.astype(float)) for name, rdm in side.items()} for side in rdm92)
    people = [name.split("|")[1].strip() for name in brains]
    found = rsajax.evaluate(models, brains, rsajax.RSA(statistic=statistic), people, draws=2)
    x, y = (peer.RDMs(np.array([rdm.distances for rdm in side.values()])) for side in (models, brains))
    y.rdm_descriptors["person"] = people
    assert len(found.by_subject()) == 4
    assert_close(found.scores()["score"], peer.compare(x, y, statistic).mean(axis=1), 1e-8)
    assert_close(found.ceiling, peer_inference.boot_noise_ceiling(y, statistic, "person"), 1e-8)


def test_standard_errors_are_near_those_of_the_two_factor_bootstrap(rng):
    """Subjects are really drawn here, and rsatoolbox corrects the variances."""
    models, people = study(rng, 20)
    rows = np.vstack([np.arange(20), rng.integers(20, size=(4000, 20))])
    scores = rsajax.score_subsets(np.array([*models.values()])[:, None], people, rows, "rsa")
    weights = rng.multinomial(6, np.ones(6) / 6, 4000).T / 6
    drawn = np.sum(scores[..., 1:] * weights, axis=1), scores[..., 0] @ weights, scores[..., 1:].mean(axis=1)
    variances = peer_inference.result.extract_variances(
        np.array([np.cov(draw) for draw in drawn]), False, 6, 20
    )
    found = rsajax.evaluate(models, people)
    np.testing.assert_allclose(found.scores()["se"], variances[0] ** 0.5, 0.25)
    np.testing.assert_allclose(found.gaps()["se"], variances[1] ** 0.5, 0.25)


def test_over_subjects_alone_the_tests_are_t_tests(rng, each_backend):
    models, people = study(rng)
    found = rsajax.evaluate(models, people, subjects=list("ppqrrr"), over="subjects", draws=2)
    each = np.array([[definitions.rsa(x, y) for x in models.values()] for y in people])
    means = np.array([each[:2].mean(axis=0), each[2], each[3:].mean(axis=0)])
    scores, gaps = found.scores(), found.gaps()
    assert list(scores) == [
        "system",
        "score",
        "se",
        "low",
        "high",
        "p",
        "p_ceiling",
        "chance",
        "above_chance",
    ]
    assert_close(found.by_subject(), means)
    assert_close(scores["se"], stats.sem(means))
    assert_close(scores["p"], stats.ttest_1samp(means, 0, alternative="greater").pvalue)
    test = stats.ttest_rel(means[:, [0, 0, 1]], means[:, [1, 2, 2]])
    assert_close(gaps[["low", "high", "p"]], np.transpose([*test.confidence_interval(), test.pvalue]))
    assert_close(gaps["p_adjusted"], rsajax.adjust_p(test.pvalue))


def test_the_test_against_the_ceiling_leaves_each_subject_out_of_the_pools_too(rng):
    truth, owners = rng.normal(size=(12, 3)), np.array(list("ppqrrst"))
    model, *people = (
        stats.zscore(pdist(truth + sd * rng.normal(size=(12, 3)))) for sd in rng.random(8) + 0.5
    )
    people = np.array(people)

    def gap(names):
        pools = {name: people[np.isin(owners, names) & (owners != name)].sum(axis=0) for name in names}
        by_session = [
            [stats.pearsonr(pools[name], y)[0] - stats.pearsonr(model, y)[0] for y in people[owners == name]]
            for name in names
        ]
        return np.mean([*map(np.mean, by_session)])

    pseudo = [5 * gap([*"pqrst"]) - 4 * gap([*rest]) for rest in combinations("pqrst", 4)]
    sides = rsajax.RDM(model + 9), rsajax.RDM(people + 9), rsajax.RSA(statistic="pearson")
    found = rsajax.evaluate(*sides, owners, over="subjects").scores()["p_ceiling"]
    assert_close(found, [stats.t.sf(gap([*"pqrst"]) / stats.sem(pseudo), 4)])


@pytest.mark.parametrize("name", ["rsa", "cka"])
def test_a_sweeps_skewed_interval_follows_the_draws(rng, name):
    models, (y, *_) = study(rng)
    result = rsajax.sweep(
        models, y, measures=[name], resample=rsajax.Bootstrap(200, over="conditions"), raw=True
    )
    gaps = result.gaps("c", interval="skewed")
    assert np.isnan(rsajax.evaluate(models, y, name, over="conditions").ceiling).all()
    low, median, high = result.gap("a", "c").query("draw > 0")["gap"].quantile([0.025, 0.5, 0.975])
    widen = stats.t.ppf(0.975, 26) / stats.norm.ppf(0.975)
    centres = [gaps["mean"][0], median] + [gaps["mean"][0] - gaps["bias"][0]] * (name == "cka")
    assert_close(
        gaps[["low", "high"]].iloc[0],
        [min(centres) + widen * (low - median), max(centres) + widen * (high - median)],
    )
    with pytest.raises(ValueError, match='over="conditions"'):
        rsajax.sweep(models, y).gaps("c", interval="skewed")


@pytest.mark.parametrize("measure", ["cka", rsajax.Procrustes(angular=True)], ids=str)
def test_a_measure_that_is_not_0_by_chance_is_tested_against_shuffles(rng, measure):
    models, people = study(rng, 30)
    found = rsajax.evaluate(models | {"c": rng.normal(size=(30, 50))}, people, measure, draws=100)
    scores = found.scores().set_index("system")
    assert found.chance["c"] > 0.15
    assert scores["p"]["a"] < 0.001 < 0.1 < scores["p"]["c"]
    assert scores["p_ceiling"]["c"] < 0.01 < 0.1 < scores["p_ceiling"]["a"]


@pytest.mark.parametrize(("nonnegative", "ridge"), [(True, 0), (False, 30.0)])
@pytest.mark.parametrize("statistic", METHODS)
def test_weighted_fits_and_scores_are_rsatoolboxs_on_the_same_folds(rng, statistic, nonnegative, ridge):
    models, people = study(rng, 12, 3)
    if nonnegative:  # its solver stops at an absolute tolerance, which larger distances may never reach
        models = {name: rdm / 1e4 for name, rdm in models.items()}
    weighted, method = rsajax.Weighted(models, nonnegative, ridge=ridge), METHODS[statistic]
    found = rsajax.evaluate(
        {"sum": weighted, "a": models["a"]}, people, rsajax.RSA(statistic=statistic), draws=2
    )
    model, data = peer_model.ModelWeighted("sum", condensed(models.values())), peer.RDMs(condensed(people))
    fit, scores = peer_model.fit_regress_nn if nonnegative else peer_model.fit_regress, []
    for (tested, (subject,)), ours in found.weights("sum", by_fold=True).iterrows():
        trained, k = np.setdiff1d(range(12), tested), int(subject[-1])
        seen = data.subset("index", np.delete(range(3), k)).subset_pattern("index", trained)
        theirs = fit(model, seen, method, trained, "index", ridge_weight=ridge)
        assert_close(ours, theirs, 1e-4 if "cov" in method else 1e-9)  # its conjugate gradients stop early
        sides = (
            model.predict_rdm(theta).subset_pattern("index", list(tested))
            for theta in (ours.to_numpy(), [1, 0, 0])
        )
        scores.append(
            [peer.compare(rdm, data[k].subset_pattern("index", list(tested)), method).item() for rdm in sides]
        )
    assert_close(found.scores()["score"], np.mean(scores, axis=0))
    assert_close(found.weights("sum"), fit(model, data, method, ridge_weight=ridge), 1e-4)


@pytest.mark.parametrize("statistic", ["whitened-pearson", "spearman"])
def test_a_model_is_fitted_again_without_each_condition(rng, statistic):
    models, (y, *_) = study(rng, 24)
    measure, parts = rsajax.RSA(statistic=statistic), condensed(models.values())
    entrants = {"sum": rsajax.Weighted(models, False), "deep": models}
    found = rsajax.evaluate(entrants, y, measure, over="conditions", draws=2)
    drawn, scores = np.arange(1, 24), []
    target = stats.rankdata(pdist(y)) if statistic == "spearman" else pdist(y)
    for tested, _ in found.weights("sum", by_fold=True).index:
        test, train = drawn[np.isin(drawn, tested)], drawn[~np.isin(drawn, tested)]
        pairs = np.array(list(combinations(range(len(train)), 2)))
        table = definitions.centred(
            np.array([squareform(rdm)[*train[pairs.T]] for rdm in (*parts, target)]).T
        )
        if statistic != "spearman":
            contrasts = np.subtract(*np.eye(len(train))[pairs.T])
            table = np.linalg.solve(np.linalg.cholesky((contrasts @ contrasts.T) ** 2), table)
        mixed = np.linalg.lstsq(table[:, :3], table[:, 3])[0] @ parts
        best = rsajax.score_subsets(rsajax.RDM(parts), y, [train], measure).argmax()
        scores.append(rsajax.score_subsets(rsajax.RDM([mixed, parts[best]]), y, [test], measure)[:, 0])
    assert_close(found._resampled.singles[0, 0, :2], np.nanmean(scores, axis=0))


def test_weighted_models_on_the_compiled_back_end(rng, monkeypatch):
    models, people = study(rng, 8, 3)
    tables = []
    for backend in ("", "xla"):
        monkeypatch.setenv("RSAJAX_BACKEND", backend)
        tables.append(
            rsajax.evaluate(rsajax.Weighted(models), people, over="subjects", draws=9).scores().iloc[:, 1:]
        )
    assert_close(*tables)


def test_models_fitted_to_noise_score_at_chance(rng):
    scores, flattered = [], []
    for _ in range(30):
        people, layers = study(rng, 20, 3)[1], rng.normal(size=(12, 20, 3))
        found = rsajax.evaluate({"deep": layers, "sum": rsajax.Weighted(layers)}, people, draws=2)
        scores.append(found.scores()["score"])
        flattered.append(rsajax.rsa(layers[:, None], people).mean(axis=1).max())
    assert (np.abs(np.mean(scores, axis=0)) < 3 * stats.sem(scores)).all()
    assert np.mean(flattered) > 5 * stats.sem(scores).max()


def test_a_layer_is_chosen_without_the_subject_that_it_is_scored_on(rng):
    people = rng.normal(size=(2, 9, 3))
    found = rsajax.evaluate({"deep": people}, people, over="subjects", draws=2)
    assert_close(found.by_subject()["deep"], [definitions.rsa(*people)] * 2)
    assert found.weights("deep", by_fold=True).to_numpy().tolist() == [[0, 1], [1, 0]]


def fewest_by_brute_force(a, b, people):
    def gap(rows):
        return np.mean(
            [definitions.rsa(a[rows], y[rows]) - definitions.rsa(b[rows], y[rows]) for y in people]
        )

    every = list(range(len(a)))
    for size in range(len(a) - 1, 2, -1):
        if any(gap(list(rows)) * gap(every) < -1e-12 for rows in combinations(every, size)):
            return len(a) - size


@pytest.mark.parametrize("seed", range(3))
def test_a_reversal_among_few_conditions_is_exact(seed):
    models, people = study(np.random.default_rng(seed), 8, 2)
    found = rsajax.evaluate({name: models[name] for name in "ab"}, people, draws=2)
    (order,) = found.orders(size=5, subsets=30, simulations=1).itertuples()
    assert order.exact
    assert (
        order.removed
        == len(found.reversal("b", "a"))
        == fewest_by_brute_force(models["a"], models["b"], people)
    )
    rows = rsajax.sample_subsets(8, size=5, count=30)
    a, b = (
        rsajax.score_subsets(models[name], people, rows, "rsa").mean(axis=0)
        for name in (order.system, order.baseline)
    )
    assert order.holds == np.mean(a > b + 1e-12)


@pytest.mark.parametrize("work", [0, _model_pair.GREEDY_WORK], ids=["guessed", "greedy"])
@pytest.mark.parametrize("measure", ["rsa", "cka"])
def test_the_search_finds_the_conditions_that_a_gap_rests_on(rng, monkeypatch, work, measure):
    monkeypatch.setattr(_model_pair, "GREEDY_WORK", work)
    truth, culprits = rng.normal(size=(60, 4)), [7, 20, 33, 41]
    spoiled = truth + 6 * np.isin(range(60), culprits)[:, None] * rng.normal(size=(60, 4))
    models = {"even": truth + 0.3 * rng.normal(size=(60, 4)), "spoiled": spoiled}
    people = truth + 0.3 * rng.normal(size=(3, 60, 4))
    (order,) = rsajax.evaluate(models, people, measure, draws=2).orders(simulations=1, effort=0).itertuples()
    assert (order.system, order.exact) == ("even", False)
    assert {*order.labels} | {*order.drivers} <= {*culprits}
    assert order.removed_if_stable > 3 * order.removed


def test_an_order_that_nothing_reverses():
    y = np.arange(6.0)[:, None] ** 2
    found = rsajax.evaluate(
        {"same": y, "other": y[::-1], "twin": 2 * y}, y, "cka", over="conditions", draws=2
    )
    assert found.reversal("same", "other") is found.reversal("same", "twin") is None


def test_any_measure_is_taken(rng):
    models, people = study(rng, subjects=3)
    found = rsajax.evaluate(models, people, rsajax.MutualKNN(k=2), draws=20)
    expected = [np.mean([definitions.mutual_knn(x, y, 2) for y in people]) for x in models.values()]
    assert_close(found.scores()["score"], expected)
    assert found.scores()["p_ceiling"].isna().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"over": "tokens"}, "value of over"),
        ({"subjects": ["a", "b"]}, "6 references but 2 subjects"),
        ({"subjects": ["a"] * 6}, "one subject"),
        ({"subjects": {"reference/0": "a"}}, "no label for"),
        ({"folds": 3}, "there is none"),
        ({"models": np.eye(14)[None, :, :4].repeat(2, axis=0), "folds": 5}, "each fold needs 3"),
        ({"models": rsajax.Weighted([np.eye(14)]), "measure": "procrustes"}, "RSA without controls"),
    ],
)
def test_mistakes(rng, changes, message):
    with pytest.raises(ValueError, match=message):
        rsajax.evaluate(**dict(zip(("models", "references"), study(rng), strict=True)) | changes)
