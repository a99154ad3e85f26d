"""A system's features on disk: an .npz for each recording, with its tokens' `rows` and an array a layer."""

import struct
import zipfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rsajax.io._files import atomic

DAMAGED = FileNotFoundError, zipfile.BadZipFile, KeyError, ValueError, EOFError, struct.error


def write_features(path: Path, rows: np.ndarray, layers: Sequence[int], values: np.ndarray) -> None:
    """Values are [layers, rows, d]. Rows number a recording's tokens, and ascend."""
    with atomic(path) as file:
        np.savez(file, rows=rows, **{str(layer): own for layer, own in zip(layers, values, strict=True)})


def held(path: Path) -> tuple[set[int], set[int]]:
    """The rows and the layers in a file; none, if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            if stored.zip.testzip() is None:
                return set(stored["rows"].tolist()), {int(name) for name in stored if name != "rows"}
    except DAMAGED:
        pass
    return set(), set()


@lru_cache(4096)
def _directory(path: Path, *stamp: int) -> tuple[np.ndarray, dict[str, zipfile.ZipInfo]]:
    with path.open("rb") as file, np.load(file) as stored:
        return stored["rows"], stored.zip.NameToInfo


def _read(path: Path, layer: int, rows: np.ndarray) -> np.ndarray:
    """Opening the archive for each layer would take longer than reading the layer."""
    status = path.stat()
    stored, members = _directory(path, status.st_ino, status.st_mtime_ns, status.st_size)
    member = members[f"{layer}.npy"]
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)  # the lengths of its name and extra field, which the data follow
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        values = np.lib.format.read_array(zipfile.ZipExtFile(file, "r", member))  # which checks its CRC
    return values if np.array_equal(stored, rows) else values[np.isin(stored, rows)]


class Features:
    """An array [layers, tokens, d] that lies on disk."""

    def __init__(
        self, name: str, parts: list[tuple[Path, np.ndarray]], layers: list[int], width: int
    ) -> None:
        self._name, self._parts, self._layers = name, parts, layers
        self.shape = len(layers), sum(len(rows) for _, rows in parts), width
        for path, _ in parts:
            if not path.exists():
                raise self._fault(path)

    def _fault(self, path: Path) -> ValueError:
        return ValueError(
            f"the features of {self._name} are out of date or damaged ({path}); "
            "run `rsajax extract` again for that model, which computes only what is missing"
        )

    def _layer(self, layer: int) -> np.ndarray:
        pieces = [np.empty((0, self.shape[2]), np.float32)]
        for path, rows in self._parts:
            try:
                pieces.append(_read(path, self._layers[layer], rows))
            except DAMAGED:
                raise self._fault(path) from None
            if len(pieces[-1]) != len(rows):
                raise self._fault(path)
        return np.concatenate(pieces)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._layer(key) if isinstance(key, int) else np.asarray(self)[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.stack([self._layer(layer) for layer in range(len(self))], dtype=dtype)
