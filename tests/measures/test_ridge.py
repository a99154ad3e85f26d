import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, cross_val_predict

import rsajax
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.parametrize("width", [4, 60])
def test_it_equals_scikit_learn(rng, width):
    x = rng.normal(size=(23, width))
    y = x[:, :3] @ rng.normal(size=(3, 2)) * [1, 5] + 2 * rng.normal(size=(23, 2))
    predicted = cross_val_predict(RidgeCV(np.logspace(-3, 8, 12)), x, y, cv=KFold(5))
    assert_close(rsajax.Ridge()(x + 1e4, y), r2_score(y, predicted, multioutput="variance_weighted"), 1e-8)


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
    found = rsajax.score_subsets(x, y, [rows], rsajax.Ridge(3, penalties=penalties))
    assert_close(found, [r2_score(y[rows], predicted)])


def test_mistakes(rng):
    x = rng.normal(size=(8, 2))
    for call, message in [
        (lambda: rsajax.Ridge(1), "folds"),
        (lambda: rsajax.Ridge(penalties=[0]), "positive"),
        (lambda: rsajax.Ridge()(x[:4], x[:4]), "at least 5"),
        (lambda: rsajax.Ridge()(x, rsajax.RDM(rsajax.rdm(x))), "cannot take an RDM"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
