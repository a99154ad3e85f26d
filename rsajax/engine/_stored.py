"""A request on inputs that need no pooling. They stay as stored, until a kernel asks for their distances."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import jax
import numpy as np

from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._numbers import as_numbers
from rsajax.backends import LargeKernels
from rsajax.backends._costs import NETWORK_SIZE, SUMS_SIZE, always_reduced, most_size
from rsajax.backends._digest import Series
from rsajax.backends._families import native_family
from rsajax.backends._seam import Rows, StoredWork, Summary
from rsajax.backends._unreduced import native_scorer, takes_features
from rsajax.engine._limits import check_distances
from rsajax.engine._request import Request, RequestScorer, is_mirrored, single
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._inventory import Places
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, over_defined, take_rows
from rsajax.sampling._pilots import FEWEST_ORDERS, chance_orders, pilot_subsets
from rsajax.statistics._intervals import known_mean

BLOCK_VALUES = 2**20  # of the layers of a stack that are read together


def _read(measure: Measure, inputs: Inputs, source: Source, index: int) -> Side:
    return inputs.as_measured(measure, inputs.unpooled(source), source, index)


def _blocks(measure: Measure, inputs: Inputs, index: int) -> Iterator[Side]:
    """Each [1, count]. Read one by one, thousands of small layers would take longer than their scores."""
    sources = (inputs.layers, inputs.references)[index]
    for _, alike in groupby(sources, lambda source: (source.name, source.width, bool(source.stored))):
        first = (run := list(alike))[0]
        step = max(1, BLOCK_VALUES // (first.rows * max(first.rows, first.width or 0)))
        is_plain = first.stored and not (first.has_tokens or (index and inputs.protocol.reference_transform))
        for block in (run[start : start + step] for start in range(0, len(run), step)):
            arrays = [source.stored() for source in block if source.stored] if is_plain and step > 1 else []
            if len(arrays) > 1 and np.isfinite(values := as_numbers(np.stack(arrays), first.name)).all():
                side = take_rows(Points(values), inputs.inventory.flat(first))
                yield jax.tree.map(lambda leaf: leaf[None], inputs.as_measured(measure, side, first, index))
            else:
                yield from (single(_read(measure, inputs, source, index)) for source in block)


class _StoredSource:
    def __init__(self, measure: Measure, inputs: Inputs, source: Source, index: int) -> None:
        self._measure, self._inputs, self._source, self._index = measure, inputs, source, index
        self.width, self._is_checked = source.width or 0, False

    @cached_property
    def _values(self) -> tuple[Side, np.ndarray]:
        protocol, source, index = self._inputs.protocol, self._source, self._index
        if source.stored and not (index and protocol._changes_references):
            return Points(np.asarray(source.stored())), self._inputs.inventory.flat(source)
        side = jax.tree.map(
            lambda leaf: np.asarray(leaf[0]), _read(self._measure, self._inputs, source, index)
        )
        if index and protocol.standardize_reference:
            with using_numpy():
                side = over_defined(lambda rows: Points(replace(rows, standardize=True).coordinates()), side)
        return side, np.arange(side.n)

    def read(self) -> tuple[Side, np.ndarray]:
        return self._values

    def check(self) -> None:
        if not self._is_checked:
            self._source.read()
            self._is_checked = True


class StoredRequest:
    def __init__(self, measure: Measure, inputs: Inputs, draws: list[int]) -> None:
        self.measure, self._inputs, self._drawn, first = measure, inputs, draws, inputs.layers[0]
        counts, weights = inputs.inventory.counts(first), inputs.drawn(draws)(first)
        copies = np.ones((1, counts.sum()), int) if weights is None else np.hstack(weights)
        is_square = inputs.layers == inputs.references and not inputs.protocol._changes_references
        layers, references = (
            [_StoredSource(measure, inputs, source, index) for source in side]
            for index, side in enumerate((inputs.layers, [] if is_square else inputs.references))
        )
        work = StoredWork(measure, layers, references, inputs.protocol.standardize_reference, counts, copies)
        self._draws, self._kernels = (
            len(copies),
            LargeKernels(work, native_scorer if takes_features(measure) else None),
        )
        self.n, self.rows = len(counts), int(counts.sum())
        self._most_reduced = always_reduced(measure)
        self._source: StoredRequest | None = None  # whose reduced sides it shares

    def under(self, measure: Measure) -> "StoredRequest":
        """By a measure that reduces a side as this one's does."""
        other = StoredRequest(measure, self._inputs, self._drawn)
        other._source, other._kernels.shared = self, self._kernels.shared
        return other

    def _on(self, rows: list[np.ndarray], counts: np.ndarray) -> "StoredRequest":
        """Of draw 0, with those rows of the layers and of the references, and so many in each condition."""
        inputs, places, sides = self._inputs, {}, []
        for side, chosen in zip((inputs.layers, inputs.references), rows, strict=True):
            sides.append([replace(source) for source in side])  # a source may be on both sides
            for source, copied in zip(side, sides[-1], strict=True):
                places[copied] = Places(inputs.inventory.flat(source)[chosen], counts)
        inventory = replace(inputs.inventory, labels=np.arange(len(counts)), places=places)
        inputs = replace(inputs, layers=sides[0], references=sides[1], inventory=inventory, resampler=None)
        with using_numpy():
            return StoredRequest(self.measure._take(rows[1]), inputs, [0])

    def within(self, conditions: np.ndarray) -> "Request | StoredRequest":
        """Of draw 0, on those conditions alone."""
        if len(conditions) == self.n:
            return self
        if self.rows == self.n <= self._most_reduced:
            return self._reduced.within(conditions)
        inventory, first = self._inputs.inventory, self._inputs.layers[0]
        rows = np.flatnonzero(np.isin(inventory.codes(first), conditions))
        return self._on([rows, rows], inventory.counts(first)[conditions])

    def chance(self, size: int, count: int) -> np.ndarray:
        """As a `Request` finds it. Tokens are shuffled one by one, and many rows need no distances."""
        is_small = self.rows <= SUMS_SIZE and size * self.rows <= self._most_reduced * self.n
        if is_small and self.n in (size, self.rows):
            return self._reduced.chance(size * self.rows // self.n, count)
        # A centred form does the correcting where there is one, so a rough level will do.
        shuffles = 1 if self.measure._debiased and self.rows > NETWORK_SIZE else FEWEST_ORDERS
        rows = pilot_subsets(self.n, size, 1 if size == self.n else count // FEWEST_ORDERS)
        counts, means = self._inputs.inventory.counts(self._inputs.layers[0]), []
        for order in chance_orders(self.rows, shuffles):
            scorer = self._on([order, np.arange(self.rows)], counts).scorer(rows)
            means.append(known_mean(scorer.scores(0, rows.count), axis=-1))
        return np.stack(means, axis=-1)

    @cached_property
    def _reduced(self) -> Request:
        if self._source:
            return self._source._reduced.under(self.measure)
        measure, inputs, standardize = (
            self.measure,
            self._inputs,
            self._inputs.protocol.standardize_reference,
        )
        check_distances(
            measure, self.rows, [source.width or 0 for source in inputs.layers + inputs.references]
        )
        mirrored = is_mirrored(measure, len(inputs.layers), len(inputs.references), standardize)
        request = Request(measure, standardize, mirrored)
        for index in (0, 1):
            for block in _blocks(measure, inputs, index):
                request.add(index, block)
        return request

    def scorer(
        self,
        rows: Rows,
        draws: int = 0,
        references: range | None = None,
        series: list[Series] | None = None,
        observed: bool = True,
    ) -> RequestScorer:
        """As a `Request` gives one."""
        is_reduced = "_reduced" in vars(self._source or self) and self.rows == self.n
        if is_reduced and rows.size <= max(
            NETWORK_SIZE, most_size(native_family(self.measure))
        ):  # the distances are paid for
            return self._reduced.scorer(rows, draws, references, series, observed)
        wanted = references or range(len(self._inputs.references))
        shape = draws or self._draws, len(wanted), len(self._inputs.layers)
        summary = Summary(series, np.arange(shape[1] * shape[2]), observed) if series else None
        large = self._kernels.scorer(
            rows, shape[0], wanted, summary, lambda tokens: self._reduced.scores(tokens)
        )
        return (
            RequestScorer(large, shape, False)
            if large
            else self._reduced.scorer(rows, draws, references, series, observed)
        )
