import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from tests import definitions
from tests.definitions import assert_close

X = np.random.default_rng(0).normal(size=(5, 4))
Y = np.random.default_rng(1).normal(size=(5, 2))
LABELS = ["i", "e", "E", "NA", "ã"]
ORDER = [3, 0, 4, 2, 1]


def test_labelled_sides_match_by_label():
    x, y = pd.DataFrame(X, index=LABELS), pd.DataFrame(Y, index=LABELS).iloc[ORDER]
    rdm = rsajax.RDM(pdist(y), labels=y.index)
    square = pd.DataFrame(squareform(pdist(Y)), index=LABELS, columns=LABELS).iloc[ORDER, ::-1]
    for side in (y, rdm, rsajax.RDM(square)):
        assert_close(rsajax.cka(x, side), definitions.cka(X, Y))


def test_composed_and_decomposed_labels_are_one():
    x, y = pd.DataFrame(X, index=LABELS), pd.DataFrame(Y, index=[*LABELS[:4], "a\u0303"]).iloc[ORDER]
    assert_close(rsajax.cka(x, y), definitions.cka(X, Y))


def spoiled(value):
    x = X.copy()
    x[2, 1] = value
    return x


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rsajax.rsa(X, Y[:4]), "x has 5 conditions and y has 4"),
        (lambda: rsajax.cka(spoiled(np.nan), Y), "x has a non-finite value, nan, at row 2, column 1"),
        (lambda: rsajax.rsa(Y, pd.DataFrame(spoiled(np.inf), index=LABELS)), r"inf, at row 2 \('E'\)"),
        (lambda: rsajax.rsa(rsajax.RDM([1, np.nan, 3]), Y[:3]), "row 0 against row 2"),
        (lambda: rsajax.rsa(X[:2], Y[:2]), "at least 3 conditions, not 2"),
        (lambda: rsajax.procrustes(X, Y, rank=5), "at least 6 conditions, not 5"),
        (lambda: rsajax.procrustes(X, Y, rank=0), "rank must be a whole number of at least 1"),
        (lambda: rsajax.rsa(X, Y, distance="cosin"), "unknown distance 'cosin'; choose from 'euclidean'"),
        (lambda: rsajax.rsa(X, Y, statistic="kendal"), "unknown statistic 'kendal'"),
        (lambda: rsajax.cka(X, Y, kernel="poly"), "unknown kernel 'poly'"),
        (lambda: rsajax.rsa(X[:, 0], Y), r"use values\[:, None\]"),
        (lambda: rsajax.rsa(X * 1j, Y), "real numbers"),
        (lambda: rsajax.rsa([["a"]] * 5, Y), "real numbers"),
        (lambda: rsajax.rsa(X[:, :0], Y), "x is empty"),
        (lambda: rsajax.rsa(np.ma.masked_greater(X, 1), Y), "masked"),
        (lambda: rsajax.RDM([1, 2, 3, 4]), r"has shape \(4,\)"),
        (lambda: rsajax.RDM(np.corrcoef(X)), "diagonal is not zero"),
        (lambda: rsajax.RDM(np.triu(squareform(pdist(X)))), "not symmetric"),
        (lambda: rsajax.RDM([1, 2, 3], labels=["a", "b"]), "3 conditions but 2 labels"),
        (
            lambda: rsajax.rsa(pd.DataFrame(X, index=LABELS), pd.DataFrame(Y, index=[*LABELS[:4], "u"])),
            "only one of x and y has the labels 'ã', 'u'",
        ),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.full
def test_more_pairs_than_fit_in_memory_are_refused(rng):
    x, y = rng.normal(size=(2, 2_000_000, 2))
    for call in (
        rsajax.rsa,
        rsajax.RSA(distance="cosine"),
        rsajax.CKA(kernel="rbf"),
        lambda x, y: rsajax.rdm(x),
    ):
        with pytest.raises(ValueError, match=r"2,000,000 conditions have 1,999,999,000,000 pairs.*its limit"):
            call(x, y)
    assert [rsajax.cka(x, x @ [[0, 2], [2, 0]]), rsajax.procrustes(x, 3 * x)] == pytest.approx([1, 1], 1e-12)
