"""The workloads, all synthetic. A system is a noisy linear image of the reference."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

import rsajax

ACCELERATOR_FACTOR = 40  # more subsets, or set-up would be all there is to time
OTHER_TARGET = 8


@dataclass(frozen=True)
class Case:
    measure: str  # its name in rsajax
    target: int = OTHER_TARGET  # as a multiple of batched NumPy
    options: dict = field(default_factory=dict, hash=False)  # the measure's own
    n: int = 28
    size: int = 12
    systems: int = 27
    width: int = 768
    columns: int = 2  # of the reference
    count: int = 50_000
    standardized: bool = True  # in each subset
    ties: bool = False
    repeats: bool = False
    controls: int = 0
    missing: str = ""  # a tenth of the conditions: masked by "where", or NaN in the reference for "omit"
    rdms: bool = False  # both sides are given as Euclidean distances
    permuted: bool = False  # the rows are the orders of a permutation test

    @property
    def variant(self):
        """In words, what differs from the measure's defaults."""
        return [
            *(name if value is True else f"{name} {value}" for name, value in self.options.items()),
            *[f"{self.controls} controls"] * bool(self.controls),
            *[f"{self.columns} columns"] * (self.columns != 2),
            *[self.missing] * bool(self.missing),
            *["RDMs"] * self.rdms,
            *["permutations"] * self.permuted,
        ]

    def __str__(self):
        notes = [
            "standardised" if self.standardized else "fixed",
            *["ties"] * self.ties,
            *["repeats"] * self.repeats,
        ]
        systems = f"{self.systems} system" + "s" * (self.systems > 1)
        title = ", ".join([self.measure, *self.variant])
        return f"{title}: {self.size} of {self.n}, {systems}, {', '.join(notes)}"

    @property
    def distance(self):
        """Of the systems. SciPy's cosine breaks ties at 0 by rounding."""
        return self.options.get("distance", "euclidean" if self.ties else "cosine")

    @property
    def present(self):
        return np.arange(self.n) % 10 != 5

    def control_rdms(self):
        points = np.random.default_rng(1).normal(size=(self.controls, self.n, 3))
        return np.array([squareform(pdist(x)) for x in points])

    def data(self):
        rng = np.random.default_rng(0)
        reference = rng.normal(size=(self.n, self.columns))
        systems = reference @ rng.normal(size=(self.systems, self.columns, self.width))
        systems += 2 * rng.normal(size=systems.shape)
        if self.ties:  # a tenth of the conditions coincide with others, on both sides
            copied = np.minimum(np.arange(self.n), np.arange(self.n) % (self.n - self.n // 10))
            systems, reference = systems[:, copied], reference[copied]
        if self.missing == "omit":
            reference[~self.present] = np.nan
        if self.rdms:
            systems, reference = (
                np.stack([squareform(pdist(x)) for x in systems]),
                squareform(pdist(reference)),
            )
        return systems, reference, self._rows(rng)

    def _rows(self, rng):
        if self.repeats:
            return np.sort(rng.integers(self.n, size=(self.count, self.size), dtype=np.int32))
        if self.permuted:  # a test keeps its orders to itself, but system k here scores the row at place k
            sides = np.eye(self.n)[..., None], np.arange(self.n)[:, None]
            test = rsajax.permutation_test(*sides, lambda x, y: (x * y).sum(), permutations=self.count - 1)
            return test.null.T.round().astype(np.int32, order="C")
        return rsajax.sample_subsets(self.n, size=self.size, count=self.count)

    def ours(self, systems, reference, subsets):
        """[systems, count]"""
        options = dict(self.options)
        if self.measure == "RSA":
            controls = [rsajax.RDM(control) for control in self.control_rdms()] if self.controls else ()
            options |= {"distance": (self.distance, "euclidean"), "controls": controls}
        measure = getattr(rsajax, self.measure)(**options)
        sides = map(rsajax.RDM, (systems, reference)) if self.rdms else (systems, reference)
        request = {"standardize_reference": "subset" if self.standardized else None}
        request |= {"": {}, "where": {"where": self.present}, "omit": {"nan_policy": "omit"}}[self.missing]
        if self.permuted:
            return rsajax.permutation_test(*sides, measure, permutations=len(subsets) - 1, **request).null
        return rsajax.score_subsets(*sides, subsets, measure, **request)


def _grid_target(measure, shape):
    if measure == "RSA" and shape["n"] <= 100:
        return 150 if shape["size"] >= 20 else 30
    return 25 if measure == "RSA" and shape["size"] == 100 else OTHER_TARGET


PAPER = [
    Case("RSA", 180),
    Case("RSA", 350, standardized=False),
    Case("RSA", 100, ties=True),
    Case("RSA", 100, repeats=True),
    Case("CKA", 30),
    Case("Procrustes", 25),
    Case("Procrustes", 50, {"rank": 2}, count=10_000),
]
SHAPES = [
    {"n": 10, "size": 5, "systems": 1, "count": 1_000_000},
    {"n": 10, "size": 5, "systems": 350, "count": 20_000},
    {"n": 19, "size": 6, "systems": 3, "count": 500_000},
    {"n": 28, "size": 12, "systems": 1, "count": 200_000},
    {"n": 28, "size": 20, "systems": 350, "count": 5000},
    {"n": 100, "size": 5, "systems": 27, "count": 100_000},
    {"n": 80, "size": 40, "systems": 8, "count": 10_000},
    {"n": 100, "size": 50, "systems": 1, "count": 10_000},
    {"n": 100, "size": 90, "systems": 27, "count": 1000},
    {"n": 900, "size": 45, "systems": 4, "count": 20_000},
    {"n": 2000, "size": 10, "systems": 2, "count": 500_000},
    {"n": 2000, "size": 100, "systems": 2, "count": 5000},
]
GRID = [
    Case(measure, _grid_target(measure, shape), width=64, standardized=False, **shape)
    for measure in ("RSA", "CKA")
    for shape in SHAPES
]
GRID += [
    replace(GRID[k], target=OTHER_TARGET, **{name: True}) for k in (2, 6) for name in ("ties", "repeats")
]

# Counts give NumPy a few seconds, so that a row is long enough to time at 20 times its speed.
STATISTICS = {
    "pearson": 200_000,
    "cosine": 200_000,
    "whitened-cosine": 200_000,
    "soft-spearman": 5000,
    "tau-a": 50_000,
    "tau-b": 50_000,
    "rho-a": 25_000,
}
DISTANCES = ("euclidean", "sqeuclidean", "correlation", "cityblock", "mahalanobis")
DEFAULT_COUNTS = {"RSA": 25_000, "CKA": 200_000, "Procrustes": 200_000}
OPTIONS = [
    *(Case("RSA", options={"statistic": name}, count=count) for name, count in STATISTICS.items()),
    *(Case("RSA", options={"distance": name}, count=25_000) for name in DISTANCES),
    Case("RSA", controls=2, count=25_000),
    Case("RSA", options={"statistic": "pearson"}, controls=2, count=200_000),
    Case("CKA", options={"debiased": True}, count=200_000),
    Case("CKA", options={"kernel": "rbf"}, count=100_000),
    Case("CKA", options={"kernel": "rbf", "debiased": True}, count=100_000),
    Case("Procrustes", options={"angular": True}, count=200_000),
    Case("Procrustes", options={"rank": 3}, columns=5, count=5000),
    Case("Procrustes", 15, columns=3),
    Case("Procrustes", 15, columns=20, count=10_000),
    Case("Procrustes", rdms=True, standardized=False, count=200_000),
    Case("SVCCA", count=5000),
    Case("MutualKNN"),
    Case("Bures", 10, count=200_000),
    *(Case(name, 10, count=20_000) for name in ("GULP", "Riemannian", "Jaccard", "CKNNA")),
    *(Case(name, 10, {"rank": 4}, count=5000) for name in ("LinearRegression", "EigenspaceOverlap", "PWCCA")),
    *(
        Case(name, missing=how, count=count)
        for how in ("where", "omit")
        for name, count in DEFAULT_COUNTS.items()
    ),
    *(Case(name, 10, permuted=True, standardized=False, size=28, count=500_000) for name in DEFAULT_COUNTS),
]
