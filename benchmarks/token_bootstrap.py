"""CKA over draws of the tokens of each category, by rsajax and by a loop that gathers rows."""

import numpy as np

import rsajax

NAME, TARGET, DRAWS = "token bootstrap: 28,000 × 768", 10, 1000


def data():
    rng = np.random.default_rng(0)
    labels, reference = np.arange(28_000) % 28, rng.normal(size=(28, 2))
    values = (reference @ rng.normal(size=(2, 768)))[labels] + 30 * rng.normal(size=(28_000, 768))
    return values, labels, reference


def ours(values, labels, reference, draws):
    """[1, 1 + draws], the observed score first."""
    tokens, resample = rsajax.Tokens(values, labels), rsajax.Bootstrap(draws)
    result = rsajax.sweep(tokens, reference, measures=["cka"], resample=resample, progress=False)
    return result.to_frame()["score"].to_numpy()[None]


def loop(values, labels, reference, draws):
    """With no draws, the observed score."""
    rng, y = np.random.default_rng(0), reference - reference.mean(0)
    groups = [np.flatnonzero(labels == label) for label in range(len(y))]

    def score(groups):
        x = np.array([values[rows].mean(0) for rows in groups])
        x -= x.mean(0)
        return np.linalg.norm(x.T @ y) ** 2 / (np.linalg.norm(x @ x.T) * np.linalg.norm(y @ y.T))

    return [score([rng.choice(rows, len(rows)) for rows in groups]) for _ in range(draws)] or score(groups)
