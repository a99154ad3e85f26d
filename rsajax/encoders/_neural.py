"""A checkpoint, or its untrained twin, as an encoder: in buckets and batches, pooled on the device."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from PIL.Image import Image

from rsajax.arrays._namespace import each
from rsajax.arrays._platform import on_cpu
from rsajax.encoders._audio_encoder import AudioEncoder, frame_ranges
from rsajax.encoders._checkpoint import Checkpoint
from rsajax.encoders._encoder import Encoder, Frames, Piece
from rsajax.encoders._image_encoder import ImageEncoder
from rsajax.encoders._ports import FAMILIES
from rsajax.encoders._ports._blocks import within
from rsajax.encoders._ports._family import AudioPort, Model, Port
from rsajax.encoders._ports._vit import Vit
from rsajax.encoders._weights import loaded, weights_checksum

ACCELERATOR_FRAMES = 8192  # in a batch; a CPU gains nothing from more than one window
LEAST_TOKENS = 64  # a window's tokens are padded to at least this many, so few shapes are compiled


@contextmanager
def float32() -> Iterator[None]:
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


@jax.jit
def _apply(stage: Any, x: Array, lengths: Array) -> Array:
    """One stage at a time, so that all blocks share one compilation, and unwanted ones are not run."""
    return stage(x) if lengths is None else each(lambda item: stage(*item), (x, lengths))


@jax.jit
@jax.vmap
def _means(frames: Array, ranges: Array) -> Array:
    members = jax.vmap(lambda span: (within(frames, span[1]) & ~within(frames, span[0]))[:, 0])(ranges)
    return members.astype(frames.dtype) @ frames / jnp.maximum(ranges[:, 1:] - ranges[:, :1], 1)


@partial(jax.jit, static_argnames="pooling")
def _image_pool(x: Array, pooling: str) -> Array:
    return x[:, 0] if pooling == "cls" else jnp.mean(x[:, 1:], axis=1)


def _each_layer(pooled: Callable[[Array], Array], run: Iterator[Array], layers: Sequence[int]) -> np.ndarray:
    """Those layers, pooled and stacked. The run stops at the last of them."""
    with float32():
        reached = enumerate(islice(run, max(layers) + 1))
        return np.stack(jax.device_get([pooled(x) for layer, x in reached if layer in layers]))


def _in_batches(frames: int) -> tuple[int, int]:
    return frames, 1 if on_cpu() else max(1, ACCELERATOR_FRAMES // frames)


def family_of(checkpoint: Checkpoint, pooling: str | None = None) -> AudioPort | Vit:
    kind = (settings := checkpoint.config())["model_type"]
    if pooling and not issubclass(FAMILIES[kind], Vit):
        raise ValueError(f"only a model of images has a class token, and its architecture is {kind!r}")
    return FAMILIES[kind](settings, checkpoint.preprocessor())


class FlaxEncoder(Encoder):
    """A port with its weights, which are copied to each device that runs it. With a seed, they are fresh."""

    def __init__(self, name: str, family: Port, checkpoint: Checkpoint, seed: int | None) -> None:
        with float32():
            self._model = (
                loaded(family, checkpoint.tensors()) if seed is None else family.model(nnx.Rngs(seed))
            )
        self._copies: dict[Any, Model] = {}  # by device
        self._copying = threading.Lock()
        self.name, self.layers, self.width = name, len(self._model.blocks) + 1, family.config.hidden_size
        self.description = {
            "architecture": family.config.model_type,
            "revision": checkpoint.revision,
            "untrained_seed": seed,
            "weights_sha256": weights_checksum(self._model),
            "config": json.loads(json.dumps(family.architecture | family.preprocessing)),
        }

    def _run(self, items: list[tuple[np.ndarray, int, int]], size: int, bucket: int) -> Iterator[Array]:
        """Each layer in turn, as [size, bucket, d]. Short batches are padded, to avoid recompiling."""
        inputs, lengths, counts = map(np.stack, zip(*items, *items[-1:] * (size - len(items)), strict=True))
        with self._copying:
            if (device := jax.default_device.value) not in self._copies:
                self._copies[device] = jax.device_put(self._model, device)
        model, frames = self._copies[device], jnp.asarray(counts, jnp.int32)
        x = _apply(model.front, inputs.astype(np.float32), lengths.astype(np.int32))[:, :bucket]
        for block in model.blocks:
            yield x
            x = _apply(block, x, frames)
        yield x if model.last_norm is None else _apply(model.last_norm, x, None)


class NeuralAudioEncoder(FlaxEncoder, AudioEncoder):
    def __init__(self, name: str, family: AudioPort, checkpoint: Checkpoint, seed: int | None) -> None:
        super().__init__(name, family, checkpoint, seed)
        self._family, self.rate = family, family.rate
        self._hop, self._least, self._most = family.hop, family.least, family.most
        self.description["rate"] = self.rate

    def _times(self, samples: np.ndarray) -> np.ndarray:
        return (np.arange(self._family.count(len(samples))) * self._hop + self._family.centre) / self.rate

    def _batching(self, values: np.ndarray) -> tuple[int, int]:
        bucket = self._family.bucket(self._family.count(len(values)))
        return _in_batches(bucket)

    def _layers(self, windows: Sequence[np.ndarray], size: int) -> Iterator[Array]:
        bucket = self._batching(windows[0])[0]
        return self._run([self._family.inputs(samples, bucket) for samples in windows], size, bucket)

    def _frames(self, samples: np.ndarray) -> Frames:
        times = self._times(samples)
        with float32():
            values = [np.asarray(x)[0, : len(times)] for x in self._layers([samples], 1)]
        return Frames(np.stack(values), times)

    def _pooled(self, batch: Sequence[Piece], layers: Sequence[int]) -> list[np.ndarray]:
        size, most = self._batching(batch[0].values)[1], max(len(piece.spans) for piece in batch)
        ranges = np.zeros((size, max(LEAST_TOKENS, 2 ** (most - 1).bit_length()), 2), np.int32)
        for piece_ranges, piece in zip(ranges, batch, strict=False):
            piece_ranges[: len(piece.spans)] = frame_ranges(self._times(piece.values), piece.spans)
        run = self._layers([piece.values for piece in batch], size)
        means = _each_layer(partial(_means, ranges=jnp.asarray(ranges)), run, layers)
        return [means[:, k, : len(piece.spans)] for k, piece in enumerate(batch)]


class NeuralImageEncoder(FlaxEncoder, ImageEncoder):
    def __init__(
        self, name: str, family: Vit, checkpoint: Checkpoint, seed: int | None, pooling: str | None
    ) -> None:
        super().__init__(name, family, checkpoint, seed)
        self._family, self.description["pooling"] = family, pooling or "mean"

    def _prepared(self, image: Image) -> np.ndarray:
        return self._family.processor(image)

    def _batching(self, values: np.ndarray) -> tuple[int, int]:
        return _in_batches(self._family.length)

    def _encode_batch(self, batch: Sequence[np.ndarray], layers: Sequence[int], size: int) -> np.ndarray:
        return self._run_batch(partial(_image_pool, pooling=self.description["pooling"]), batch, layers, size)

    def _run_batch(
        self, pooled: Callable, batch: Sequence[np.ndarray], layers: Sequence[int], size: int
    ) -> np.ndarray:
        length = self._family.length
        run = self._run([(pixels, length, length) for pixels in batch], size, length)
        return _each_layer(pooled, run, layers).swapaxes(0, 1)[: len(batch)]

    def _positions(self, batch: Sequence[np.ndarray], layers: Sequence[int]) -> list[list[np.ndarray]]:
        return list(map(list, self._run_batch(lambda x: x, batch, layers, self._batching(batch[0])[1])))


def neural_encoder(name: str, checkpoint: Checkpoint, pooling: str | None, seed: int | None) -> Encoder:
    if isinstance(family := family_of(checkpoint, pooling), Vit):
        return NeuralImageEncoder(name, family, checkpoint, seed, pooling)
    return NeuralAudioEncoder(name, family, checkpoint, seed)
