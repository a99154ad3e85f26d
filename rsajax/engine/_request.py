"""The engine's one request: layers × references × draws by one measure, to be scored on any rows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sized
from copy import copy
from functools import partial
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from rsajax._threads import core_count, in_threads
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._platform import stays_on_device
from rsajax.backends import _seam, backend_for, native, scorer_for, xla
from rsajax.backends._digest import Series
from rsajax.backends._seam import Rows, Stack, Summary, Work
from rsajax.backends._unreduced import as_features, native_scorer, takes_crossed_rows
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side, take_rows
from rsajax.sampling._pilots import chance_orders, order_count, pilot_subsets
from rsajax.statistics._intervals import known_mean

BATCH_VALUES = 2**23  # that wait to be reduced together
MOST_JOINED = 2**17  # values of features that take longer to copy into a stack than to reduce alone
MOST_SHUFFLED_COPIES = 16


def is_mirrored(measure: Measure, layers: int, references: int, standardize: str | None) -> bool:
    """Whether the sides change places. A kernel does least for a layer, so the more numerous should be those.

    What changes with the subset or the order stays a reference.
    """
    plain = standardize != "subset" and not measure._controls and measure.nan_policy != "omit"
    return references > layers and plain and measure.symmetric


def _stacks(parts: list[Stack], most: float = inf) -> list[Stack]:
    """Parts with more values than `most` stay apart."""
    alike = defaultdict(list)
    for part in parts:
        values = part.sides.values
        apart = (values.size > most or stays_on_device(values)) and id(part)
        alike[jax.tree.structure(part.sides), len(values), values.shape[2:], apart].append(part)
    return [_joined(group) if len(group) > 1 else group[0] for group in alike.values()]


def _joined(parts: list[Stack]) -> Stack:
    sides = jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=1), *(part.sides for part in parts))
    numbers = np.concatenate([part.numbers for part in parts])
    if (np.diff(numbers) < 0).any():
        sides = jax.tree.map(lambda leaf: leaf[:, np.argsort(numbers)], sides)
    return Stack(np.sort(numbers).tolist(), sides)


class Request:
    """Sides are reduced as they are added, so their features need not all be in memory."""

    def __init__(
        self, measure: Measure, standardize: str | None, mirrored: bool, narrow: bool = True
    ) -> None:
        self.measure, self._mirrored, self.n = measure, mirrored, 0
        self._standardize, self._narrow, self._backend = standardize, narrow, backend_for(measure)
        self._counts, self._held, self._is_stacked = [0, 0], 0, False
        self._waiting: list[list[Stack]] = [[], []]
        self._reduced: list[list[Stack]] = [[], []]

    @property
    def rows(self) -> int:
        """That a shuffle reorders. Here each condition is one."""
        return self.n

    @property
    def _measure(self) -> Measure:
        return self.measure._reading(1, 0) if self._mirrored else self.measure

    def add(self, index: int, sides: Side) -> None:
        """More layers (index 0) or references (index 1), as [draws, count]. One draw stands for all."""
        (draws, count), first = sides.batch_shape, self._counts[index]
        self._waiting[index].append(Stack(list(range(first, first + count)), sides))
        self._counts[index], self.n, self._is_stacked = first + count, sides.n, False
        self._held += max(sides.values.size, draws * count * sides.n**2)
        if self._held >= BATCH_VALUES:
            self._reduce()

    def _smaller(self, options: dict[str, Any], stack: Stack) -> Stack:
        if stays_on_device(stack.sides.values):  # only what is left of it comes to the host
            return Stack(
                stack.numbers, xla.BACKEND.reduce(self._measure, stack.sides, **options | {"narrow": True})
            )
        kept = as_features(self._measure, stack.sides, options["standardize"])
        return Stack(stack.numbers, kept or self._backend.reduce(self._measure, stack.sides, **options))

    def _reduce(self) -> None:
        for index, standardize in enumerate((None, self._standardize)):
            options = {"index": index ^ self._mirrored, "standardize": standardize, "narrow": self._narrow}
            stacks, smaller = self._waiting[index], partial(self._smaller, options)
            if self._backend is native.BACKEND and len(stacks) >= core_count():
                self._reduced[index] += in_threads(smaller, _stacks(stacks, MOST_JOINED), core_count())
            else:
                self._reduced[index] += map(smaller, _stacks(stacks))
        self._waiting, self._held = [[], []], 0

    def _sides(self) -> list[list[Stack]]:
        if not self._is_stacked:
            self._reduce()
            self._reduced, self._is_stacked = [_stacks(parts) for parts in self._reduced], True
        return self._reduced

    def _changed(self, measure: Measure, change: Callable[[int, Side], Side]) -> "Request":
        """A copy with other reduced sides, made from these and their index."""
        sides, other = self._sides(), copy(self)
        other._reduced = [
            [Stack(numbers, change(index, stack)) for numbers, stack in side]
            for index, side in enumerate(sides)
        ]
        other.measure, other.n = measure, other._reduced[0][0].sides.n
        return other

    def under(self, measure: Measure) -> "Request":
        """By a measure that reduces a side as this one's does."""
        return self._changed(measure, lambda _, sides: sides)

    def within(self, conditions: np.ndarray) -> "Request":
        """Of draw 0, on those conditions alone."""
        with using_numpy():
            measure = self.measure._take(conditions)
        return self._changed(measure, lambda _, sides: take_rows(_first(sides, 1), conditions))

    def chance(self, size: int, count: int, draws: int = 1) -> np.ndarray:
        """[draws, references, layers, shuffles]. Of subsets, each is a mean, and they have `count` in all."""
        shuffles = order_count(self.n)
        if size == self.n:
            rows = Rows.listed(chance_orders(self.n, shuffles), permuted=True)
            return self.scorer(rows, draws).scores(0, shuffles)
        # Both sides are shuffled, so that one table of subsets gives each side new ones each time.
        shuffles = min(shuffles, count // 4, MOST_SHUFFLED_COPIES)
        orders = chance_orders(self.n, 2 * shuffles).reshape(shuffles, 2, -1)
        rows, means = pilot_subsets(self.n, size, count // shuffles), []
        if takes_crossed_rows(self.measure) and all(y.sides.keep is None for y in self._sides()[1]):
            # The same scores, with no shuffled copy of a side.
            pairs = orders[:, :, rows.between(0, rows.count)].swapaxes(1, 2).reshape(-1, 2, size)
            pairs = pairs[:, ::-1] if self._mirrored else pairs
            crossed = Rows(size, len(pairs), lambda start, stop: pairs[start:stop], crossed=True)
            scores = self.scorer(crossed, 1).scores(0, len(pairs))
            return known_mean(scores.reshape(*scores.shape[:3], shuffles, -1), axis=-1)
        for pair in orders:
            shuffled = self._changed(self.measure, partial(_shuffled, pair))
            means.append(known_mean(shuffled.scorer(rows).scores(0, rows.count), axis=-1))
        return np.moveaxis(np.concatenate(means), 0, -1)[None]

    def scorer(
        self,
        rows: Rows,
        draws: int = 0,
        references: range | None = None,
        series: list[Series] | None = None,
        observed: bool = True,
    ) -> "RequestScorer":
        """It may be limited to the first few draws, and to some references. With series, it gives digests."""
        sides = self._sides()
        draws = draws or max(len(stack.sides.values) for side in sides for stack in side)
        wanted = range(self._counts[0]), references or range(self._counts[1])
        x, y = (_within(side, draws, numbers) for side, numbers in zip(sides, wanted, strict=True))
        cells = np.arange(len(wanted[0]) * len(wanted[1]))
        if self._mirrored:
            x, y, cells = y, x, cells.reshape(len(wanted[0]), -1).T.ravel()
            rows = rows.inverted() if rows.permuted else rows
        work = Work(self._measure, x, y, rows, Summary(series, cells, observed) if series else None)
        scorer = native_scorer(work) if rows.crossed else scorer_for(work)
        return RequestScorer(scorer, work.shape, self._mirrored)

    def scores(self, rows: np.ndarray | Rows, permuted: bool = False) -> np.ndarray:
        rows = rows if isinstance(rows, Rows) else Rows.listed(rows, permuted)
        return self.scorer(rows).scores(0, rows.count)


def _first(sides: Side, draws: int) -> Side:
    return jax.tree.map(itemgetter(slice(draws)), sides)


def _shuffled(orders: np.ndarray, index: int, sides: Side) -> Side:
    """Draw 0 under that side's order, of [2, n]."""
    return take_rows(_first(sides, 1), orders[index])


def _within(stacks: list[Stack], draws: int, wanted: range) -> list[Stack]:
    """With just so many draws, and with the wanted items numbered from 0."""
    found = []
    for numbers, sides in stacks:
        start, stop = bisect_left(numbers, wanted.start), bisect_left(numbers, wanted.stop)
        kept = sides
        if sides.batch_shape != (draws, stop - start):
            kept = jax.tree.map(itemgetter(np.s_[:draws, start:stop]), sides)
            kept = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (draws, *leaf.shape[1:])), kept)
        found.append(Stack([number - wanted.start for number in numbers[start:stop]], kept))
    return [stack for stack in found if stack.numbers]


class RequestScorer(NamedTuple):
    backend: _seam.Scorer
    shape: tuple[int, int, int]  # as the back end has it
    mirrored: bool

    def scores(self, start: int, stop: int) -> np.ndarray:
        """[draws, references, layers, rows]"""
        scores, length = np.empty((*self.shape, stop - start)), self.backend.length

        def fill(first: int) -> None:
            self.backend.fill(start + first, scores[..., first : first + length])

        list(in_threads(fill, range(0, stop - start, length), self.backend.workers))
        return scores.swapaxes(1, 2) if self.mirrored else scores


def single(side: Side) -> Side:
    """One layer's or reference's [draws], as [draws, 1]."""
    return jax.tree.map(lambda leaf: leaf[:, None], side)


def request_of(
    measure: Measure,
    layers: Iterable[Side],
    references: Iterable[Side],
    standardize: str | None = None,
) -> Request:
    """From single sides, each [draws]. Sides that come one by one are taken to be many."""
    counts = isinstance(layers, Sized) and isinstance(references, Sized) and (len(layers), len(references))
    request = Request(measure, standardize, bool(counts and is_mirrored(measure, *counts, standardize)))
    for index, sides in enumerate((layers, references)):
        for side in sides:
            request.add(index, single(side))
    return request
