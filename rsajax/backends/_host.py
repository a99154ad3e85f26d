"""Scoring that is driven from Python, a span of rows at a time, and summarised in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from rsajax.arrays._namespace import using_numpy
from rsajax.backends._digest import Digest, fold_draws, membership, stacked
from rsajax.backends._missing import StackPair, compacted, split
from rsajax.backends._seam import Rows, Scorer, Stack, Summary, Work


@dataclass
class HostScorer:
    score: Callable[[np.ndarray], np.ndarray]  # from subsets to [draws, references, layers, subsets]
    rows: Rows
    summary: Summary | None
    length: int
    workers: int
    kernels: set[str]

    def fill(self, start: int, scores: np.ndarray) -> None:
        scores[...] = self.score(self.rows.between(start, start + scores.shape[-1]))

    def digest(self, start: int, stop: int) -> Digest:
        assert self.summary
        (followed, cells, observed), subsets = self.summary, self.rows.between(start, stop)
        scores, members = self.score(subsets), membership(subsets, followed[0].folding.n)
        scores = scores.reshape(len(scores), -1, stop - start)[:, cells]
        return stacked(
            [
                (series.folding.fold(series.of(scores[0]), start, members) if observed else {})
                | (fold_draws(series.of(scores)) if len(scores) > 1 else {})
                for series in followed
            ]
        )


def without_missing(scorer: Callable[[Work], Scorer], work: Work, rows: np.ndarray) -> np.ndarray:
    """For a measure that cannot read a mask: drop masked and omitted conditions from each row first."""
    scores = np.full((*work.shape, len(rows)), np.nan)
    for x, y in product(work.layers, work.references):
        with using_numpy():
            groups = split(StackPair(work.measure, x.sides, y.sides, work.rows.permuted))
        found = np.full((len(scores), len(y.numbers), len(x.numbers), len(rows)), np.nan)
        for place, present, pair in groups:
            if pair is None:
                continue
            measure, part = pair.measure._with(nan_policy="propagate"), found[place]
            stacks = [
                [Stack(list(range(side.batch_shape[1])), side)] for side in (pair.layers, pair.references)
            ]
            for chosen, left in compacted(rows, present):
                if left.shape[1] >= measure.min_conditions:
                    plain = Work(measure, stacks[0], stacks[1], Rows.listed(left, pair.permuted), None)
                    scorer(plain).fill(0, filled := np.empty((*plain.shape, len(left))))
                    part[..., chosen] = filled
            found[place] = part
        scores[np.ix_(range(len(scores)), y.numbers, x.numbers)] = found
    return scores
