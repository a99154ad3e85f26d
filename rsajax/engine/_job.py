"""A checked sweep's inputs, reduced a batch of draws at a time to what its measures read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np

from rsajax._threads import even_step
from rsajax.backends import backend_for
from rsajax.conditions._inventory import Inventory
from rsajax.conditions._pooling import has_residuals, pooled, seen_by
from rsajax.conditions._protocol import Protocol
from rsajax.conditions._resampling import Draws
from rsajax.conditions._sources import Source
from rsajax.measures._function import Function
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure

BATCH_VALUES = 2**23  # float64 values in one batch of draws
MOST_BATCH_DRAWS = 256
MOST_BATCH_SERIES = 2**13  # draws × layers


class Sides(NamedTuple):
    """For one measure and one batch of draws."""

    layers: list[tuple[list[int], Geometry]]  # layers' numbers, and their stack [draws, layers]
    references: list[Geometry]  # each [draws]


@dataclass(frozen=True)
class Job:
    layers: list[Source]
    references: list[Source]
    measures: list[Measure]
    protocol: Protocol
    inventory: Inventory
    draws: int  # of tokens or clusters, counting draw 0
    resampler: Draws | None

    def batches(self, anchored: bool) -> list[list[int]]:
        """Draws that are reduced together. If `anchored`, draw 0 leads each batch.

        A last batch that is short runs past the end, so that all compile alike.
        """
        n, wide = len(self.inventory.labels), any(isinstance(measure, Function) for measure in self.measures)
        held = sum(self._values(source) if wide else n * n for source in self.layers + self.references)
        heaviest = max(held, *(max(self._values(s), s.rows) for s in self.layers + self.references))
        most = min(MOST_BATCH_DRAWS, BATCH_VALUES // heaviest, MOST_BATCH_SERIES // len(self.layers))
        lead = [0] if anchored and self.draws > 1 else []
        step = even_step(self.draws - len(lead), most)
        return [[*lead, *range(start, start + step)] for start in range(len(lead), self.draws, step)]

    def _values(self, source: Source) -> int:
        n = len(self.inventory.labels)
        return n * max(n, source.width or 0)

    def _layer_batches(self, draws: int) -> Iterator[list[int]]:
        """Layers that can be stacked before they are reduced, widest first."""
        padded = all(measure._ignores_zero_columns() for measure in self.measures)
        alike = defaultdict(list)
        for number, source in sorted(enumerate(self.layers), key=lambda item: -self._values(item[1])):
            points = () if padded else (source.width, has_residuals(source, self.inventory))
            alike[source.squared if source.width is None else points].append(number)
        for numbers in alike.values():
            while numbers:
                step = even_step(
                    len(numbers), BATCH_VALUES // (draws * self._values(self.layers[numbers[0]]))
                )
                yield numbers[:step]
                del numbers[:step]

    def sides(self, draws: list[int]) -> list[Sides]:
        """One for each measure."""
        weights: dict[object, list[np.ndarray]] = {}

        @cache
        def own(source: Source, index: int, omit: bool) -> Geometry:
            if self.resampler is None or not source.has_tokens:
                return pooled(source, self.inventory, self.protocol, index, omit)
            if (key := self.resampler.key(source)) not in weights:
                weights[key] = self.resampler.weights(source, draws)
            return pooled(source, self.inventory, self.protocol, index, omit, weights[key])

        def seen(measure: Measure, source: Source, index: int) -> Geometry:
            side = own(source, index, measure.nan_policy == "omit")
            return seen_by(measure, side, source, self.inventory, self.protocol, index)

        def reduced(measure: Measure, side: Geometry, index: int) -> Geometry:
            standardize = self.protocol.standardize_reference if index else None
            small = backend_for(measure).reduce(
                measure, side, index=index, standardize=standardize, narrow=True
            )
            return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (len(draws), *leaf.shape[1:])), small)

        stacks: list[dict[Any, list[Any]]] = [defaultdict(list) for _ in self.measures]
        for numbers in self._layer_batches(len(draws)):
            for measure, alike in zip(self.measures, stacks, strict=True):
                stack = reduced(measure, _stack([seen(measure, self.layers[i], 0) for i in numbers]), 0)
                alike[jax.tree.structure(stack), stack.values.shape[2:]].append((numbers, stack))
            own.cache_clear()
        return [
            Sides(
                [_joined(*zip(*parts, strict=True)) for parts in alike.values()],
                [reduced(measure, seen(measure, source, 1), 1) for source in self.references],
            )
            for measure, alike in zip(self.measures, stacks, strict=True)
        ]


def _stack(layers: list[Geometry]) -> Geometry:
    """[draws, layers, ...], with zeros beyond a layer's width."""
    draws, *rest = np.max([layer.values.shape for layer in layers], axis=0)
    values = np.zeros((draws, len(layers), *rest))
    for number, layer in enumerate(layers):
        values[:, number, ..., : layer.values.shape[-1]] = layer.values
    return jax.tree.map(lambda _: values, layers[0])


def _joined(numbers: tuple[list[int], ...], stacks: tuple[Geometry, ...]) -> tuple[list[int], Geometry]:
    joined = jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=1), *stacks)
    return [number for own in numbers for number in own], joined
