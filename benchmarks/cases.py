"""The workloads, all synthetic. A system is a noisy linear image of a 2-D reference."""

from dataclasses import dataclass, replace

import jax
import numpy as np

import rsajax

ON_CPU = jax.default_backend() == "cpu"
ACCELERATOR_FACTOR = 40  # more subsets, or set-up would be all there is to time


@dataclass(frozen=True)
class Case:
    measure: str
    target: int  # as a multiple of batched NumPy
    n: int = 28
    size: int = 12
    systems: int = 27
    width: int = 768
    count: int = 50_000
    standardized: bool = True  # in each subset
    ties: bool = False
    repeats: bool = False

    def __str__(self):
        notes = [
            "standardised" if self.standardized else "fixed",
            *["ties"] * self.ties,
            *["repeats"] * self.repeats,
        ]
        systems = f"{self.systems} system" + "s" * (self.systems > 1)
        return f"{self.measure}: {self.size} of {self.n}, {systems}, {', '.join(notes)}"

    @property
    def subsets(self):
        return self.count if ON_CPU else self.count * ACCELERATOR_FACTOR

    @property
    def distance(self):
        return "euclidean" if self.ties else "cosine"  # SciPy's cosine breaks ties at 0 by rounding

    def ours(self):
        if self.measure == "RSA":
            return rsajax.RSA(distance=(self.distance, "euclidean"))
        return (
            rsajax.CKA()
            if self.measure == "CKA"
            else rsajax.Procrustes(rank=2 if "rank" in self.measure else None)
        )

    def data(self):
        rng = np.random.default_rng(0)
        reference = rng.normal(size=(self.n, 2))
        systems = reference @ rng.normal(size=(self.systems, 2, self.width))
        systems += 2 * rng.normal(size=systems.shape)
        if self.ties:  # a tenth of the conditions coincide with others, on both sides
            copied = np.minimum(np.arange(self.n), np.arange(self.n) % (self.n - self.n // 10))
            systems, reference = systems[:, copied], reference[copied]
        if self.repeats:
            return (
                systems,
                reference,
                np.sort(rng.integers(self.n, size=(self.subsets, self.size), dtype=np.int32)),
            )
        return systems, reference, rsajax.sample_subsets(self.n, size=self.size, count=self.subsets)


PAPER = [
    Case("RSA", 60),
    Case("RSA", 60, standardized=False),
    Case("RSA", 20, ties=True),
    Case("RSA", 20, repeats=True),
    Case("CKA", 20),
    Case("Procrustes", 20),
    Case("Procrustes, rank 2", 4, count=10_000),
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
    Case(measure, 4 if shape["n"] <= 100 else 3, width=64, standardized=False, **shape)
    for measure in ("RSA", "CKA")
    for shape in SHAPES
]
GRID += [replace(GRID[k], **change) for k in (2, 6) for change in ({"ties": True}, {"repeats": True})]
