"""Merging: categories joined by a declared grouping, against groupings that are as plausible but random."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.conditions._pooling import conditions
from rsajax.conditions._sources import Source
from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.study._bench import Bench, Pooled, Unsupported
from rsajax.study._comparison import Comparison

RANDOM_GROUPINGS, MOST_ATTEMPTS = 100, 500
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


def merged(c: Bench, groups: Groups, draws: int = 0) -> list[Pooled]:
    """With the tokens pooled again."""
    weights = c.resampling(draws)

    def again(source: Source, aggregate: str, means: np.ndarray) -> np.ndarray:
        if aggregate == "mean" or not source.has_tokens:  # which takes no second reading of the tokens
            counts = c.inventory.counts(source)
            shares = np.array(
                [np.bincount(own, counts[own], len(counts)) / counts[own].sum() for own in groups]
            )
            return shares @ means
        rows, counted = c.inventory.rows[source], weights(source)
        joined = replace(c.inventory, rows={source: [np.hstack([rows[k] for k in own]) for own in groups]})
        return conditions(
            source, joined, aggregate, [np.hstack([counted[k] for k in own]) for own in groups]
        ).values

    drawn = c.drawn(draws)
    y = again(c.reference, c.aggregates[1], np.stack([own.reference for own in drawn]))
    xs = [
        again(c.sources[key], c.aggregates[0], np.stack([own.systems[k] for own in drawn]))
        for k, key in enumerate(c.layers.items())
    ]
    return [Pooled([x[draw] for x in xs], y[draw]) for draw in range(len(drawn))]


def _declared(c: Bench) -> dict[str, Groups]:
    if not (found := declared_groups(c)):
        raise Unsupported("no declared grouping joins its categories and leaves three or more")
    return found


def merging(comparison: Comparison, *, draws: int = 0) -> pd.DataFrame:
    """The scores under each declared grouping: option, measure, draw, system, score and categories."""
    c = comparison._bench
    tables = [
        c.option(name, c.score_each(merged(c, groups, draws)), categories=len(groups))
        for name, groups in _declared(c).items()
    ]
    return pd.concat(tables, ignore_index=True)


def _random_groups(c: Bench, name: str, declared: Groups) -> Iterator[Groups]:
    """Largest first, each group takes the next categories of a random order that keep it compact enough."""
    scale = c.plane(c.observed.reference).std(axis=0) if c.design.protocol.standardize_reference else 1
    points = c.plane(c.reference.read().values) / np.where(scale, scale, np.inf)
    moments = np.array(
        [
            [len(own), (points[own] ** 2).sum(), *points[own].sum(axis=0)]
            for own in c.inventory.rows[c.reference]
        ]
    )

    def dispersion(group: list[int]) -> float:
        """The mean squared distance of its tokens from their mean."""
        count, squares, *sums = moments[group].sum(axis=0)
        return squares / count - np.square(sums).sum() / count**2

    n = len(c.labels)
    limit = max(map(dispersion, [*declared, *([k] for k in range(n))])) * (1 + 1e-9)
    for attempt in range(MOST_ATTEMPTS):
        free, groups = np.argsort(c.uniform(f"groupings/{name}", attempt, n)).tolist(), []
        for size in sorted(map(len, declared), reverse=True):
            group = [free.pop(0)]
            for other in list(free):
                if len(group) < size and dispersion([*group, other]) <= limit:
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
    """
    c, rows = comparison._bench, []
    for name, declared in _declared(c).items():
        random = [
            groups
            for _, groups in zip(range(RANDOM_GROUPINGS), _random_groups(c, name, declared), strict=False)
        ]
        distinct = {str(groups): groups for groups in [declared, *random]}
        known = {key: c.score(merged(c, groups)[0]) for key, groups in distinct.items()}
        scores = np.array([known[str(groups)] for groups in [declared, *random]])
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
