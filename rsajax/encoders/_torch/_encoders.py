"""A PyTorch network as an encoder of images, of audio or of text. Each learns its shapes from a trial run."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from rsajax.encoders._audio_encoder import AudioEncoder
from rsajax.encoders._encoder import Encoder, Frames, Piece, stacked
from rsajax.encoders._image_encoder import ImageEncoder
from rsajax.encoders._text_encoder import TextEncoder, Tokenized
from rsajax.encoders._torch._network import TorchNetwork

BATCH_IMAGES, BATCH_TEXTS, BATCH_UNITS = 16, 64, 2048
TRIAL_TEXT = "The quick brown fox jumps over the lazy dog."


class TorchEncoder(Encoder):
    """`prepare` turns an image, samples or a text into the input. `first` keeps only the first position."""

    def __init__(
        self,
        name: str,
        network: TorchNetwork,
        prepare: Callable,
        description: dict[str, Any],
        first: bool = False,
    ) -> None:
        self.name, self._network, self._prepare, self._first = name, network, prepare, first
        trial, outputs = self._trial()
        self._layer_widths = [layer.shape[-1] for layer in outputs]
        self.layers, self.width = len(outputs), max(self._layer_widths)
        self.description = description | {
            "weights_sha256": network.checksum(),
            "pooling": "cls" if first else "mean",
            "prepared_sha256": hashlib.sha256(np.ascontiguousarray(trial).tobytes()).hexdigest(),
        }
        self.twin: Callable[[int], Encoder | None] = lambda seed: None

    @property
    def _widths(self) -> list[int]:
        return self._layer_widths

    def _twin(self, seed: int) -> Encoder | None:
        return self.twin(seed)

    def _trial(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """A fixed input as it is prepared, and its layers."""
        raise NotImplementedError


class TorchImages(TorchEncoder, ImageEncoder):
    keyword: str | None = None  # the name of the network's argument for images

    def _trial(self) -> tuple[np.ndarray, list[np.ndarray]]:
        pixels = self._prepared(
            Image.fromarray(np.random.RandomState(0).randint(256, size=(240, 320, 3), dtype=np.uint8))
        )
        return pixels, self._run([pixels])

    def _run(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._network({self.keyword: np.stack(batch)} if self.keyword else np.stack(batch))

    def _prepared(self, image: Image.Image) -> np.ndarray:
        return np.asarray(self._prepare(image))

    def _batching(self, values: np.ndarray) -> tuple[int, int]:
        return hash(values.shape), BATCH_IMAGES

    def _positions(self, batch: Sequence[np.ndarray], layers: Sequence[int]) -> list[list[np.ndarray]]:
        outputs = self._run(batch)
        return [[outputs[layer][item] for layer in layers] for item in range(len(batch))]

    def _encode_batch(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        outputs = self._run(batch)
        pooled = [
            outputs[layer][:, : 1 if self._first else None].mean(axis=1, dtype=np.float64) for layer in layers
        ]
        return stacked(pooled, self.width).swapaxes(0, 1)


class HubImages(TorchImages):
    keyword = "pixel_values"


class TorchAudio(TorchEncoder, AudioEncoder):
    """Windows run one at a time, since padding changes the output of many such networks."""

    def __init__(self, *arguments: Any, rate: int, centre: float | None = None) -> None:
        self.rate, self._least = rate, rate // 20
        super().__init__(*arguments)
        counts = [
            {layer.shape[1] for layer in self._network(self._prepare(self._noise(seconds)))}
            for seconds in (1, 3)
        ]
        if max(map(len, counts)) > 1 or not (added := max(counts[1]) - max(counts[0])) > 0:
            raise ValueError("its layers must all have the same frames, and more of them for longer audio")
        self._step = 2 / added
        self._hop, self._centre = round(self._step * rate), self._step / 2 if centre is None else centre
        self.description |= {"rate": rate, "hop": self._step, "offset": self._centre}

    def _noise(self, seconds: int) -> np.ndarray:
        return np.random.RandomState(0).normal(0, 0.1, seconds * self.rate).astype(np.float32)

    def _trial(self) -> tuple[np.ndarray, list[np.ndarray]]:
        inputs = self._prepare(self._noise(1))
        return next(iter(inputs.values())) if isinstance(inputs, dict) else inputs, self._network(inputs)

    def _frames(self, samples: np.ndarray) -> Frames:
        values = stacked([layer[0] for layer in self._network(self._prepare(samples))], self.width)
        return Frames(values, self._centre + self._step * np.arange(values.shape[1]))


class TorchText(TorchEncoder, TextEncoder):
    masks = False  # whether the network takes a mask

    def _trial(self) -> tuple[np.ndarray, list[np.ndarray]]:
        ids = self._read(TRIAL_TEXT).ids
        alone = self._run([ids])
        if {layer.shape[1] for layer in alone} != {len(ids)}:
            raise ValueError("its layers must all have a position for each unit of a text")
        # Some networks ignore their mask. Those get batches of equal lengths.
        padded = (
            self._run([ids, np.tile(ids, 2)[: len(ids) + 3]])[-1][:1, : len(ids)] if self.masks else np.nan
        )
        self._pads = bool(np.abs(padded - alone[-1]).max() <= 1e-5 * np.abs(alone[-1]).max())
        return ids, alone

    def _read(self, path: str) -> Tokenized:
        split = self._prepare(path)
        return split if isinstance(split, Tokenized) else Tokenized(np.ravel(split), None)

    def _length(self, path: str) -> float:
        try:
            return len(self._read(path).ids)
        except ValueError:  # reported later, when the text is read for encoding
            return 0

    def _batching(self, values: np.ndarray) -> tuple[int, int]:
        length = 2 ** (len(values) - 1).bit_length() if self._pads else len(values)
        return length, int(np.clip(BATCH_UNITS // length, 1, BATCH_TEXTS))

    def _run(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        mask = np.arange(max(map(len, batch))) < np.array([len(text) for text in batch])[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(batch)
        return self._network(
            {"input_ids": ids, "attention_mask": mask.astype(np.int64)} if self.masks else ids
        )

    def _pieces(self, content: Tokenized, spans: np.ndarray) -> list[Piece]:
        (piece,) = super()._pieces(content, spans)
        return [piece._replace(spans=piece.spans[:, :1] + [0, 1]) if self._first else piece]

    def _positions(self, batch: Sequence[np.ndarray], layers: Sequence[int]) -> list[list[np.ndarray]]:
        outputs = self._run(batch)
        return [[outputs[layer][item, : len(ids)] for layer in layers] for item, ids in enumerate(batch)]


class HubText(TorchText):
    masks = True
