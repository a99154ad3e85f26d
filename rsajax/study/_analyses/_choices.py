"""The scores under other choices: of tokens, of their aggregate, of a measure's conventions, of precision."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import jax
import numpy as np
import pandas as pd

from rsajax.arrays._numbers import as_numbers
from rsajax.inputs._pooling import conditions
from rsajax.inputs._protocol import AGGREGATES, Protocol
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._side import UNSCALABLE, Points
from rsajax.study._bench import Pooled, Unsupported, merits, standardized
from rsajax.study._comparison import Comparison

DISTANCES, STATISTICS = ("cosine", "euclidean", "correlation"), ("spearman", "pearson", "tau-a")
RANKS = None, 2, 4


def admission(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores without the tokens shorter than each threshold: option, measure, draw, system and score.

    `kept` is the share of tokens left, and `moved` the RMS move of the standardised reference. A threshold
    that would empty a category is passed over.

    >>> admission(comparison)["option"].unique().tolist()
    ['30 ms', '50 ms', '70 ms']
    """
    c = comparison._bench
    if (durations := c.durations) is None:
        raise Unsupported("its tokens have no durations")
    first, resampled, tables = c.inputs.references[0], c.resampling(draws), []
    masks = [(threshold, durations.round(9) >= threshold) for threshold in c.design.durations]
    masks = [own for own in masks if all(own[1][rows].any() for rows in c.inventory.rows(first))]
    if not masks:
        raise Unsupported("every threshold would empty one of its categories")

    def weights(source: Source) -> list[np.ndarray]:
        """Each threshold's draws in turn, so that the tokens are read once."""
        kept = c.inventory.split(
            source, np.array([long[None, c.inventory.flat(source)] for _, long in masks])
        )
        drawn = resampled(source) or [np.ones(1, int)] * len(kept)
        return [(a * b).reshape(-1, a.shape[-1]) for a, b in zip(kept, drawn, strict=True)]

    for (threshold, long), drawn in zip(masks, c.pool(weights).split(len(masks)), strict=True):
        kept, moved = long[c.inventory.flat(first)].mean(), np.nan
        with suppress(Unsupported):
            before, after = (standardized(c.plane(own.references[0])) for own in (c.observed, drawn))
            moved = np.sqrt(np.mean(np.sum((after - before) ** 2, axis=1)))
        tables.append(c.option(f"{1000 * threshold:g} ms", c.score(drawn), kept=kept, moved=moved))
    return pd.concat(tables, ignore_index=True)


def tracker(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores against each other measurement of the reference: option, measure, draw, system and score.

    A token that one fails on is left out of its reference. One that would empty a category is passed over.

    >>> tracker(comparison)["option"].unique().tolist()
    ['cubed']
    """
    c, tables = comparison._bench, []
    if not c.remeasured:
        raise Unsupported("its reference cannot be measured in other ways")
    source, weights = c.reference, c.resampling(draws)(c.reference)
    for name, given in c.remeasured.items():
        values = as_numbers(given() if callable(given) else given, f"the reference under {name}")
        if values.shape != (source.rows, source.width):
            raise ValueError(
                f"the reference under {name} must be {[source.rows, source.width]}, not {list(values.shape)}"
            )
        own = replace(source, read=partial(Points, values))
        inventory = replace(c.inventory, places={own: c.inventory.places[source]})
        side = conditions(own, inventory, c.design.protocol._aggregates[1], weights, omit=True)
        if np.isfinite(side.values[0]).all():
            tables.append(c.option(name, c.score(Pooled(c.drawn(draws).systems, [side]))))
    if not tables:
        raise Unsupported("every other measurement fails on all of some category")
    return pd.concat(tables, ignore_index=True)


def aggregation(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under the three other pairs of aggregates: option, measure, draw, system and score.

    >>> aggregation(comparison)["option"][0]
    "systems' mean, reference's median"
    """
    c = comparison._bench
    if c.inputs.resampler is None:
        raise Unsupported("it has one row for each category")
    usual = c.design.protocol._aggregates
    others: Any = tuple(next(own for own in AGGREGATES if own != name) for name in usual)
    changed = replace(c.inputs, protocol=Protocol(aggregate=others))
    systems, references = (
        {usual[index]: c.drawn(draws)[index], others[index]: side}
        for index, side in enumerate(c.pool(c.resampling(draws), changed))
    )
    tables = [
        c.option(f"systems' {a}, reference's {b}", c.score(Pooled(systems[a], references[b])))
        for a, b in product(AGGREGATES, AGGREGATES)
        if (a, b) != usual
    ]
    return pd.concat(tables, ignore_index=True)


def _variants(measure: Measure, has_features: bool) -> dict[str, Measure]:
    if isinstance(measure, RSA):
        distances = DISTANCES if has_features else ["as declared"]
        return {
            f"{own}, {statistic}".removeprefix("as declared, "): measure._with(
                distance=(own if has_features else "euclidean", measure._option("distance", 1)),
                statistic=statistic,
            )
            for own, statistic in product(distances, STATISTICS[: 2 if measure.controls else None])
        }
    if isinstance(measure, Procrustes):
        return {f"rank {rank or 'full'}": measure._with(rank=rank) for rank in RANKS}
    return {"as declared": measure}


def conventions(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under distance × statistic, or rank, × scale × standardising, as `measures` lists them.

    A rank that the categories are too few for is passed over.

    >>> conventions(comparison)["option"].nunique()
    26
    """
    c, tables = comparison._bench, []
    has_features, has_columns = (
        check(source.width for source in side)
        for check, side in ((any, c.chosen), (all, c.inputs.references))
    )
    scales = (has_columns and c.design.scales) or {"as declared": c.design.protocol.reference_transform}
    scaled = [replace(c.inputs, protocol=Protocol(reference_transform=own)) for own in scales.values()]
    for name, measure in c.inputs.measures.items():
        can_standardize = has_columns and measure._distances[1] not in UNSCALABLE
        for words, variant in _variants(measure, has_features).items():
            if variant.min_conditions > len(c.labels):
                continue
            seen = [c.seen(variant, c.drawn(draws), inputs) for inputs in scaled]
            references = [reference for own in seen for reference in own.references]
            scores = {
                title: np.split(merits(variant, seen[0].systems, references, own), len(scales), axis=1)
                for title, own in [("standardised", "subset")] * can_standardize + [("raw", None)]
            }
            for (number, scale), title in product(enumerate(scales), scores):
                option = ", ".join(own for own in (name, words, scale, title) if own != "as declared")
                tables.append(c.option(option, scores[title][number].mean(axis=1)[:, 0], name))
    return pd.concat(tables, ignore_index=True)


def precision(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores from float32 conditions and distances: option, measure, draw, system and score.

    >>> precision(comparison)["option"].unique().tolist()
    ['float32']
    """
    c = comparison._bench
    single = jax.tree.map(lambda values: values.astype(np.float32), c.seen(c.measure(), c.drawn(draws)))
    return c.option(
        "float32", merits(c.measure(), single.systems, single.references, c.standardize).mean(axis=1)[:, 0]
    )
