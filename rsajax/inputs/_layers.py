"""One system's layers, for comparisons of many with many. Bare arrays stay where they lie, as on disk."""

from collections.abc import Mapping
from typing import Any

from rsajax.arrays._numbers import as_stored
from rsajax.arrays._precision import is_traced
from rsajax.inputs._foreign import is_xarray
from rsajax.inputs._sides import RDM
from rsajax.inputs._sources import Source, layers_of, lazy_source
from rsajax.inputs._tokens import Tokens


def _is_bare(value: Any) -> bool:
    return hasattr(value, "shape") and not (hasattr(value, "iloc") or is_xarray(value))


def _is_layer(item: Any) -> bool:
    """Rather than a row of numbers."""
    return isinstance(item, RDM | Tokens) or len(getattr(item, "shape", ())) > 1


def _as_rows(value: Any, name: str, flatten: bool) -> Any:
    if not _is_bare(value):
        return value
    array = as_stored(value, name)
    if array.ndim < 2 or not array.size or (array.ndim > 2 and not flatten):
        remedy = "; with flatten=True, all that follows the first axis is features" * (array.ndim > 2)
        raise ValueError(f"{name} must be [conditions, features], but has shape {array.shape}{remedy}")
    return array.reshape(len(array), -1)


def numbered(value: Any) -> Any:
    """A list of layers as a mapping. Anything else stays as it is."""
    return dict(enumerate(value)) if isinstance(value, list | tuple) and all(map(_is_layer, value)) else value


def named_layers(value: Any, name: str, flatten: bool) -> dict[Any, Any] | None:
    """From a mapping, a list, a stack or one array: layers, of which bare ones are [n, d]. Otherwise None."""
    if _is_bare(value := numbered(value)):
        is_stack = len(value.shape) == 3 and not flatten
        value = {layer: value[layer] for layer in range(len(value))} if is_stack else {0: value}
    if not isinstance(value, Mapping):
        return None
    if not value:
        raise ValueError(f"{name} is empty")
    return {key: _as_rows(own, f"{name}, layer {key!r},", flatten) for key, own in value.items()}


def lazy_layers(value: Any, name: str, nan_policy: str, flatten: bool) -> dict[Any, Source]:
    if (layers := named_layers(value, name, flatten)) is None:
        if flatten and isinstance(value, Tokens):
            raise ValueError(f"flatten is for arrays, and {name} is Tokens; flatten its values first")
        return layers_of(value, name, nan_policy)
    return {
        key: lazy_source(own, f"{name}, layer {key!r},", nan_policy)
        if _is_bare(own) and not is_traced(own)
        else layers_of({key: own}, name, nan_policy)[key]
        for key, own in layers.items()
    }
