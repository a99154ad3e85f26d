"""Every built-in measure and option, for sides of any shape."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

import rsajax
from tests.variants import VARIANTS

SUBSET = rsajax.Protocol(standardize_reference="subset")


def measure_of(variant, n, width):
    rng = np.random.default_rng(n)
    values = {
        "controls": rng.uniform(size=(2, n * (n - 1) // 2)),
        "precision": np.cov(rng.normal(size=(width, 99))),
    }
    return variant.measure(**{key: values[key] for key in values.keys() & variant.options.keys()})


# Each makes a measure for so many conditions and features, and says whether its sides are RDMs.
OPTIONS = {repr(v): (partial(measure_of, v), False) for v in VARIANTS} | {
    "svcca": (lambda *_: rsajax.SVCCA(rank=2), False),
    "knn": (lambda *_: rsajax.MutualKNN(k=2), False),
    "procrustes-rdms": (lambda *_: rsajax.Procrustes(), True),
    "rsa-omit": (lambda *_: rsajax.RSA(nan_policy="omit"), False),
}


def sides(n, layers, references, columns, are_rdms=False, tokens=False, width=48):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(layers, n * (1 + tokens), width)), rng.normal(size=(references, n, columns))
    if are_rdms:
        return rsajax.RDM([pdist(layer[:n]) for layer in x]), rsajax.RDM([pdist(side) for side in y])
    return rsajax.Tokens(x, np.arange(2 * n) % n) if tokens else x, y
