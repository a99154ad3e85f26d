"""A checked sweep as a stream of scored pieces, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax
import numpy as np

from rsajax.engine._bootstrap import draw_tokens
from rsajax.engine._conditions import Inventory, conditions
from rsajax.engine._core import reduce_side, score_chunks
from rsajax.engine._plan import Plan
from rsajax.engine._protocol import AGGREGATES, Protocol
from rsajax.engine._sources import Source
from rsajax.measures._checks import per_side
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._inputs import as_numbers, check_finite
from rsajax.measures._measure import Measure
from rsajax.measures._precision import float64

BATCH_VALUES = 2**23  # float64 values in one batch of draws × layers
MOST_BATCH_DRAWS = 32


class Piece(NamedTuple):
    size: int
    place: tuple[list[int], int, int, slice, slice]  # layers, reference, measure, draws, subsets
    scores: np.ndarray  # [layers, draws, subsets]


@dataclass(frozen=True)
class Job:
    layers: list[Source]
    references: list[Source]
    measures: list[Measure]
    protocol: Protocol
    inventory: Inventory
    plan: Plan
    draws: int  # counting draw 0
    seed: np.ndarray

    def pieces(self) -> Iterator[Piece]:
        """Every score once. A piece depends on its place alone, not on the pieces before it."""
        heaviest = max(max(self._values(s), s.rows) for s in self.layers + self.references)
        step = _even_step(self.draws, min(MOST_BATCH_DRAWS, BATCH_VALUES // heaviest))
        for start in range(0, self.draws, step):
            # A last batch that is short runs past the end, so that all compile alike.
            yield from self._score_draws(range(start, start + step), min(step, self.draws - start))

    def _values(self, source: Source) -> int:
        n = len(self.inventory.labels)
        return n * max(n, source.width or 0)

    def _layer_batches(self, draws: int) -> Iterator[list[int]]:
        """Layers that can be stacked, widest first."""
        padded = all(measure._ignores_zero_columns for measure in self.measures)
        alike = defaultdict(list)
        for number, source in sorted(enumerate(self.layers), key=lambda item: -self._values(item[1])):
            alike[source.width is None if padded else source.width].append(number)
        for numbers in alike.values():
            while numbers:
                step = _even_step(
                    len(numbers), BATCH_VALUES // (draws * self._values(self.layers[numbers[0]]))
                )
                yield numbers[:step]
                del numbers[:step]

    def _score_draws(self, draws: range, kept: int) -> Iterator[Piece]:
        @cache
        def picks(counts: tuple[int, ...]) -> list[np.ndarray]:
            return draw_tokens(self.seed, self.inventory.labels, np.array(counts), draws)

        def pooled(source: Source, side: int) -> Geometry:
            aggregate = per_side("aggregate", self.protocol.aggregate, AGGREGATES)[side]
            drawn = picks(tuple(self.inventory.counts(source))) if source.has_tokens else None
            return conditions(source, self.inventory, aggregate, drawn)

        def reduced(measure: Measure, side: Geometry, index: int, standardize: str | None) -> Geometry:
            with float64():
                small = reduce_side(measure, side, index, standardize)
                return jax.tree.map(lambda leaf: _for_each_draw(leaf, len(draws)), small)

        references = [self._transformed(pooled(source, 1), source, draws) for source in self.references]
        span = slice(draws.start, draws.start + kept)
        for numbers in self._layer_batches(len(draws)):
            stack = _stack([pooled(self.layers[number], 0) for number in numbers])
            for m, measure in enumerate(self.measures):
                layers = reduced(measure, stack, 0, None)
                for r, whole in enumerate(references):
                    reference = reduced(measure, whole, 1, self.protocol.standardize_reference)
                    for size, subsets in self.plan.subsets.items():
                        for rows, scores in score_chunks(measure, layers, reference, subsets):
                            yield Piece(size, (numbers, r, m, span, rows), scores[:kept].swapaxes(0, 1))

    def _transformed(self, reference: Geometry, source: Source, draws: range) -> Geometry:
        transform = self.protocol.reference_transform
        if transform is None:
            return reference
        name = f"{source.name.rstrip(',')}, after reference_transform,"
        with float64(), np.errstate(all="ignore"):
            result = Points(np.stack([as_numbers(transform(draw), name) for draw in reference.values]))
        if result.values.ndim != 3 or result.n != reference.n:
            raise ValueError(f"{name} must be [{reference.n}, p], but has shape {result.values.shape[1:]}")
        if draws.start == 0:
            check_finite(Points(result.values[0]), name, self.inventory.labels)
        return result


def _stack(layers: list[Geometry]) -> Geometry:
    """[draws, layers, ...], with zeros beyond a layer's width."""
    draws, *rest = np.max([layer.values.shape for layer in layers], axis=0)
    values = np.zeros((draws, len(layers), *rest))
    for number, layer in enumerate(layers):
        values[:, number, ..., : layer.values.shape[-1]] = layer.values
    return type(layers[0])(values)


def _for_each_draw(leaf: jax.Array, draws: int) -> jax.Array:
    return jax.numpy.broadcast_to(leaf, (draws, *leaf.shape[1:]))


def _even_step(total: int, most: int) -> int:
    """The smallest step that covers `total` in as few batches as a step of `most` would."""
    return -(-total // -(-total // max(1, most)))
