"""Encoders of text. A text is one piece, and its tokens are spans of its characters, or all of it."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsajax.encoders._encoder import Encoder, Piece, means, stacked

GRAM, GRAM_WIDTH = 3, 1024


class Tokenized(NamedTuple):
    """A text as an encoder's own units, such as word pieces."""

    ids: np.ndarray
    offsets: np.ndarray | None  # [units, 2], in characters; a special unit has none


class TextEncoder(Encoder):
    medium = "text"
    _most_readers = 1  # a tokenizer is not safe in threads

    @abstractmethod
    def _read(self, path: str) -> Tokenized: ...

    def _length(self, path: str) -> float:
        return len(path)

    def _pieces(self, content: Tokenized, spans: np.ndarray) -> list[Piece]:
        """A span takes every unit that it overlaps. A span of NaN takes all units, even special ones."""
        if not len(content.ids):
            raise ValueError("it is empty")
        ranges = np.tile([0, len(content.ids)], (len(spans), 1))
        for units, (start, end) in zip(ranges, spans, strict=True):
            if not np.isnan(start):
                if content.offsets is None:
                    raise ValueError(
                        f"{self.name} does not say where its units lie in a text, so it takes no spans"
                    )
                first, last = content.offsets.T
                if not len(touched := np.flatnonzero((first < end) & (last > start) & (last > first))):
                    raise ValueError(f"it has nothing from character {start:g} to {end:g}")
                units[:] = touched[0], touched[-1] + 1
        return [Piece(content.ids, ranges)]

    def _pooled(self, batch: Sequence[Piece], layers: Sequence[int]) -> list[np.ndarray]:
        found = zip(batch, self._positions([piece.values for piece in batch], layers), strict=True)
        return [
            stacked([means(layer, piece.spans) for layer in positions], self.width)
            for piece, positions in found
        ]


class Trigrams(TextEncoder):
    """The spelling itself: the three characters around each one, hashed to a fixed number of features."""

    name, layers, width = "trigrams", 1, GRAM_WIDTH

    def __init__(self) -> None:
        self.description = {"architecture": "trigrams", "width": self.width}

    def _read(self, path: str) -> Tokenized:
        grams = (f" {path} "[start : start + GRAM].casefold().encode() for start in range(len(path)))
        ids = np.array([zlib.crc32(gram) % self.width for gram in grams], int)
        return Tokenized(ids, np.c_[: len(path), 1 : len(path) + 1])

    def _positions(self, batch: Sequence[np.ndarray], layers: Sequence[int]) -> list[list[np.ndarray]]:
        return [[(ids[:, None] == np.arange(self.width)).astype(np.float32)] for ids in batch]
