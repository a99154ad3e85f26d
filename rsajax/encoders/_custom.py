"""A user's own function or Flax module as an encoder."""

import hashlib
import threading
from collections.abc import Callable
from numbers import Real
from typing import Any

import jax
import numpy as np

from rsajax.arrays._checks import check_integer
from rsajax.arrays._numbers import without_torch
from rsajax.encoders._audio_encoder import AudioEncoder
from rsajax.encoders._encoder import Encoder, Frames

PROBE_SECONDS = 1
SLACK = 0.1  # seconds, beyond three steps, by which frames may miss the end of their audio


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"a system's name must be text, not {name!r}")


def check_timing(hop: float | None, offset: float | None) -> None:
    if hop is not None and not (isinstance(hop, Real) and 0 < hop <= 1):
        raise ValueError(f"hop is the step between frames in seconds, such as 0.02, not {hop!r}")
    if offset is not None and not (isinstance(offset, Real) and -1 <= offset <= 1):
        raise ValueError(f"offset is the centre of the first frame in seconds, not {offset!r}")


def as_layers(values: Any, rows: str) -> np.ndarray:
    try:
        array = np.asarray(without_torch(values))
    except ValueError:
        raise ValueError("the layers differ in shape; add each shape as a system of its own") from None
    array = array[:, 0] if array.ndim == 4 and array.shape[1] == 1 else array  # a batch of one
    if array.ndim not in (2, 3) or not array.size or not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise ValueError(f"features are [{rows}, d] or [layers, {rows}, d], not {array.dtype} {array.shape}")
    return array.reshape(-1, *array.shape[-2:])


def as_frames(given: Any, hop: float | None, offset: float | None, seconds: float) -> Frames:
    """From values, or from values and times. They must cover the audio, where its length is known."""
    is_pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1
    values = as_layers(given[0] if is_pair else given, "frames").astype(np.float32, copy=False)
    if is_pair:
        times = np.asarray(given[1], np.float64)
    elif hop is None:
        raise ValueError("its frames have no times; give the hop, or each frame's centre")
    else:
        times = (hop / 2 if offset is None else offset) + hop * np.arange(values.shape[1])
    if len(times) != values.shape[1] or not (np.diff(times) > 0).all():
        raise ValueError(
            f"its {values.shape[1]} frames need as many times, which ascend; it has {len(times)}"
        )
    if seconds and not abs(times[-1] - seconds) <= SLACK + 3 * np.diff(times).max(initial=hop or seconds):
        raise ValueError(
            f"its {len(times)} frames of width {values.shape[2]} end at {times[-1]:.2f} s, and the audio at "
            f"{seconds:.2f} s; check the hop, and that frames come before features"
        )
    return Frames(values, times)


class Custom(AudioEncoder):
    def __init__(
        self, name: str, function: Callable, rate: int, timing: dict[str, Any], version: str
    ) -> None:
        self.name, self.rate, self._function, self._timing = name, rate, function, timing
        self._hop, self._turn = max(1, round(rate * (timing["hop"] or 0))), threading.Lock()
        # Code cannot be hashed, so the cache key uses its weights and its output for one fixed sound.
        noise = np.random.RandomState(0).normal(0, 0.1, PROBE_SECONDS * rate).astype(np.float32)
        probe = self._call_function(noise)
        self.layers, _, self.width = probe.values.shape
        digest = hashlib.sha256()
        for leaf in (*probe, *jax.tree.leaves(function)):
            if isinstance(leaf, np.ndarray | jax.Array) and jax.numpy.issubdtype(leaf.dtype, np.floating):
                digest.update(np.ascontiguousarray(leaf).tobytes())
        self.description = {"architecture": "custom", "name": name, "version": version, "rate": rate}
        self.description |= timing | {"weights_sha256": digest.hexdigest()}

    def _call_function(self, samples: np.ndarray) -> Frames:
        with self._turn, jax.default_matmul_precision("highest"):  # the function may not be thread-safe
            try:
                given = self._function(samples.copy())
            except Exception as error:  # so that it is reported with its file, as any other fault is
                raise ValueError(f"its function raised {type(error).__name__}: {error}") from error
            return as_frames(given, **self._timing, seconds=len(samples) / self.rate)

    def _frames(self, samples: np.ndarray) -> Frames:
        frames = self._call_function(samples)
        if frames.values.shape[::2] != (self.layers, self.width):
            raise ValueError(f"it gave {frames.values.shape}, not {self.layers} layers of width {self.width}")
        return frames


def make_encoder(
    name: str,
    function: Callable[[np.ndarray], Any],
    *,
    rate: int = 16_000,
    hop: float | None = None,
    offset: float | None = None,
    version: str = "",
) -> Encoder:
    """Your own system, from a function or Flax NNX module that takes float32 samples [n] at `rate`.

    It returns frames as [frames, d], [layers, frames, d] or a list of layers; or a pair of those and
    each frame's centre in seconds. Without centres, frame i is at `offset + i * hop`, and `offset` is half
    a hop by default. Change `version` when the code changes, so that stored features are not reused.

    >>> make_encoder("blocks", lambda x: x[: len(x) // 160 * 160].reshape(-1, 160), hop=0.01)
    <Encoder blocks: 1 layers of width 160>
    """
    check_name(name)
    check_integer("rate", rate, 1000)
    check_timing(hop, offset)
    if not callable(function):
        raise ValueError(f"{name} needs a function from samples to frames, not {function!r}")
    try:
        return Custom(name, function, int(rate), {"hop": hop, "offset": offset}, str(version))
    except ValueError as error:
        raise ValueError(f"{name}, on {PROBE_SECONDS} s of noise: {error}") from error
