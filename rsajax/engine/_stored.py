"""A request on inputs that need no pooling. They stay as stored, until a kernel asks for their distances."""

from dataclasses import replace
from functools import cache, cached_property, partial

import jax
import numpy as np

from rsajax.arrays._namespace import using_numpy
from rsajax.backends import LargeKernels
from rsajax.backends._digest import Series
from rsajax.backends._seam import Rows, StoredSide, StoredWork, Summary
from rsajax.engine._request import Request, RequestScorer, request_of
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points, Side, over_defined


class StoredRequest:
    def __init__(self, measure: Measure, inputs: Inputs, draws: list[int]) -> None:
        self._measure, self._inputs, first = measure, inputs, inputs.layers[0]
        counts, weights = inputs.inventory.counts(first), inputs.drawn(draws)(first)
        copies = np.ones((1, counts.sum()), int) if weights is None else np.hstack(weights)
        is_square = inputs.layers == inputs.references and not inputs.protocol._changes_references
        layers, references = (
            [
                StoredSide(
                    cache(partial(self._stored, source, index)),
                    cache(partial(_check, source)),
                    bool(source.width),
                )
                for source in side
            ]
            for index, side in enumerate((inputs.layers, [] if is_square else inputs.references))
        )
        work = StoredWork(measure, layers, references, inputs.protocol.standardize_reference, counts, copies)
        self._draws, self._kernels = len(copies), LargeKernels(work)

    def _read(self, source: Source, index: int) -> Side:
        return self._inputs.as_measured(self._measure, self._inputs.unpooled(source), source, index)

    def _stored(self, source: Source, index: int) -> tuple[Side, np.ndarray]:
        protocol = self._inputs.protocol
        if source.stored and not (index and protocol._changes_references):
            return Points(source.stored()), self._inputs.inventory.flat(source)
        side = jax.tree.map(lambda leaf: leaf[0], self._read(source, index))
        if index and protocol.standardize_reference:
            with using_numpy():
                side = over_defined(lambda rows: Points(replace(rows, standardize=True).coordinates()), side)
        return side, np.arange(side.n)

    @cached_property
    def _reduced(self) -> Request:
        inputs = self._inputs
        layers, references = (
            map(partial(self._read, index=index), side)
            for index, side in enumerate((inputs.layers, inputs.references))
        )
        counts = len(inputs.layers), len(inputs.references)
        return request_of(self._measure, layers, references, inputs.protocol.standardize_reference, counts)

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


def _check(source: Source) -> None:
    source.read()
