"""A checked sweep as a stream of scored pieces, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np

from rsajax.engine._conditions import Inventory
from rsajax.engine._core import reduce_side, score_chunks
from rsajax.engine._pooling import has_residuals, pooled, seen_by
from rsajax.engine._protocol import Protocol
from rsajax.engine._resampling import Draws
from rsajax.engine._sources import Source
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure
from rsajax.measures._precision import float64

BATCH_VALUES = 2**23  # float64 values in one batch of draws × layers
MOST_BATCH_DRAWS = 32
PERMUTATIONS = "permutations"


class Piece(NamedTuple):
    table: int | str
    place: tuple[list[int], int, int, slice, slice]  # layers, reference, measure, draws, rows of the table
    scores: np.ndarray  # [layers, draws, rows]


@dataclass(frozen=True)
class Job:
    layers: list[Source]
    references: list[Source]
    measures: list[Measure]
    protocol: Protocol
    inventory: Inventory
    # Rows of conditions to score. The subsets, by size, cross every draw; named tables see draw 0 alone.
    tables: dict[Any, np.ndarray]
    draws: int  # of tokens or clusters, counting draw 0
    resampler: Draws | None

    def shape(self, table: int | str) -> tuple[int, ...]:
        draws = self.draws if isinstance(table, int) else 1
        return len(self.layers), len(self.references), len(self.measures), draws, len(self.tables[table])

    def pieces(self) -> Iterator[Piece]:
        """Every score once. A piece depends on its place alone, not on the pieces before it."""
        heaviest = max(max(self._values(s), s.rows) for s in self.layers + self.references)
        step = _even_step(self.draws, min(MOST_BATCH_DRAWS, BATCH_VALUES // heaviest))
        for start in range(0, self.draws, step):
            # A last batch that is short runs past the end, so that all compile alike.
            yield from self._score_draws(range(start, start + step))

    def _values(self, source: Source) -> int:
        n = len(self.inventory.labels)
        return n * max(n, source.width or 0)

    def _layer_batches(self, draws: int) -> Iterator[list[int]]:
        """Layers that can be stacked, widest first."""
        padded = all(measure._ignores_zero_columns() for measure in self.measures)
        alike = defaultdict(list)
        for number, source in sorted(enumerate(self.layers), key=lambda item: -self._values(item[1])):
            points = () if padded else (source.width, has_residuals(source, self.inventory))
            alike[source.squared if source.width is None else points].append(number)
        for numbers in alike.values():
            while numbers:
                most = BATCH_VALUES // (draws * self._values(self.layers[numbers[0]]))
                step = _even_step(len(numbers), most)
                yield numbers[:step]
                del numbers[:step]

    def _score_draws(self, draws: range) -> Iterator[Piece]:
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
            with float64():
                small = reduce_side(
                    measure, side, index, self.protocol.standardize_reference if index else None
                )
                return jax.tree.map(lambda leaf: _for_each_draw(leaf, len(draws)), small)

        for numbers in self._layer_batches(len(draws)):
            own.cache_clear()
            for m, measure in enumerate(self.measures):
                layers = reduced(measure, _stack([seen(measure, self.layers[i], 0) for i in numbers]), 0)
                for r, source in enumerate(self.references):
                    sides = layers, reduced(measure, seen(measure, source, 1), 1)
                    for table, span, rows, scores in self._score_tables(measure, sides, draws):
                        yield Piece(table, (numbers, r, m, span, rows), scores.swapaxes(0, 1))

    def _score_tables(self, measure: Measure, sides: Any, draws: range) -> Iterator[tuple[Any, ...]]:
        for table, subsets in self.tables.items():
            kept = min(draws.stop, self.shape(table)[3]) - draws.start
            if kept > 0:
                with float64():
                    own = sides if isinstance(table, int) else jax.tree.map(lambda leaf: leaf[:1], sides)
                for rows, scores in score_chunks(measure, own[0], own[1], subsets, table == PERMUTATIONS):
                    yield table, slice(draws.start, draws.start + kept), rows, scores[:kept]


def _stack(layers: list[Geometry]) -> Geometry:
    """[draws, layers, ...], with zeros beyond a layer's width."""
    draws, *rest = np.max([layer.values.shape for layer in layers], axis=0)
    values = np.zeros((draws, len(layers), *rest))
    for number, layer in enumerate(layers):
        values[:, number, ..., : layer.values.shape[-1]] = layer.values
    return jax.tree.map(lambda _: values, layers[0])


def _for_each_draw(leaf: jax.Array, draws: int) -> jax.Array:
    return jax.numpy.broadcast_to(leaf, (draws, *leaf.shape[1:]))


def _even_step(total: int, most: int) -> int:
    """The smallest step that covers `total` in as few batches as a step of `most` would."""
    return -(-total // -(-total // max(1, most)))
