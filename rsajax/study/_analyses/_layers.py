"""Layers: the best one flatters a system that has many to pick from."""

import numpy as np
import pandas as pd

from rsajax._threads import core_count, in_threads
from rsajax.inputs._sources import Source
from rsajax.statistics._choice import best_of
from rsajax.study._comparison import SPLITS, Comparison, Unsupported


def layer_scores(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """Every layer's score: system, layer, depth, draw and score; and inflation, which is its system's.

    The inflation is what the best layer of one half of the tokens gains over the other half's choice.

    >>> layer_scores(comparison).query("system == 'deep'")["depth"].tolist()
    [0.0, 0.5, 1.0]
    """
    prepared = comparison._prepared
    resampled, halved, tables = prepared.resampling(draws), prepared.inputs.halved(range(SPLITS)), []

    def weights(source: Source) -> list[np.ndarray] | None:
        if not (prepared.can_split and (halves := halved(source))):
            return resampled(source)
        drawn = resampled(source) or [np.ones_like(category[:1]) for category in halves]
        return [np.vstack(pair) for pair in zip(halves, drawn, strict=True)]

    every = list(map(prepared.layer_sources, prepared.systems))
    scored = in_threads(
        lambda its_layers: prepared.layer_scores(list(its_layers.values()), weights), every, core_count()
    )
    for system, sources, scores in zip(prepared.systems, every, scored, strict=True):
        inflation = 0.0 if len(sources) == 1 else np.nan
        if prepared.can_split and len(scores) > 1:
            halves, scores = np.split(scores, [2 * SPLITS])
            halves = np.nan_to_num(halves, nan=np.nanmin(halves, initial=-1))
            picks = np.roll(best_of(halves), SPLITS)
            inflation = np.mean(halves.max(axis=1) - halves[np.arange(len(halves)), picks])
        places = np.array(list(sources)) if isinstance(next(iter(sources)), int) else np.arange(len(sources))
        draw, layer = np.indices(scores.shape).reshape(2, -1)
        names, depths = np.array(list(map(str, sources))), places / max(places.max(), 1)
        columns = {"system": system, "layer": names[layer], "depth": depths[layer], "draw": draw}
        tables.append(pd.DataFrame(columns | {"score": scores.ravel(), "inflation": inflation}))
    return pd.concat(tables, ignore_index=True)


def best_layers(scores: pd.DataFrame) -> pd.DataFrame:
    """From `layer_scores`, each system's row at its best layer."""
    observed = scores[scores["draw"] == 0]
    by_system = observed.groupby("system", sort=False)["score"]
    return observed.loc[[curve.index[best_of(curve.to_numpy())] for _, curve in by_system]]


def layers(comparison: Comparison, *, draws: int = 0, scores: pd.DataFrame | None = None) -> pd.DataFrame:
    """The scores at a matched relative depth, and at the best layer less its inflation ("held out").

    Pass `scores` if `layer_scores` is at hand.

    >>> layers(comparison)["option"].unique().tolist()
    ['depth 0.5', 'held out']
    """
    prepared = comparison._prepared
    scores = layer_scores(comparison, draws=draws) if scores is None else scores
    if not (scores["depth"] > 0).any():
        raise Unsupported("no system has layers to choose from")
    observed, keys = scores[scores["draw"] == 0], ["system", "layer"]
    distance = (observed["depth"] - prepared.design.depth).abs().round(9)
    matched = observed.loc[distance.groupby(observed["system"]).idxmin()]
    tables = []
    for name, chosen in {
        f"depth {prepared.design.depth:g}": matched,
        "held out": best_layers(scores),
    }.items():
        rows = scores.merge(chosen[keys])
        rows["score"] -= rows["inflation"] if name == "held out" else 0
        wide = rows.pivot(index="draw", columns="system", values="score")[prepared.systems]
        if name != "held out" or rows["inflation"].notna().all():
            tables.append(prepared.option(name, wide.fillna(wide.iloc[0]).to_numpy()))
    return pd.concat(tables, ignore_index=True)
