"""Synthetic studies with a known truth. Noise of size s has rows of length about s."""

from functools import cache

import numpy as np
from scipy.optimize import brentq

import rsajax


def scatter(rng, size, *shape, tails=None):
    """With `tails`, from a t distribution with so many degrees of freedom."""
    values = rng.normal(size=shape) if tails is None else rng.standard_t(tails, shape)
    return size * values / np.sqrt(shape[-1])


def embedded(rng, points, distortion, width):
    padding = [(0, 0)] * (points.ndim - 1) + [(0, width - points.shape[-1])]
    return np.pad(points, padding) + scatter(rng, distortion, *points.shape[:-1], width)


@cache
def matching_distortion(measure, noise, width):
    """At which a model of 60 features scores as one of 4 does, on 600 conditions. NaN if there is none."""

    def score(distortion, features, less=0):
        truth = scatter(rng := np.random.default_rng(1), 1, 3, 600, 4)
        model, reference = embedded(rng, truth, distortion, features), embedded(rng, truth, noise, width)
        return (measure._debiased or measure)(model, reference).mean() - less

    try:
        return brentq(score, 0.3, 4, (60, score(0.8, 4)), xtol=0.005)
    except ValueError:
        return np.nan


def two_models(kind, rng, truth, wide_distortion=None):
    """Of a truth with 4 dimensions."""
    n = len(truth)
    match kind:
        case "unrelated":
            return scatter(rng, 1, n, 4), scatter(rng, 1, n, 300)
        case "spectra":
            return scatter(rng, 1, n, 50) / np.arange(1, 51), scatter(rng, 1, n, 50)
        case "tails and ties":
            return rng.integers(3, size=(n, 3)), scatter(rng, 1, n, 100, tails=3)
        case "alike":
            return embedded(rng, truth, 0.8, 4), embedded(rng, truth, 0.8, 4)
        case "halves":
            return embedded(rng, truth[:, :2], 0.5, 10), embedded(rng, truth[:, 2:], 0.5, 10)
        case "widths":
            return embedded(rng, truth, 0.8, 4), embedded(rng, truth, wide_distortion, 60)
        case "layers":
            return embedded(rng, np.stack([truth] * 8), 0.8, 4), embedded(rng, truth, 0.8, 4)
        case "weighted":
            return [rsajax.Weighted(list(embedded(rng, np.stack([truth] * 3), 1, 4))) for _ in range(2)]
        case "noise":
            return embedded(rng, truth, 0.7, 4), scatter(rng, 1, n, 300)
        case "near" | "both near":
            return embedded(rng, truth, 0.7, 30), embedded(rng, truth, 1.4 if kind == "near" else 0.7, 30)
        case "worse":
            return embedded(rng, truth, 0.7, 4), embedded(rng, truth, 1.4, 4)


def tokens_of(rng, means, noise, dimensions=None, count=10, tails=None):
    """The noise lies in the first so many dimensions, or in all."""
    labels, width = np.arange(len(means)).repeat(count), means.shape[1]
    residuals = embedded(rng, scatter(rng, noise, len(labels), dimensions or width, tails=tails), 0, width)
    return rsajax.Tokens(means[labels] + residuals, labels)


def spoken(rng, means):
    """By 6 speakers, who each have their own version of every category and say it 5 times."""
    (labels, who, _), width = np.indices((len(means), 6, 5)).reshape(3, -1), means.shape[1]
    habits = scatter(rng, 0.5, len(means), 6, width)
    return rsajax.Tokens(
        means[labels] + habits[labels, who] + scatter(rng, 0.5, len(who), width), labels, who
    )
