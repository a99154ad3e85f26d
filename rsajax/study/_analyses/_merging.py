"""Declared groupings and inventories, among random ones and among the subsets of their size."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.inputs._inventory import Places
from rsajax.inputs._pooling import conditions
from rsajax.inputs._sources import Source
from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.measures._side import Points, Side
from rsajax.study._bench import Bench, Pooled, Unsupported
from rsajax.study._comparison import Comparison

RANDOM_GROUPINGS, MOST_ATTEMPTS, TOGETHER = 100, 500, 21
Groups = list[list[int]]  # of the categories' numbers


def declared_groups(c: Bench) -> dict[str, Groups]:
    """Each grouping that joins something, leaves enough to compare, and differs from those before it."""
    found: dict[str, Groups] = {}
    for name, join in c.design.groupings.items():
        names = pd.Series([join(str(label)) for label in c.labels])
        groups = sorted(own.tolist() for own in names.groupby(names).indices.values())
        if FEWEST_CONDITIONS <= len(groups) < len(c.labels) and groups not in found.values():
            found[name] = groups
    return found


def merged(c: Bench, groupings: list[Groups], draws: int = 0) -> Pooled:
    """With the tokens pooled again: each grouping's draws in turn. All have as many groups."""
    weights, drawn = c.resampling(draws), c.drawn(draws)
    if c.measure()._controls or not all(source.width for source in (*c.chosen, *c.inputs.references)):
        raise Unsupported("the categories of an RDM cannot be joined")
    distinct = {tuple(own) for groups in groupings for own in groups}  # which are each pooled once
    numbers = {own: number for number, own in enumerate(sorted(distinct))}
    belongs = np.array([np.bincount(own, minlength=len(c.labels)) for own in numbers])
    places = [[numbers[tuple(own)] for own in groups] for groups in groupings]
    aggregates = c.design.protocol._aggregates

    def again(index: int, source: Source, means: Side) -> Side:
        counts = belongs * c.inventory.counts(source)
        if aggregates[index] == "mean" or not source.has_tokens:
            values = counts / counts.sum(axis=1, keepdims=True) @ means.values  # with no second reading
        else:
            rows, counted = c.inventory.rows(source), weights(source)
            joined = Places(np.hstack([rows[k] for own in numbers for k in own]), counts.sum(axis=1))
            counted = counted and [np.hstack([counted[k] for k in own]) for own in numbers]
            values = conditions(
                source, replace(c.inventory, places={source: joined}), "median", counted
            ).values
        return Points(np.concatenate([values[:, own] for own in places]))

    return Pooled(
        list(map(partial(again, 0), c.chosen, drawn.systems)),
        list(map(partial(again, 1), c.inputs.references, drawn.references)),
    )


def _declared(c: Bench) -> dict[str, Groups]:
    if not (found := declared_groups(c)):
        raise Unsupported("no declared grouping joins its categories and leaves three or more")
    return found


def merging(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under each declared grouping: option, measure, draw, system, score and categories.

    >>> merging(comparison)["option"].unique().tolist()
    ['a with b']
    """
    c = comparison._bench
    tables = [
        c.option(name, c.score(merged(c, [groups], draws)), categories=len(groups))
        for name, groups in _declared(c).items()
    ]
    return pd.concat(tables, ignore_index=True)


def _random_groups(c: Bench, name: str, declared: Groups) -> Iterator[Groups]:
    """Largest first, each group takes the next categories of a random order that keep it compact enough."""
    scale = c.plane(c.observed.references[0]).std(axis=0) if c.standardize else 1
    points = c.plane(Points(c.reference.read().values[None])) / np.where(scale, scale, np.inf)
    moments = np.array(
        [
            [len(own), (points[own] ** 2).sum(), *points[own].sum(axis=0)]
            for own in c.inventory.rows(c.reference)
        ]
    )

    @cache
    def dispersion(*group: int) -> float:
        """The mean squared distance of its tokens from their mean."""
        count, squares, *sums = moments[list(group)].sum(axis=0)
        return squares / count - np.square(sums).sum() / count**2

    n = len(c.labels)
    limit = max(dispersion(*own) for own in [*declared, *([k] for k in range(n))]) * (1 + 1e-9)
    for attempt in range(MOST_ATTEMPTS):
        free, groups = np.argsort(c.uniform(f"groupings/{name}", attempt, n)).tolist(), []
        for size in sorted(map(len, declared), reverse=True):
            group = [free.pop(0)]
            for other in list(free):
                if len(group) < size and dispersion(*group, other) <= limit:
                    group.append(free.pop(free.index(other)))
            if len(group) < size:
                break
            groups.append(sorted(group))
        else:
            yield sorted(groups)


def random_merging(comparison: Comparison) -> pd.DataFrame:
    """Each declared grouping among up to 100 random ones, for the gap and for the systems' mean score.

    Those have its group sizes, and no group more dispersed in the reference than an attested or declared
    category. `distinct` counts them without repeats, and `percentile` is the declared one's among them.

    >>> len(random_merging(comparison))  # the gap, and the mean score
    2
    """
    c, rows = comparison._bench, []
    for name, declared in _declared(c).items():
        random = list(islice(_random_groups(c, name, declared), RANDOM_GROUPINGS))
        every = [declared, *random]
        scores = np.vstack(
            [c.score(merged(c, every[k : k + TOGETHER])) for k in range(0, len(every), TOGETHER)]
        )
        for quantity, values in {"gap": c.gap(scores), "mean score": scores.mean(axis=1)}.items():
            others = pd.Series(values[1:])
            rows.append(
                {"option": name, "quantity": quantity, "declared": values[0], "random": others.mean()}
                | {"percentile": percentile_of(values[0], values[1:]), "groupings": len(random)}
                | {"distinct": len(set(map(str, random)))}
            )
    return pd.DataFrame(rows)


def percentile_of(value: float, others: np.ndarray) -> float:
    """Those within rounding of it count half."""
    differences = pd.Series(value - others).dropna()
    return 50 + 50 * np.sign(differences.where(differences.abs() > TIE, 0)).mean()


def percentile(comparison: Comparison) -> pd.DataFrame:
    """For each declared inventory and grouping, and for the gap and each system: value, percentile, exact.

    >>> percentile(comparison)["percentile"].round().tolist()
    [78.0, 89.0, 44.0, 78.0]
    """
    c = comparison._bench
    chosen = {}
    with suppress(Unsupported):
        chosen = {name: (len(own), c.score(merged(c, [own]))[0]) for name, own in declared_groups(c).items()}
    for name, labels in c.design.inventories.items():
        mask = np.isin(c.labels, labels)
        if FEWEST_CONDITIONS <= mask.sum() == len(set(labels)) < len(mask):
            chosen[name] = mask.sum(), c.over(np.flatnonzero(mask)[None], c.observed)[0]
    if not chosen:
        raise Unsupported("no declared inventory is a part of its categories, and no grouping joins any")
    rows = []
    for name, (size, own) in chosen.items():
        others = c.subset_scores(int(size))
        quantities = [("", c.gap(own), c.gap(others)), *zip(c.systems, own, others.T, strict=True)]
        rows += [
            {
                "option": name,
                "size": size,
                "exact": c.is_exact(size),
                "quantity": "score" if system else "gap",
            }
            | {"system": system, "value": float(value), "percentile": percentile_of(float(value), values)}
            for system, value, values in quantities
        ]
    return pd.DataFrame(rows)
