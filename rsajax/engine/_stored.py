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
from rsajax.backends._digest import Series
from rsajax.backends._seam import Rows, StoredWork, Summary
from rsajax.engine._request import Request, RequestScorer, is_mirrored, single
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, over_defined, take_rows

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
        self.has_features, self._is_checked = bool(source.width), False

    @cached_property
    def _values(self) -> tuple[Side, np.ndarray]:
        protocol, source, index = self._inputs.protocol, self._source, self._index
        if source.stored and not (index and protocol._changes_references):
            return Points(source.stored()), self._inputs.inventory.flat(source)
        side = jax.tree.map(lambda leaf: leaf[0], _read(self._measure, self._inputs, source, index))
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
        self._measure, self._inputs, first = measure, inputs, inputs.layers[0]
        counts, weights = inputs.inventory.counts(first), inputs.drawn(draws)(first)
        copies = np.ones((1, counts.sum()), int) if weights is None else np.hstack(weights)
        is_square = inputs.layers == inputs.references and not inputs.protocol._changes_references
        layers, references = (
            [_StoredSource(measure, inputs, source, index) for source in side]
            for index, side in enumerate((inputs.layers, [] if is_square else inputs.references))
        )
        work = StoredWork(measure, layers, references, inputs.protocol.standardize_reference, counts, copies)
        self._draws, self._kernels = len(copies), LargeKernels(work)

    @cached_property
    def _reduced(self) -> Request:
        measure, inputs, standardize = (
            self._measure,
            self._inputs,
            self._inputs.protocol.standardize_reference,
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
