"""Synthetic studies with a known truth, for checking intervals and p-values.

Categories lie in a plane, which is the reference. A system embeds that plane in `width` dimensions and
distorts each category. Each study has several independent pairs of systems. The two of a pair have equal
true scores, so their true gap is 0; the second has `imbalance` times the first one's noise.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import rsajax

MEASURES = {"rsa": rsajax.RSA(), "cka": rsajax.CKA(), "procrustes": rsajax.Procrustes()}


@dataclass(frozen=True, kw_only=True)
class Regime:
    over: str
    conditions: int = 12
    tokens: int = 10  # of a category; over clusters, one for each cluster
    noise: float = (
        1  # a token's RMS distance from its category, relative to the categories' from their centre
    )
    distortion: float = 0.7  # likewise
    related: bool = True  # if not, a system embeds a plane of its own
    width: int = 30
    imbalance: float = 1
    draws: int = 200
    pairs: int = 3


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def scatter(rng, size, *shape):
    return size * rng.normal(size=shape) / np.sqrt(shape[-1])


def _systems(rng, regime, plane, count):
    plane = plane if regime.related else scatter(rng, 1, count, regime.conditions, 2)
    embedded = np.pad(plane, [(0, 0)] * (plane.ndim - 1) + [(0, regime.width - 2)])
    return embedded + scatter(rng, regime.distortion, count, regime.conditions, regime.width)


def _tokens(rng, regime, categories, noise):
    """Over clusters, each cluster has its own version of each category, and says it three times."""
    values = categories[:, None] + scatter(rng, noise, len(categories), regime.tokens, categories.shape[1])
    labels, clusters = np.indices(values.shape[:2]).reshape(2, -1)
    values = values.reshape(len(labels), -1)
    if regime.over == "clusters":
        values, labels, clusters = (np.repeat(array, 3, axis=0) for array in (values, labels, clusters))
        values = values + scatter(rng, noise / 3, *values.shape)
    return rsajax.Tokens(values, labels, clusters)


def _over_conditions(rng, regime, measures, conditions, count):
    planes = scatter(rng, 1, count, conditions, 2)
    systems = _systems(rng, replace(regime, conditions=conditions), planes, count)
    return {
        name: np.full(regime.pairs, measure(systems, planes).mean()) for name, measure in measures.items()
    }


def simulate(regime, studies, measures=MEASURES, seed=0):
    """Rows of `Result.scores` and `Result.gaps` for the full inventory, with their `kind` and `truth`.

    The truth is the score without token noise; over conditions, the mean score of 400 of them.
    """
    rng, tables = np.random.default_rng(seed), []
    if regime.over == "conditions":
        truth = _over_conditions(rng, regime, measures, 400, 20)
    for study in range(studies):
        plane = scatter(rng, 1, regime.conditions, 2)
        if regime.over == "conditions":
            reference, inputs = plane, _systems(rng, regime, plane, 2 * regime.pairs)
        else:
            true = _systems(rng, regime, plane, regime.pairs)
            truth = {name: measure(true, plane) for name, measure in measures.items()}
            reference = _tokens(rng, regime, plane, regime.noise / 2)
            inputs = [_tokens(rng, regime, x, regime.noise * k) for x in true for k in (1, regime.imbalance)]
        resample = rsajax.Bootstrap(regime.draws, over=regime.over)
        systems = {"a": dict(enumerate(inputs[::2])), "b": dict(enumerate(inputs[1::2]))}
        result = rsajax.sweep(
            systems, reference, measures=measures, resample=resample, seed=study, progress=False
        )
        draws = result.to_frame().query("system == 'a' and draw > 0")
        for pair in range(regime.pairs):
            layers = {"a": pair, "b": pair}
            scores = result.scores(layers=layers).query("system == 'a'")
            scores = scores.assign(kind="score", truth=[truth[name][pair] for name in scores["measure"]])
            own = draws[draws["layer"] == pair].groupby("measure", observed=True)["score"]
            low, high = (own.quantile(q)[scores["measure"]].to_numpy() for q in (0.025, 0.975))
            tables.append(scores.assign(percentiles_covered=scores["truth"].between(low, high).astype(float)))
            tables.append(result.gaps("b", layers=layers).assign(kind="gap", truth=0.0))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(covered=(table["low"] <= table["truth"]) & (table["truth"] <= table["high"]))
