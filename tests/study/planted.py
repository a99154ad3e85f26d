"""Synthetic tokens in which an effect is planted, or is known to be absent."""

import numpy as np

import rsajax
from rsajax.study import Comparison, Design

WIDTH = 12


class World:
    """Categories in a plane. A system is a noisy isometric image of some view of that plane."""

    def __init__(self, n=9, tokens=12, noise=0.05, seed=0):
        self.rng, self.noise = np.random.default_rng(seed), noise
        self.plane, self.codes = self.rng.normal(size=(n, 2)), np.repeat(np.arange(n), tokens)
        self.names = np.array([f"c{k}" for k in range(n)], "U8")
        self.reference = self.tokens(self.plane[self.codes] + noise * self.rng.normal(size=(n * tokens, 2)))

    def tokens(self, values):
        return rsajax.Tokens(values, self.names[self.codes], np.arange(len(self.codes)) % 4)

    def values(self, plane=None, noise=None):
        plane = self.plane if plane is None else plane
        basis = np.linalg.qr(self.rng.normal(size=(WIDTH, plane.shape[1])))[0]
        noise = self.noise if noise is None else noise
        return (plane @ basis.T)[self.codes] + noise * self.rng.normal(size=(len(self.codes), WIDTH))

    def system(self, plane=None, noise=None):
        return self.tokens(self.values(plane, noise))

    def blurred(self, amount):
        return self.plane + amount * self.rng.normal(size=self.plane.shape)

    def displaced(self, category, by=6):
        """The plane, with one category moved through the centre and out the other side."""
        plane = self.plane.copy()
        plane[category] -= by * plane[category] / np.linalg.norm(plane[category])
        return plane

    def compare(self, systems, durations=None, reference=None, **design):
        names = list(systems)
        design = {
            "gap": (names[0], names[1]),
            "sizes": [5],
            "subsets": 200,
            "measures": {"rsa": "rsa"},
        } | design
        return Comparison(systems, reference or self.reference, Design(**design), durations=durations)


def gaps(table, first="a", second="b"):
    """Of a table of options, as observed."""
    wide = table.query("draw == 0").pivot(index="option", columns="system", values="score")
    return wide[first] - wide[second]
