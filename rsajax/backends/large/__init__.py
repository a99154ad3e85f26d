"""Sides whose conditions are many rows, or categories that keep their tokens.

A choice of conditions is then a large set of rows, and the distances between all of them may not fit in
memory. So each is scored by the cheapest of these ways:
- for linear CKA, from "sums" by category, or by the parts of a few "overlapping" sets;
- by the ordinary kernels, from the "distances" between all rows, or the "gathered" features of small sets;
- "alone", from the features of its own rows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rsajax._allowance import memory_bytes
from rsajax._threads import core_count, even_step, one_blas_thread, stop_if_abandoned
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._pairs import pair_count
from rsajax.backends._costs import (
    LANES,
    MOST_COORDINATES,
    NETWORK_SIZE,
    SUMS_SIZE,
    UNTABLED_SIZE,
    always_reduced,
    most_size,
)
from rsajax.backends._families import family_of, native_family, reads_features
from rsajax.backends._host import HostScorer
from rsajax.backends._seam import Rows, Scorer, Stack, StoredSide, StoredWork, Summary, Work
from rsajax.backends.large._gram_sums import StoredRows
from rsajax.backends.large._hsic import MOST_VALUES, Sums, held_values
from rsajax.backends.large._whole import whole_scores
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._side import Points, Side

CHUNK_ROWS, CHUNK_VALUES = 2**13, 2**21  # of the rows that are scored together, and of their scores or copies
GATHERED_VALUES = 2**22
MOST_OVERLAPPING, MOST_KINDS = 16, 32  # sets, and the parts into which they cut the rows
WHOLE = b""  # the key of any sums whose parts hold each row once, and so also score all the rows
CALL, NUMPY_PAIR = 300_000, 100  # nanoseconds for a side that is scored alone, and for each of its pairs


class Draw(NamedTuple):
    tokens: np.ndarray  # their places in the inventory's order, with the copies that were drawn
    counts: np.ndarray  # of each category
    distinct: np.ndarray  # the same, without the copies

    def sizes(self, subsets: np.ndarray) -> np.ndarray:
        """The number of distinct tokens in each subset."""
        ordered = np.sort(subsets)
        return np.sum(self.distinct[ordered], axis=1, where=np.diff(ordered, prepend=-1) > 0)

    def within(self, subsets: np.ndarray) -> np.ndarray:
        """The tokens of subsets that have equally many."""
        ends, counts = np.cumsum(self.counts)[subsets].ravel(), self.counts[subsets].ravel()
        places = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        return self.tokens[places].reshape(len(subsets), -1)


class LargeKernels:
    def __init__(self, work: StoredWork, of_features: Callable[[Work], Scorer] | None) -> None:
        """`of_features` gives a scorer for sides that are not reduced, if the back end has one."""
        self._of_features = of_features
        self.shared: dict[bytes, Sums] = {}  # with the kernels of the measure's debiased form
        self._work, self._measure, self._sides = work, work.measure, [*work.layers, *work.references]
        self._n, self._categories = int(work.counts.sum()), len(work.counts)
        starts = np.cumsum(work.counts) - work.counts
        self._draws = [
            Draw(
                np.repeat(np.arange(self._n), copies), *np.add.reduceat([copies, copies > 0], starts, axis=1)
            )
            for copies in work.copies
        ]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a set of rows can be scored from those rows alone."""
        measure = self._measure
        is_special = measure._controls or measure.nan_policy == "omit" or "mahalanobis" in measure._distances
        return measure._runs_in_numpy and not is_special and self._work.standardize != "subset"

    def _drops_copies(self, rows: np.ndarray) -> Any:
        """For rows [..., size]: whether the measure leaves out pairs of copies, which sums cannot do."""
        return bool(self._measure._reads_repeats) & (np.diff(np.sort(rows)) == 0).any(axis=-1)

    def _sums_of(self, tokens: np.ndarray, counts: np.ndarray) -> Sums:
        debiased, key = family_of(self._measure).debiased, tokens.tobytes() + counts.tobytes()
        if key in self.shared:
            return self.shared[key].under(debiased)
        with np.errstate(all="ignore"):
            sides = [StoredRows(side.values, rows[tokens]) for side, rows in (s.read() for s in self._sides)]
        sums = Sums(sides, len(self._work.layers), counts, debiased)
        if len(counts) == self._categories or np.array_equal(tokens, np.arange(self._n)):
            self.shared[key] = sums
        return sums

    def _overlapping(self, tokens: np.ndarray) -> np.ndarray:
        """[1, references, layers, sets]. Rows that lie in the same sets are summed as one category."""
        members = np.zeros((self._n, len(tokens)), bool)
        members[tokens, np.arange(len(tokens))[:, None]] = True
        used = np.flatnonzero(members.any(axis=1))
        kinds, codes, counts = np.unique(members[used], axis=0, return_inverse=True, return_counts=True)
        sums = (
            self._sums_of(used[np.argsort(codes, kind="stable")], counts)
            if len(kinds) <= MOST_KINDS
            else None
        )
        if sums and len(used) == self._n:
            self.shared[WHOLE] = sums

        def score(row: np.ndarray, held: np.ndarray) -> np.ndarray:
            if sums and sums.is_finite and counts[held].sum() == len(row):  # so it has no copies
                scores, unsure = sums.scores(np.flatnonzero(held)[None])
                return self._alone(row) if unsure[0] else scores[0]
            return self._alone(row)

        return np.stack(list(map(score, tokens, kinds.T)), axis=-1)[None]

    @cached_property
    def _sums(self) -> list[Sums] | None:
        held = held_values(self._n, self._categories, len(self._work.layers), len(self._work.references))
        if not (
            held <= MOST_VALUES
            and self._n > self._categories
            and is_linear_cka(self._measure)
            and self._is_plain
            and not any(self._drops_copies(draw.tokens) for draw in self._draws)
        ):
            return None
        sums = [self._sums_of(draw.tokens, draw.counts) for draw in self._draws]
        return sums if all(draw.is_finite for draw in sums) else None

    def _alone(self, tokens: np.ndarray) -> np.ndarray:
        """[references, layers]"""

        def read(stored: StoredSide) -> Side:
            side, rows = stored.read()
            if isinstance(side, Points):
                return Points(side.values[rows[tokens]].astype(np.float64, copy=False))
            with using_numpy():
                return side.take(rows[tokens])

        has_features = all(side.width for side in self._sides)
        if is_linear_cka(self._measure) and has_features and not self._drops_copies(tokens):
            if WHOLE in self.shared and np.array_equal(tokens, np.arange(self._n)):
                sums = self.shared[WHOLE].under(self._measure.debiased)
            else:
                sums = self._sums_of(tokens, np.array([len(tokens)]))
            scores = sums.scores(np.arange(sums.categories)[None])[0][0]
        else:
            sides, layers = [partial(read, side) for side in self._sides], len(self._work.layers)
            scores = whole_scores(self._measure, sides[:layers], sides[layers:], tokens)
        for side in self._sides if np.isnan(scores).any() else ():
            side.check()
        return scores

    def _gathered(self, tokens: np.ndarray) -> np.ndarray:
        """[1, references, layers, sets], from the features of the rows that any of these sets has."""
        assert self._of_features
        used, places = np.unique(tokens, return_inverse=True)

        def stacks(sides: Sequence[StoredSide]) -> Iterator[Stack]:
            for width in {side.width for side in sides}:
                numbers = [number for number, side in enumerate(sides) if side.width == width]
                values = np.empty((1, len(numbers), len(used), width))
                for out, (side, rows) in zip(values[0], (sides[k].read() for k in numbers), strict=True):
                    out[...] = side.values[rows[used]]
                yield Stack(numbers, Points(values))

        layers = list(stacks(self._work.layers))
        references = list(stacks(self._work.references)) or layers
        work = Work(self._measure, layers, references, Rows.listed(places.reshape(tokens.shape)), None)
        self._of_features(work).fill(0, scores := np.empty((*work.shape, len(tokens))))
        for side in self._sides if np.isnan(scores).any() else ():
            side.check()
        return scores

    def _choice(self, rows: Rows) -> str:
        """Pick the cheapest kernel. Ordinary ones need all distances once, then are fast on small sets."""
        measure, widths = self._measure, [side.width for side in self._sides]
        if rows.permuted or not self._is_plain or self._n == self._categories <= always_reduced(measure):
            return "distances"
        if self._sums:
            return "sums"
        size, width = rows.size * self._n // self._categories, sum(widths) / len(widths)
        is_small = size <= max(NETWORK_SIZE, most_size(native_family(measure)))
        # Against one reference, RSA gains nothing from preparing each side once.
        is_small |= measure._compares_pairs and len(self._work.references) == 1
        fits = 8 * len(self._sides) * pair_count(self._n) <= memory_bytes() // 4
        # Nanoseconds for a side: in one set, and for all its distances.
        can_gather = self._of_features and all(widths) and 2 * rows.count >= LANES
        if can_gather and size <= UNTABLED_SIZE:
            other, each = "gathered", width * (3 * size + pair_count(size) / 16)
        elif can_gather and reads_features(measure) and size * max(widths) <= MOST_COORDINATES // 2:
            other, each = "gathered", size * width * (3 + width / 30)
        elif measure._compares_pairs or (measure._holds_squares and not is_linear_cka(measure)):
            other, each = "alone", CALL + pair_count(size) * (NUMPY_PAIR + width / 16)
        else:
            other, each = "alone", CALL + size * width * (5 + min(size / 2, width) / 30)
        overlap = 1 < rows.count <= MOST_OVERLAPPING and rows.count * size**2 > self._n**2
        if other == "alone" and overlap and is_linear_cka(measure) and all(widths):
            other, each = "overlapping", each / 2
        is_repaid = len(self._draws) * rows.count * each >= pair_count(self._n) * (5 + width / 16)
        return "distances" if is_small and is_repaid and fits else other

    def _score(self, kernel: str, number: int, subsets: np.ndarray, ordinary: Callable) -> np.ndarray:
        """[subsets, references, layers]"""
        draw, work = self._draws[number], self._work
        left = np.flatnonzero(draw.sizes(subsets) >= self._measure.min_conditions)
        scores = np.full((len(subsets), len(work.references or work.layers), len(work.layers)), np.nan)
        if kernel in ("distances", "gathered", "overlapping"):
            ordinary = {"gathered": self._gathered, "overlapping": self._overlapping}.get(kernel, ordinary)
            lengths = draw.counts[subsets[left]].sum(axis=1)
            for alike in (left[lengths == length] for length in np.unique(lengths)):
                scores[alike] = np.moveaxis(ordinary(draw.within(subsets[alike]))[0], -1, 0)
            return scores
        if self._sums and len(left):
            with one_blas_thread():
                scores[left], unsure = self._sums[number].scores(subsets[left])
            left = left[unsure | self._drops_copies(subsets[left])]
        for place in left:
            stop_if_abandoned()
            scores[place] = self._alone(draw.within(subsets[place, None])[0])
        return scores

    def scorer(
        self, rows: Rows, draws: int, references: range, summary: Summary | None, ordinary: Callable
    ) -> HostScorer | None:
        """None if the ordinary kernels take these rows as they are. `ordinary` scores tokens by those."""
        kernel = self._choice(rows)
        if kernel == "distances" and (rows.permuted or self._n == self._categories):
            return None

        def score(subsets: np.ndarray) -> np.ndarray:
            found = [self._score(kernel, draw, subsets, ordinary)[:, references] for draw in range(draws)]
            return np.moveaxis(np.array(found), 1, -1)

        size = rows.size * self._n // self._categories
        values = max(
            prod([draws, len(references), len(self._work.layers)]),
            self._categories if kernel == "sums" else size,
        )
        most = 1 if kernel == "alone" else min(CHUNK_ROWS, CHUNK_VALUES // values)
        if kernel == "gathered":
            most = min(most, max(LANES, GATHERED_VALUES // (size * sum(side.width for side in self._sides))))
        # All cores share a large set, and the ordinary kernels have threads of their own.
        is_shared = kernel in ("distances", "overlapping") or (kernel == "alone" and size > SUMS_SIZE)
        workers = 1 if is_shared else core_count()
        return HostScorer(score, rows, summary, even_step(-(-rows.count // workers), most), workers, {kernel})
