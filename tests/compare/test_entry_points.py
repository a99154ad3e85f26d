"""Every entry point takes every measure and every kind of input, and all give the same score.

The data are synthetic. The expected score is that of a single call on plain arrays, which the tests in
measures/ compare with the definitions.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray
from scipy.spatial.distance import pdist

import rsajax
from rsajax.measures._names import MEASURES, as_measure

pytestmark = pytest.mark.usefixtures("quick_compiles")
NAMES = [*MEASURES]
N, QUIET = 12, {"progress": False}
_rng = np.random.default_rng(3)
X = _rng.normal(size=(N, 4))
Y = X[:, :3] + _rng.normal(size=(N, 3))
LABELS = np.array(list("abcdefghijkl"))
SHUFFLE, EVERY = _rng.permutation(N), np.arange(N)
NOISE = _rng.normal(size=(N, 4))

# From features to an input that holds them, with its rows in that order if it has labels.
KINDS = {
    "array": lambda x, order: x,
    "nested lists": lambda x, order: x.tolist(),
    "maps": lambda x, order: x[:, None, :, None],
    "frame": lambda x, order: pd.DataFrame(x[order], LABELS[order]),
    "frame of numbered rows": lambda x, order: pd.DataFrame(x[order], order),
    "xarray": lambda x, order: xarray.DataArray(x[order], {"row": LABELS[order]}, ["row", "feature"]),
    "tokens": lambda x, order: rsajax.Tokens(
        np.vstack([(x + sign * NOISE[:, : x.shape[1]])[order] for sign in (1, -1)]), np.tile(LABELS[order], 2)
    ),
    "rdm": lambda x, order: rsajax.RDM(pdist(x[order]), LABELS[order]),
}
COLLECTIONS = {"alone": lambda x: x, "list": lambda x: [x, x], "mapping": lambda x: {"p": x, "q": x}}
ENTRY_POINTS = {
    "call": lambda x, y, measure, **more: measure(x, y, **more),
    "score_subsets": lambda x, y, measure, **more: rsajax.score_subsets(
        x, y, rsajax.sweep({"x": x}, y, measures=["rsa"], **more).subsets(N), measure, **more
    ),
    "permutation_test": lambda x, y, measure, **more: (
        rsajax.permutation_test(x, y, measure, permutations=1, **more).score
    ),
    "sweep": lambda x, y, measure, **more: rsajax.sweep({"x": x}, y, measures=measure, **more).to_frame()[
        "score"
    ],
    "pairwise": lambda x, y, measure, **more: rsajax.pairwise(x, y, measure, **more),
    "evaluate": lambda x, y, measure, **more: rsajax.evaluate(
        {"x": x}, [y, y], measure, over="subjects", draws=2, **more
    ).by_subject(),
    "searchlight": lambda x, y, measure, **more: rsajax.searchlight(x, [range(4)], y, measure, **more),
}


@cache
def expected(name, backwards=False):
    return as_measure(name)(*((Y, X) if backwards else (X, Y)))


def reads_rdms(name):
    try:
        return bool(np.isfinite(as_measure(name)(rsajax.RDM(pdist(X)), Y)))
    except ValueError:
        return False


def check(entry_point, name, kind, collection="alone"):
    x, y = COLLECTIONS[collection](KINDS[kind](X, EVERY)), KINDS[kind](Y, SHUFFLE)
    score = ENTRY_POINTS[entry_point]
    if kind == "rdm" and (entry_point == "searchlight" or not reads_rdms(name)):
        with pytest.raises(ValueError, match="RDM"):
            score(x, y, as_measure(name))
        return
    found = np.ravel(score(x, y, as_measure(name), **({"flatten": True} if kind == "maps" else {})))
    assert found.size
    predicts_voxels = entry_point == "searchlight" and name in ("ridge", "linear_regression")
    np.testing.assert_allclose(found, expected(name, predicts_voxels), rtol=1e-6 if kind == "rdm" else 1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_one_input(entry_point, name, kind):
    check(entry_point, name, kind)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "nested lists"])
@pytest.mark.parametrize("collection", ["list", "mapping"])
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_several_inputs(entry_point, collection, kind):
    check(entry_point, "cka", kind, collection)
