"""Encoders of images, each of which is one piece and one token; and the baseline among them."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rsajax.encoders._encoder import Encoder, Piece
from rsajax.io._images import as_image, read_image

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE, MOST_SIDE = 64, 1024  # pixels


class ImageEncoder(Encoder):
    medium = "images"

    def features(self, image: Any) -> np.ndarray:
        return self._seen([self._prepared(as_image(image))], range(self.layers), 1)[0]

    def _read(self, path: Path) -> "Image":
        return read_image(path)

    def _pieces(self, content: "Image", spans: np.ndarray) -> list[Piece]:
        return [Piece(self._prepared(content), spans)]

    def _pooled(self, batch: Sequence[Piece], layers: Sequence[int]) -> list[np.ndarray]:
        images = [piece.values for piece in batch]
        return list(self._seen(images, layers, self._batching(images[0])[1])[:, :, None])

    @abstractmethod
    def _prepared(self, image: "Image") -> np.ndarray:
        """[height, width, 3], alike for all images."""

    @abstractmethod
    def _seen(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        """[images, layers, d], for up to `size` images."""


class Pixels(ImageEncoder):
    """The image itself, resized to a square."""

    layers = 1

    def __init__(self, name: str, side: int = SIDE) -> None:
        if not 1 <= side <= MOST_SIDE:
            raise ValueError(f"{name}: the side of the square is from 1 to {MOST_SIDE} pixels")
        self.name, self._side, self.width = name, side, 3 * side**2
        self.description = {"architecture": "pixels", "side": side}

    def _prepared(self, image: "Image") -> np.ndarray:
        from PIL.Image import Resampling

        return np.asarray(image.resize((self._side, self._side), Resampling.BILINEAR), np.float32) / 255

    def _seen(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        return np.reshape(batch, (len(batch), 1, self.width))
