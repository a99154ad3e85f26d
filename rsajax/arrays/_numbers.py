"""A caller's arrays and numeric options, as real numbers; and the names along their axes."""

import sys
import unicodedata
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rsajax.arrays._platform import stays_on_device
from rsajax.arrays._precision import is_traced, unseen

Names = tuple[str, ...]


def without_torch(value: Any) -> Any:
    """PyTorch's tensors as NumPy arrays, whatever their type, device and gradient."""

    def values(tensor: Any) -> np.ndarray:
        dense = tensor.detach().cpu().to_dense().resolve_neg()
        return (dense.float() if dense.is_floating_point() and dense.element_size() < 4 else dense).numpy()

    if (torch := sys.modules.get("torch")) is None:
        return value
    return jax.tree.map(lambda leaf: values(leaf) if isinstance(leaf, torch.Tensor) else leaf, value)


def as_numbers(value: Any, name: str) -> Any:
    """Real numbers: NumPy float64, unless they are traced."""
    if is_traced(value):
        return jnp.asarray(value) + 0  # booleans become numbers
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill them, or drop their rows")
    try:
        array = np.asarray(without_torch(value))
        if array.dtype == object and hasattr(value, "isna"):  # pandas' own missing value is no number
            array = np.where(value.isna(), np.nan, array)
        if array.dtype.kind in "cUSmM":
            raise TypeError(f"its type is {array.dtype}")
        return unseen(array.astype(np.float64, copy=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def as_stored(value: Any, name: str) -> Any:
    """As `as_numbers`, but an array of real numbers keeps its type, and stays on disk if it lies there."""
    if stays_on_device(value):
        return value
    if not (is_traced(value) or isinstance(value, np.ma.MaskedArray)) and hasattr(value, "dtype"):
        array = np.asarray(without_torch(value))
        if array.dtype.kind in "iuf":
            return array
    return as_numbers(value, name)


def as_positive(name: str, value: Any) -> Any:
    number = as_numbers(value, name)
    if number.shape or not (is_traced(number) or 0 < number < np.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return number if is_traced(number) else float(number)


def axis_names(axis: Iterable[Any] | None) -> Names | None:
    """A table's rows or columns as text in NFC, or None unless that tells them all apart."""
    names = tuple(unicodedata.normalize("NFC", str(name)) for name in (() if axis is None else axis))
    return names if names and len(set(names)) == len(names) else None


def are_named(names: Names | None) -> bool:
    """Whether they are more than the 0, 1, 2 that a table has by default."""
    return any(name != str(place) for place, name in enumerate(names or ()))


def in_order_of(wanted: Names | None, names: Names | None, values: Any) -> Any:
    """Values whose last axis has the `names`, with that axis in the wanted order."""
    if not wanted or not names or wanted == names:
        return values
    places = {name: place for place, name in enumerate(names)}
    return (values if is_traced(values) else np.asarray(values))[..., [places[name] for name in wanted]]
