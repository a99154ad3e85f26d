"""A request whose conditions are many rows, or categories that keep their tokens.

A choice of conditions is then a large set of rows, and the distances between all of them may not fit in
memory. So each is scored by the cheapest of three ways: from sums by category, for linear CKA; by an
ordinary request over all the rows; or from the features of its own rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import prod
from typing import NamedTuple

import jax
import numpy as np

from rsajax._threads import core_count, even_step, one_blas_thread, stop_if_abandoned
from rsajax.arrays._namespace import using_numpy
from rsajax.backends._costs import NETWORK_SIZE
from rsajax.backends._digest import Digest, Series, fold_draws, membership, stacked
from rsajax.backends._seam import Rows
from rsajax.backends.large._gram_sums import StoredRows
from rsajax.backends.large._hsic import MOST_VALUES, Sums, held_values
from rsajax.backends.large._whole import whole_scores
from rsajax.backends.native._choice import SUMS_SIZE
from rsajax.engine._request import Request, RequestScorer, is_mirrored, single
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, over_defined

MOST_DISTANCES = 2**27  # of all sides, in an ordinary request
CHUNK_ROWS, CHUNK_VALUES = 2**13, 2**21  # of the rows that are scored together, and of their scores or copies


def is_linear(measure: Measure) -> bool:
    return measure._family[:2] == ("alignment", "linear")


class Draw(NamedTuple):
    tokens: np.ndarray  # their places in the inventory's order, with the copies that were drawn
    counts: np.ndarray  # of each category
    distinct: np.ndarray  # the same, without the copies

    def sizes(self, subsets: np.ndarray) -> np.ndarray:
        """The distinct tokens of each."""
        ordered = np.sort(subsets)
        return np.sum(self.distinct[ordered], axis=1, where=np.diff(ordered, prepend=-1) > 0)

    def within(self, subsets: np.ndarray) -> np.ndarray:
        """The tokens of subsets that have equally many."""
        ends, counts = np.cumsum(self.counts)[subsets].ravel(), self.counts[subsets].ravel()
        places = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        return self.tokens[places].reshape(len(subsets), -1)


class Unreduced:
    """It gives scorers as a `Request` does."""

    def __init__(self, measure: Measure, inputs: Inputs, draws: list[int]) -> None:
        self._measure, self._inputs, first = measure, inputs, inputs.layers[0]
        self._is_square = inputs.layers == inputs.references and not inputs.protocol._changes_references
        self._sides = [(own, 0) for own in inputs.layers]
        self._sides += [] if self._is_square else [(own, 1) for own in inputs.references]
        counts, weights = inputs.inventory.counts(first), inputs.drawn(draws)(first)
        self._n, self._read, self._check = int(counts.sum()), cache(self._side), cache(self._check_values)
        self._draws = [
            Draw(
                np.repeat(np.arange(self._n), own),
                *np.add.reduceat([own, own > 0], np.cumsum(counts) - counts, axis=1),
            )
            for own in (np.ones((1, self._n), int) if weights is None else np.hstack(weights))
        ]

    def _side(self, source: Source, index: int) -> tuple[Side, np.ndarray]:
        """As it is stored, if the protocol leaves it so; and where it holds the tokens."""
        protocol = self._inputs.protocol
        if source.stored and not (index and protocol._changes_references):
            return Points(source.stored()), self._inputs.inventory.flat(source)
        side = jax.tree.map(lambda leaf: leaf[0], self._seen(source, index))
        if index and protocol.standardize_reference:
            with using_numpy():
                side = over_defined(lambda own: Points(replace(own, standardize=True).coordinates()), side)
        return side, np.arange(self._n)

    def _seen(self, source: Source, index: int) -> Side:
        return self._inputs.seen(self._measure, self._inputs.unpooled(source), source, index)

    @cached_property
    def _request(self) -> Request:
        inputs, standardize = self._inputs, self._inputs.protocol.standardize_reference
        mirrored = is_mirrored(self._measure, len(inputs.layers), len(inputs.references), standardize)
        request = Request(self._measure, standardize, mirrored)
        for index, sources in enumerate((inputs.layers, inputs.references)):
            for source in sources:
                request.add(index, single(self._seen(source, index)))
        return request

    def _check_values(self) -> None:
        """They are scored as they are stored, so a bad one shows only as NaN. Reading it names it."""
        for source, _ in self._sides:
            source.read()

    @cached_property
    def _has_features(self) -> bool:
        return all(source.width for source, _ in self._sides)

    def _sums_of(self, tokens: np.ndarray, counts: np.ndarray) -> Sums:
        with np.errstate(all="ignore"):
            sides = [
                StoredRows(side.values, rows[tokens])
                for side, rows in (self._read(*own) for own in self._sides)
            ]
        return Sums(sides, len(self._inputs.layers), counts, self._measure._family.debiased)

    @cached_property
    def _sums(self) -> list[Sums] | None:
        layers, categories = len(self._inputs.layers), len(self._inputs.inventory.labels)
        fits = held_values(self._n, categories, layers, len(self._sides) - layers) <= MOST_VALUES
        if not (fits and self._n > categories and is_linear(self._measure) and self._is_plain):
            return None
        sums = [self._sums_of(draw.tokens, draw.counts) for draw in self._draws]
        return sums if all(own.is_finite for own in sums) else None

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a set of rows can be scored from those rows alone."""
        measure, family = self._measure, self._measure._family
        special = measure._controls or measure.nan_policy == "omit" or "mahalanobis" in family.distances
        return bool(family.name) and not special and self._inputs.protocol.standardize_reference != "subset"

    def _alone(self, tokens: np.ndarray) -> np.ndarray:
        """[references, layers]"""

        def read(source: Source, index: int) -> Side:
            side, rows = self._read(source, index)
            if isinstance(side, Points):
                return Points(side.values[rows[tokens]].astype(np.float64, copy=False))
            with using_numpy():
                return side.take(rows[tokens])

        if is_linear(self._measure) and self._has_features:
            scores = self._sums_of(tokens, np.array([len(tokens)])).scores(np.zeros((1, 1), int))[0][0]
        else:
            sides, layers = [partial(read, *own) for own in self._sides], len(self._inputs.layers)
            scores = whole_scores(self._measure, sides[:layers], sides[layers:], tokens)
        if np.isnan(scores).any():
            self._check()
        return scores

    def _shares(self, rows: Rows) -> bool:
        """Whether an ordinary request is the way. It reduces all rows, and is fast on small sets."""
        size = rows.size * self._n / len(self._inputs.inventory.labels)
        small = size <= (SUMS_SIZE if is_linear(self._measure) and rows.count > 8 else NETWORK_SIZE)
        repaid = len(self._draws) * rows.count * size**2 >= self._n**2
        return not self._is_plain or (
            small and repaid and len(self._sides) * self._n**2 <= 2 * MOST_DISTANCES
        )

    def _score(self, way: str, number: int, subsets: np.ndarray) -> np.ndarray:
        """[subsets, references, layers]"""
        draw = self._draws[number]
        left = np.flatnonzero(draw.sizes(subsets) >= self._measure.min_conditions)
        scores = np.full((len(subsets), len(self._inputs.references), len(self._inputs.layers)), np.nan)
        if way == "shared":
            lengths = draw.counts[subsets[left]].sum(axis=1)
            for alike in (left[lengths == length] for length in np.unique(lengths)):
                scores[alike] = np.moveaxis(self._request.scores(draw.within(subsets[alike]))[0], -1, 0)
            return scores
        if self._sums and len(left):
            with one_blas_thread():
                scores[left], unsure = self._sums[number].scores(subsets[left])
            left = left[unsure]
        for place in left:
            stop_if_abandoned()
            scores[place] = self._alone(draw.within(subsets[place, None])[0])
        return scores

    def scorer(
        self,
        rows: Rows,
        draws: int = 0,
        references: range | None = None,
        series: list[Series] | None = None,
        observed: bool = True,
    ) -> RequestScorer:
        if rows.permuted:  # of the tokens
            return self._request.scorer(rows, draws, references)
        way = "sums" if self._sums else "shared" if self._shares(rows) else "alone"
        if way == "shared" and self._n == len(self._inputs.inventory.labels):
            return self._request.scorer(rows, draws, references, series, observed)
        wanted = references or range(len(self._inputs.references))
        shape = draws or len(self._draws), len(wanted), len(self._inputs.layers)

        def score(subsets: np.ndarray) -> np.ndarray:
            found = [self._score(way, draw, subsets)[:, wanted] for draw in range(shape[0])]
            return np.moveaxis(np.array(found), 1, -1)

        conditions = len(self._inputs.inventory.labels)
        size = rows.size * self._n // conditions
        values = max(prod(shape), conditions if way == "sums" else size)
        most = 1 if way == "alone" else min(CHUNK_ROWS, CHUNK_VALUES // values)
        # All cores share a large set, and an ordinary request has threads of its own.
        workers = core_count() if way == "sums" or (way == "alone" and size <= SUMS_SIZE) else 1
        length = even_step(-(-rows.count // workers), most)
        return RequestScorer(
            _HostScorer(score, rows, series or [], observed, length, workers, {way}), shape, False
        )


@dataclass
class _HostScorer:
    score: Callable[[np.ndarray], np.ndarray]  # from subsets to [draws, references, layers, subsets]
    rows: Rows
    series: list[Series]
    observed: bool
    length: int
    workers: int
    kernels: set[str]

    def fill(self, start: int, scores: np.ndarray) -> None:
        scores[...] = self.score(self.rows.between(start, start + scores.shape[-1]))

    def digest(self, start: int, stop: int) -> Digest:
        scores = self.score(subsets := self.rows.between(start, stop))
        scores, members = (
            scores.reshape(len(scores), -1, stop - start),
            membership(subsets, self.series[0].folding.n),
        )
        return stacked(
            [
                (own.folding.fold(own.of(scores[0]), start, members) if self.observed else {})
                | (fold_draws(own.of(scores)) if len(scores) > 1 else {})
                for own in self.series
            ]
        )
