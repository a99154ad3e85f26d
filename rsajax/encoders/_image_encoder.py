"""Encoders of images, each of which is one piece and one token."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from rsajax.encoders._encoder import Encoder, Piece
from rsajax.io._images import as_image, read_image


class ImageEncoder(Encoder):
    medium = "images"

    def features(self, image: str | os.PathLike[str] | Image | ArrayLike) -> np.ndarray:
        return self._encode_batch([self._prepared(as_image(image))], range(self.layers), 1)[0]

    def _read(self, path: Path) -> Image:
        return read_image(path)

    def _pieces(self, content: Image, spans: np.ndarray) -> list[Piece]:
        return [Piece(self._prepared(content), spans)]

    def _pooled(self, batch: Sequence[Piece], layers: Sequence[int]) -> list[np.ndarray]:
        images = [piece.values for piece in batch]
        return list(self._encode_batch(images, layers, self._batching(images[0])[1])[:, :, None])

    @abstractmethod
    def _prepared(self, image: Image) -> np.ndarray:
        """[height, width, 3], alike for all images."""

    @abstractmethod
    def _encode_batch(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        """[images, layers, d], for up to `size` images."""
