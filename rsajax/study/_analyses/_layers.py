"""Layers: the best one flatters a system that has many to pick from."""

from contextlib import suppress

import numpy as np
import pandas as pd

from rsajax.conditions._sources import Source
from rsajax.study._bench import SPLITS, Unsupported
from rsajax.study._comparison import Comparison


def layer_scores(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """Every layer's score: system, layer, depth, draw and score; and inflation, which is its system's.

    The inflation is what the best layer of one half of the tokens gains over the other half's choice.
    """
    c = comparison._bench
    resampled, halved, tables = c.resampling(draws), None, []
    with suppress(Unsupported):
        halved = c.halving()

    def weights(source: Source) -> list[np.ndarray]:
        if halved is None or not source.has_tokens:
            return resampled(source)
        return [np.vstack(own) for own in zip(halved(source), resampled(source), strict=True)]

    for system in c.systems:
        sources = c.layer_sources(system)
        scores = c.score_each(c.pool(weights, sources.values()))
        inflation = 0.0 if len(sources) == 1 else np.nan
        if halved is not None and len(scores) > 1:
            halves, scores = np.nan_to_num(scores[: 2 * SPLITS], nan=-1), scores[2 * SPLITS :]
            picks = np.roll(halves.argmax(axis=1), SPLITS)
            inflation = np.mean(halves.max(axis=1) - halves[np.arange(len(halves)), picks])
        places = np.array(list(sources)) if isinstance(next(iter(sources)), int) else np.arange(len(sources))
        for draw, own in enumerate(scores):
            layers = {
                "system": system,
                "layer": list(map(str, sources)),
                "depth": places / max(places.max(), 1),
            }
            tables.append(pd.DataFrame(layers | {"draw": draw, "score": own, "inflation": inflation}))
    return pd.concat(tables, ignore_index=True)


def best_layers(scores: pd.DataFrame) -> pd.DataFrame:
    """From `layer_scores`, each system's row at its best layer."""
    observed = scores[scores["draw"] == 0]
    return observed.loc[observed["score"].fillna(-np.inf).groupby(observed["system"], sort=False).idxmax()]


def layers(comparison: Comparison, *, draws: int = 0, scores: pd.DataFrame | None = None) -> pd.DataFrame:
    """The scores at a matched relative depth, and at the best layer less its inflation ("held out").

    Pass `scores` if `layer_scores` is at hand.
    """
    c = comparison._bench
    scores = layer_scores(comparison, draws=draws) if scores is None else scores
    if not (scores["depth"] > 0).any():
        raise Unsupported("no system has layers to choose from")
    observed, keys = scores[scores["draw"] == 0], ["system", "layer"]
    distance = (observed["depth"] - c.design.depth).abs().round(9)
    matched = observed.loc[distance.groupby(observed["system"]).idxmin()]
    tables = []
    for name, chosen in {f"depth {c.design.depth:g}": matched, "held out": best_layers(scores)}.items():
        own = scores.merge(chosen[keys])
        own["score"] -= own["inflation"] if name == "held out" else 0
        wide = own.pivot(index="draw", columns="system", values="score")[c.systems]
        if name != "held out" or own["inflation"].notna().all():
            tables.append(c.option(name, wide.fillna(wide.iloc[0]).to_numpy()))
    return pd.concat(tables, ignore_index=True)
