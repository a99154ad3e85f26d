"""What every encoder offers, in any medium. Its private methods are all that the pipeline calls."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Frames(NamedTuple):
    values: np.ndarray  # [layers, frames, d], float32
    times: np.ndarray  # each frame's centre, in seconds


class Piece(NamedTuple):
    """What an encoder takes in at once, such as a window of a recording, or an image."""

    values: np.ndarray
    spans: np.ndarray  # [tokens, 2]: where its tokens lie within it, if they are not all of it
    owned: np.ndarray | slice = slice(None)  # which of its file's tokens they are


class Encoder(ABC):
    name: str
    medium: str
    rate: int  # the sampling rate it listens at, if it takes audio
    layers: int
    width: int
    description: dict[str, Any]  # everything that determines its features, as JSON values
    _most_readers: int | None = None  # threads; by default, one for each core

    def __repr__(self) -> str:
        return f"<Encoder {self.name}: {self.layers} layers of width {self.width}>"

    def features(self, image: Any) -> np.ndarray:
        """Every layer's features [layers, d] for an image: a path, a Pillow image or an array."""
        raise ValueError(f"{self.name} takes {self.medium}, not images; call its `frames`")

    def frames(self, waveform: Any, rate: float) -> Frames:
        """Every layer's frames for raw samples at any rate. Channels are averaged."""
        raise ValueError(f"{self.name} takes {self.medium}, not audio; call its `features`")

    def _length(self, path: Path) -> float:
        """Of a file, found cheaply. The longest go first, so that pieces of one size follow each other."""
        return 0

    @abstractmethod
    def _read(self, path: Path) -> Any:
        """A file's content. Here and below, a ValueError skips the file."""

    @abstractmethod
    def _pieces(self, content: Any, spans: np.ndarray) -> list[Piece]:
        """Between them, they own each of the tokens once."""

    def _batching(self, values: np.ndarray) -> tuple[int, int]:
        """Pieces with the same answer can be run together, as many as its second number."""
        return 0, 1

    @abstractmethod
    def _pooled(self, batch: Sequence[Piece], layers: Sequence[int]) -> list[np.ndarray]:
        """For each piece, its tokens' features [layers, tokens, d]."""
