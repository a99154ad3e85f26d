"""Synthetic sides and rows that are hard for a kernel in different ways."""

import numpy as np

N, SIZE, COUNT, LAYERS, WIDTH = 12, 6, 150, 3, 14  # more than a block, and not whole blocks


def smooth(rng):
    return rng.normal(size=(LAYERS, N, WIDTH)), rng.normal(size=(N, 2)) * [1, 30]


def tied(rng):
    return rng.integers(2, size=(LAYERS, N, WIDTH)).astype(float), rng.integers(4, size=(N, 2)).astype(float)


def offset(rng):
    return tuple(np.round(side * 2**20) / 2**20 + 2**24 for side in smooth(rng))


def outlier(rng):
    x, y = smooth(rng)
    x[:, 0] += 1e5
    return x, y


def degenerate(rng):
    """A layer on a line, a layer that is nearly constant, and a reference that is often on a line."""
    x, y = smooth(rng)
    x[0, :, 1:], x[1, 2:], y[2:, 1] = 0, x[1, 2], 0.1
    return x, y


def rows(rng, repeats, n=N, size=SIZE, count=COUNT):
    subsets = np.array([rng.choice(n, size, replace=repeats) for _ in range(count)])
    if repeats:
        subsets[0] = np.arange(size) % 2
    return subsets
