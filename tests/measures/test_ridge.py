import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut

import rsajax
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")


def predictivity(x, y, folds, penalties=None):
    predicted = np.empty_like(y)
    for test in (folds == fold for fold in np.unique(folds)):
        eigenvalues = np.linalg.eigvalsh(np.cov(x[~test].T) * (np.sum(~test) - 1))
        tried = penalties or np.logspace(-6, 5, 12) * eigenvalues[eigenvalues > 1e-9].mean()
        predicted[test] = RidgeCV(tried).fit(x[~test], y[~test]).predict(x[test])
    return r2_score(y, predicted, multioutput="variance_weighted")


@pytest.fixture(params=[4, 60])
def sides(rng, request):
    x = rng.normal(size=(23, request.param))
    return x, x[:, :3] @ rng.normal(size=(3, 2)) * [1, 5] + 2 * rng.normal(size=(23, 2))


def test_it_equals_scikit_learn(sides):
    x, y = sides
    dealt = np.linalg.norm(y - y.mean(axis=0), axis=1).argsort().argsort() % 5
    assert_close(rsajax.Ridge()(x + 1e4, y), predictivity(x, y, dealt), 1e-8)
    blocks, penalties = np.arange(23) // 6, [0.1, 10.0]
    assert_close(
        rsajax.Ridge(runs=blocks, penalties=penalties)(x, y), predictivity(x, y, blocks, penalties), 1e-8
    )


@pytest.mark.parametrize("categories", [None, 4])
def test_neither_the_order_of_the_rows_nor_the_units_matter(sides, rng, categories):
    x, y = sides[0], np.eye(categories)[np.arange(23) % categories] if categories else sides[1]
    order, expected = rng.permutation(23), rsajax.Ridge()(x, y)
    for unit in (1e-15, 1e-6, 1e4):
        assert_close(rsajax.Ridge()(unit * x[order], y[order] / unit), expected, 1e-8)


def test_rows_that_are_sorted_by_category_are_predicted(rng):
    y = np.eye(5).repeat(8, axis=0)
    assert rsajax.Ridge()(y + 0.1 * rng.normal(size=y.shape), y) > 0.8


def test_runs_keep_a_time_series_from_leaking_and_follow_labels_and_subsets(rng, tmp_path):
    x, y = rng.normal(size=(2, 60, 20)).cumsum(axis=1)
    runs = np.array(list("pqr")).repeat(20)
    assert rsajax.Ridge(runs=runs)(x, y) < 0 < 0.5 < rsajax.Ridge()(x, y)
    labels, rows = rng.permutation(60), np.arange(5, 50)
    measure = rsajax.Ridge(runs=pd.Series(runs, labels)[::-1])
    found = rsajax.sweep(
        pd.DataFrame(x, labels), pd.DataFrame(y, labels), measures=measure, subsets=[labels[rows]], by="label"
    )
    expected = [predictivity(x, y, runs), predictivity(x[rows], y[rows], runs[rows])]
    assert_close(found.scores()["score"], expected, 1e-7)


def test_a_searchlight_predicts_the_voxels_from_the_model(sides):
    (voxels, model), near = sides, [[0, 1, 2], [1, 2, 3]]
    for measure in (rsajax.Ridge(), rsajax.LinearRegression(rank=2)):
        found = rsajax.searchlight(voxels, near, model, measure, permutations=9)
        assert_close(found["score"], [measure(model, voxels[:, columns]) for columns in near])


def test_no_copy_of_a_condition_predicts_another(rng):
    x, y, rows = (
        rng.normal(size=(9, 3)),
        rng.normal(size=(9, 1)),
        np.repeat(range(9), [2, 1, 3, 1, 1, 2, 1, 1, 2]),
    )
    y, predicted, penalties = y + x[:, :1], np.empty((len(rows), 1)), [0.1, 3.0, 100.0]

    def total(fit, a, b):
        return -np.sum((fit.predict(a).ravel() - b.ravel()) ** 2)

    for test in (rows // 3 == fold for fold in range(3)):
        search = GridSearchCV(Ridge(), {"alpha": penalties}, scoring=total, cv=LeaveOneGroupOut())
        predicted[test, 0] = (
            search.fit(x[rows[~test]], y[rows[~test]], groups=rows[~test]).predict(x[rows[test]]).ravel()
        )
    found = rsajax.score_subsets(x, y, [rows], rsajax.Ridge(runs=np.arange(9) // 3, penalties=penalties))
    assert_close(found, [r2_score(y[rows], predicted)])


def test_mistakes(rng):
    x = rng.normal(size=(8, 2))
    for call, message in [
        (lambda: rsajax.Ridge(1), "folds"),
        (lambda: rsajax.Ridge(runs=[1] * 8), "at least 2"),
        (lambda: rsajax.Ridge(runs=[0, 1] * 3)(x, x), "8 conditions"),
        (lambda: rsajax.Ridge(penalties=[0]), "positive"),
        (lambda: rsajax.Ridge()(x[:4], x[:4]), "at least 5"),
        (lambda: rsajax.Ridge()(x, rsajax.RDM(rsajax.rdm(x))), "cannot take an RDM"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
