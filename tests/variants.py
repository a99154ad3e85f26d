"""One case for each option of each measure, with its definition."""

from dataclasses import dataclass

import numpy as np
import pytest

import rsajax
from tests import definitions

N, WIDTH = 9, 12
_rng = np.random.default_rng(7)
X = _rng.normal(size=(N, WIDTH))
Y = X[:, :3] + _rng.normal(size=(N, 3))
CONTROLS = [definitions.rdm(X[:, :2]), _rng.uniform(size=N * (N - 1) // 2)]
PRECISION = np.cov(_rng.normal(size=(WIDTH, 30)))
RANKS = ("spearman", "tau-a", "tau-b", "rho-a")


@dataclass
class Variant:
    name: str
    options: dict

    def measure(self, **more):
        options = self.options | more
        if "controls" in options:
            options["controls"] = [rsajax.RDM(control) for control in options["controls"]]
        return {"rsa": rsajax.RSA, "cka": rsajax.CKA, "procrustes": rsajax.Procrustes}[self.name](**options)

    def expected(self, x=X, y=Y, rows=range(N), standardize=None):
        return definitions.subset_score(self.name, x, y, list(rows), standardize, **self.options)

    @property
    def ranks(self):
        return self.name == "rsa" and self.options.get("statistic", "spearman") in RANKS

    def __repr__(self):
        shown = (value if isinstance(value, str) else key for key, value in self.options.items())
        return "-".join([self.name, *shown])


VARIANTS = [
    *(Variant("rsa", {"statistic": name}) for name in (*RANKS, "cosine", "whitened-cosine", "soft-spearman")),
    *(
        Variant("rsa", {"statistic": "pearson", "distance": name})
        for name in ("sqeuclidean", "cosine", "correlation", "cityblock")
    ),
    Variant(
        "rsa", {"statistic": "pearson", "distance": ("mahalanobis", "euclidean"), "precision": PRECISION}
    ),
    Variant("rsa", {"controls": CONTROLS}),
    Variant("rsa", {"statistic": "pearson", "controls": CONTROLS}),
    Variant("cka", {}),
    Variant("cka", {"debiased": True}),
    Variant("cka", {"kernel": "rbf", "bandwidth": 0.8}),
    Variant("cka", {"kernel": "rbf", "debiased": True}),
    Variant("procrustes", {}),
    Variant("procrustes", {"rank": 2}),
    Variant("procrustes", {"angular": True}),
]
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=repr)
each_smooth_variant = pytest.mark.parametrize("variant", [v for v in VARIANTS if not v.ranks], ids=repr)
