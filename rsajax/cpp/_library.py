"""Finding the build for this processor, and calling it."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

FOLDER = Path(__file__).parent / "src" / "lib"
INSTRUCTION_SETS = ("portable", "avx2", "avx512")
INTERFACE = 7  # as in library.cpp
REINSTALL = "rsajax again with pip's --no-deps --no-cache-dir --force-reinstall"


@cache
def _build(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(FOLDER / f"lib{name}.so"))


@cache
def load_failure() -> str | None:
    """What is wrong with the library, and what to do about it."""
    if not (FOLDER / "libportable.so").exists():
        return f"is not built; install GCC or Clang, then {REINSTALL}"
    try:
        portable = _build("portable")
    except OSError as error:
        return (
            f"failed to load: {error}; "
            f"update the library it names, or use this environment's compiler to install {REINSTALL}"
        )
    if portable.rsajax_interface() != INTERFACE:  # in an editable install
        return f"was built from older sources; install {REINSTALL}"
    return None


@cache
def instruction_sets() -> tuple[str, ...]:
    """The builds that exist and that this processor can run, the fastest last."""
    return () if load_failure() else INSTRUCTION_SETS[: 1 + _build("portable").rsajax_instruction_level()]


def instruction_set() -> str:
    usable = instruction_sets()
    name = os.environ.get("RSAJAX_INSTRUCTIONS") or usable[-1]
    if name not in usable:
        raise ValueError(f"RSAJAX_INSTRUCTIONS is {name!r}, but this machine has {', '.join(usable)}")
    return name


def library() -> ctypes.CDLL:
    return _build(instruction_set())


def _argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, int | np.integer):
        return ctypes.c_int64(int(value))
    return value.encode() if isinstance(value, str) else value


def call(function: Callable[..., int], *arguments: Any) -> int:
    """An array goes as its address, so it must have the type and the layout that the function reads."""
    if (status := function(*map(_argument, arguments))) < 0:
        raise MemoryError("rsajax ran out of memory; use fewer conditions, layers or cores")
    return status


def packed(array: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    return np.require(array, dtype, ["C", "A"])


class Struct(ctypes.Structure):
    """Takes arrays and text for its pointers, and keeps them alive."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**{name: _field(value) for name, value in fields.items()})
        self.held = fields


def _field(value: Any) -> Any:
    return _argument(value) if isinstance(value, np.ndarray | str) else value


def fields(**kinds: Any) -> list[tuple[str, Any]]:
    types = {int: ctypes.c_int64, float: ctypes.c_double, str: ctypes.c_char_p, np.ndarray: ctypes.c_void_p}
    return [(name, types.get(kind, kind)) for name, kind in kinds.items()]
