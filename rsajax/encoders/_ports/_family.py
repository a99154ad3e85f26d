"""What a port tells the code that loads and runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from flax import nnx

from rsajax.arrays._checks import quote
from rsajax.encoders._checkpoint import Tensors, import_transformers


class Model(nnx.Module):
    """Stages that each map one padded item, and its true length, to a layer [frames, d].

    Layer 0 is the front's output. `last_norm`, if there is one, applies to the last layer alone.
    """

    def __init__(
        self, front: nnx.Module, blocks: Iterable[nnx.Module], last_norm: nnx.Module | None = None
    ) -> None:
        self.front, self.blocks, self.last_norm = front, nnx.List(blocks), last_norm


class Port(ABC):
    """One checkpoint's architecture and preprocessing. The initialisers of its model are the original's."""

    config_class: ClassVar[tuple[str, str]]  # its module and name in transformers
    # The config options that matter, each with its supported values, or None if all are supported.
    options: ClassVar[dict[str, tuple[Any, ...] | None]]
    modules: ClassVar[dict[str, str]]  # patterns of the checkpoint's names, to ours
    prefix: ClassVar[str]  # a pattern for what a task head puts before those names
    ignored: str  # a pattern for weights that affect no layer, such as task heads

    def __init__(self, settings: dict[str, Any]) -> None:
        module, name = self.config_class
        try:
            self.config = getattr(import_transformers(f"models.{module}"), name).from_dict(settings)
        except Exception as error:  # transformers validates with errors of several kinds
            raise ValueError(f"its config.json is not valid: {' '.join(str(error).split())}") from None
        self.architecture = {option: getattr(self.config, option) for option in self.options}
        for option, allowed in self.options.items():
            require(option, self.architecture[option], allowed)
        self.preprocessing: dict[str, Any] = {}

    @abstractmethod
    def model(self, rngs: nnx.Rngs) -> Model: ...

    def adapted(self, tensors: Tensors) -> Tensors:
        """The checkpoint's tensors, converted where ours differ by more than a name."""
        return tensors


class AudioPort(Port):
    """A port of a model of audio."""

    # In samples: the step between frames, the first one's centre, and the shortest and longest input.
    hop: int
    centre: float
    least: int
    most = np.inf

    def __init__(self, settings: dict[str, Any], preprocessor: dict[str, Any]) -> None:
        super().__init__(settings)
        self.rate: int = preprocessor.get("sampling_rate", 16_000)

    @abstractmethod
    def count(self, samples: int) -> int:
        """The number of frames for so many samples."""

    def bucket(self, frames: int) -> int:
        """The next of 64, 128 ... 512, 640 ... 1024, 1280 ...: few lengths, and little padding."""
        step = max(64, 2 ** ((frames - 1).bit_length() - 3))
        return -(-frames // step) * step

    @abstractmethod
    def inputs(self, samples: np.ndarray, bucket: int) -> tuple[np.ndarray, int, int]:
        """The front's input, padded to `bucket` frames or more; its true length; and the true frame count."""


def require(option: str, value: object, allowed: tuple[Any, ...] | None) -> None:
    if allowed is not None and value not in allowed:
        raise ValueError(f"its config has {option} = {value!r}, and rsajax implements {quote(allowed)}")
