"""A sweep's inputs, taken apart into single layers and single references."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from rsajax.arrays._numbers import as_stored
from rsajax.arrays._precision import is_traced
from rsajax.inputs._foreign import is_xarray, rdm_names
from rsajax.inputs._labels import check_unique
from rsajax.inputs._sides import as_side, is_ordered, may_be_squared
from rsajax.inputs._tokens import Tokens
from rsajax.measures._side import Distances, Side


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # as a message should call it
    read: Callable[[], Side]
    labels: np.ndarray | None  # of its rows
    rows: int
    width: int | None  # None for an RDM
    has_tokens: bool = False
    clusters: np.ndarray | None = None
    squared: bool = False  # of an RDM
    is_ordered: bool = True  # whether the user chose the order of its rows
    may_be_squared: bool = False  # of an RDM that is not marked so
    is_xarray: bool = False  # whose labels may be no names of conditions
    stored: Callable[[], np.ndarray] | None = None  # its features unchecked, and uncopied where they can be


def _read(values: Any, layer: Any, name: str, nan_policy: str) -> Side:
    return as_side(values if layer is None else values[layer], name, nan_policy)[0]


def _stored(values: Any, layer: Any, name: str) -> np.ndarray:
    return as_stored(values if layer is None else values[layer], name)


def lazy_source(values: np.ndarray, name: str, nan_policy: str) -> Source:
    """Of a bare array [n, d], which may lie on disk."""
    read = partial(_read, values, None, name, nan_policy)
    return Source(name, read, None, len(values), values.shape[1], stored=lambda: values)


def _token_layers(tokens: Tokens, name: str, nan_policy: str) -> dict[Any, Source]:
    values = tokens.values
    if isinstance(values, Mapping):
        widths = {layer: item.shape[-1] for layer, item in values.items()}
    else:
        widths = dict.fromkeys(range(values.shape[0]) if len(values.shape) == 3 else [None], values.shape[-1])
    layers = {}
    for number, (place, width) in enumerate(widths.items()):
        layer = place if tokens.layers is None else tokens.layers[number]
        title = name if layer is None else f"{name}, layer {layer!r},"
        read = partial(_read, values, place, title, nan_policy)
        layers[0 if layer is None else layer] = Source(
            name,
            read,
            tokens.labels,
            len(tokens.labels),
            width,
            True,
            tokens.clusters,
            stored=partial(_stored, values, place, title),
        )
    return layers


def _array_layers(value: Any, name: str, nan_policy: str) -> dict[Any, Source]:
    side, labels = as_side(value, name, nan_policy)
    if is_traced(side):
        raise ValueError(
            f"{name} is traced, but only the measures and score_subsets run under jit, vmap or grad"
        )
    if len(side.batch_shape) > 1:
        raise ValueError(f"{name} has the leading axes {side.batch_shape}; a sweep takes one, for layers")
    if labels is not None and hasattr(value, "obs_descriptors") and len(set(labels)) < len(labels):
        return _token_layers(Tokens(side.values, labels), name, nan_policy)
    if labels is not None and not is_xarray(value):
        check_unique(labels, name)
    width = None if isinstance(side, Distances) else side.values.shape[-1]
    squared = isinstance(side, Distances) and side.are_squared
    items = side.values if side.batch_shape else [side.values]
    named = side.batch_shape and hasattr(value, "rdm_descriptors")
    return {
        layer: Source(
            name,
            partial(replace, side, values=item),
            labels,
            side.n,
            width,
            squared=squared,
            is_ordered=is_ordered(value),
            may_be_squared=may_be_squared(value),
            is_xarray=is_xarray(value),
        )
        for layer, item in zip(
            rdm_names(value.rdm_descriptors, len(items)) if named else range(len(items)), items, strict=True
        )
    }


def layers_of(value: Any, name: str, nan_policy: str) -> dict[Any, Source]:
    if isinstance(value, Tokens):
        layers = _token_layers(value, name, nan_policy)
    elif isinstance(value, Mapping):
        layers = {}
        for key, item in value.items():
            layers[key], *others = layers_of(item, f"{name}, layer {key!r},", nan_policy).values()
            if others:
                raise ValueError(f"{name}, layer {key!r}, has layers of its own; give each its own name")
    else:
        layers = _array_layers(value, name, nan_policy)
    if not layers:
        raise ValueError(f"{name} is empty")
    return layers


def by_name(value: Any, role: str) -> dict[str, Any]:
    """A mapping with names as text. A lone value is named after its role."""
    named = {str(key): item for key, item in value.items()} if isinstance(value, Mapping) else {role: value}
    if not named:
        raise ValueError(f"give at least one {role}")
    if isinstance(value, Mapping) and len(named) < len(value):
        raise ValueError(f"two {role} names read the same as text; rename one")
    return named


def system_layers(systems: Any, nan_policy: str) -> dict[tuple[str, Any], Source]:
    """Sources by system and layer. Layers are numbers, unless one has a name: then all are text."""
    sources = {
        (system, layer): source
        for system, value in by_name(systems, "system").items()
        for layer, source in layers_of(value, f"system {system!r}", nan_policy).items()
    }
    kind = int if all(isinstance(layer, Integral) for _, layer in sources) else str
    return {(system, kind(layer)): source for (system, layer), source in sources.items()}


def references(reference: Any, nan_policy: str) -> dict[str, Source]:
    """Sources by name. A reference with a leading axis becomes name/0, name/1 and so on."""
    sources = {}
    for name, value in by_name(reference, "reference").items():
        title = f"reference {name!r}" if isinstance(reference, Mapping) else "the reference"
        layers = layers_of(value, title, nan_policy)
        for layer, source in layers.items():
            sources[name if len(layers) == 1 else f"{name}/{layer}"] = source
    return sources
